// A run's results, as log lines.

import { type Host, stringifyJson } from "@trimtab/sdk";
import { mapStrings } from "./scope.js";

const LONGEST_STRING = 1024;
const PART = /.{1,1500}/gsu;
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? 0xedb88320 ^ (crc >>> 1) : crc >>> 1;
  return crc;
});

export function report(host: Host, results: unknown[]): void {
  const parts = stringifyJson(mapStrings(results, abridged)).match(PART) ?? [];
  for (const [index, part] of parts.entries()) {
    host.log("info", `probe:${index + 1 < parts.length ? "more" : "end"} ${part}`, []);
  }
}

function abridged(text: string): string {
  const bytes = new TextEncoder().encode(text);
  if (bytes.length <= LONGEST_STRING) return text;
  return `<${bytes.length} bytes, crc32 ${crc32(bytes).toString(16).padStart(8, "0")}>`;
}

function crc32(bytes: Uint8Array): number {
  const [table, length] = [CRC_TABLE, bytes.length];
  let crc = -1;
  for (let index = 0; index < length; index++) {
    crc = (table[(crc ^ (bytes[index] as number)) & 0xff] as number) ^ (crc >>> 8);
  }
  return ~crc >>> 0;
}
