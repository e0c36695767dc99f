import { getStderr } from "wasi:cli/stderr@0.2.0";
import { getStdout } from "wasi:cli/stdout@0.2.0";
import type { OutputStream } from "wasi:io/streams@0.2.0";
import { textOf } from "../component/failure.js";
import { TextEncoder } from "./encoding.js";
import { running } from "./loop.js";

/** The most that `blocking-write-and-flush` takes. */
const WRITE_SIZE = 4096;

/** Closes the stream too. */
export function writeAll(open: OutputStream, content: Uint8Array): void {
  using stream = open;
  for (let start = 0; start < content.length; start += WRITE_SIZE) {
    stream.blockingWriteAndFlush(content.subarray(start, start + WRITE_SIZE));
  }
}

function printer(open: () => OutputStream): (...values: unknown[]) => void {
  return (...values) => {
    // At build time there is no host to write to.
    if (running) writeAll(open(), new TextEncoder().encode(`${values.map(textOf).join(" ")}\n`));
  };
}

const [out, error] = [printer(getStdout), printer(getStderr)];

export const console = { log: out, info: out, debug: out, dir: out, table: out, warn: error, error, trace: error };
