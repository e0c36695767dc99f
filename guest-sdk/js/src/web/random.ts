// Every run starts from one snapshot, so randomness must come from the host.

import { getRandomBytes } from "wasi:random/random@0.2.0";
import { bytesOf } from "./encoding.js";
import { running } from "./loop.js";

const BATCH_BYTES = 512n;
const engineRandom = Math.random;
let words: Uint32Array = new Uint32Array();
let used = 0;

export function random(): number {
  // Libraries make ids as they load, which is at build time.
  if (!running) return engineRandom();
  if (used === words.length) [words, used] = [new Uint32Array(getRandomBytes(BATCH_BYTES).buffer), 0];
  const [high = 0, low = 0] = [words[used++], words[used++]];
  return ((high >>> 11) * 2 ** 32 + low) / 2 ** 53;
}

export function getRandomValues<View extends ArrayBufferView>(view: View): View {
  if (!running) throw new Error("a random value made at the top level would be the same in every run: make it in one");
  bytesOf(view).set(getRandomBytes(BigInt(view.byteLength)));
  return view;
}

export function randomUUID(): string {
  const digits = [...getRandomValues(new Uint8Array(36))];
  return "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, (letter, index) => {
    const digit = (digits[index] ?? 0) % 16;
    return (letter === "x" ? digit : 8 + (digit % 4)).toString(16);
  });
}
