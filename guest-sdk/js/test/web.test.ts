// The SDK's web APIs against those of Node.js.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as abort from "../src/web/abort.js";
import * as encoding from "../src/web/encoding.js";
import * as messages from "../src/web/messages.js";
import { subtle } from "../src/web/subtle.js";

const own = { ...abort, ...encoding, ...messages, crypto: { subtle } } as unknown as typeof globalThis;
const url = "https://example.com/a b?c=é";
/** Bytes from each range that UTF-8 tells apart. */
const EDGES = [0x41, 0x80, 0x8f, 0x90, 0xa0, 0xbb, 0xbf, 0xc1, 0xc2, 0xe0, 0xe1, 0xed, 0xef, 0xf0, 0xf1, 0xf4, 0xf5];

function same(promise: string, observe: (web: typeof globalThis) => unknown): void {
  test(promise, async () => assert.deepEqual(await observe(own), await observe(globalThis)));
}

function nameOf(error: Error): string {
  return error.name;
}

same("text is encoded as UTF-8, and half a pair is replaced", (web) =>
  ["", "a%41", "grüße 日本 🦀", "\uD83E!"].map((text) => new web.TextEncoder().encode(text)),
);

same("every short sequence of bytes is decoded or replaced", (web) => {
  const extend = (heads: number[][]) => heads.flatMap((head) => EDGES.map((byte) => [...head, byte]));
  const decoder = new web.TextDecoder();
  return extend(extend(extend([[], [0xf0]]))).map((bytes) => decoder.decode(Uint8Array.from(bytes)));
});

same("a stream of text may be cut anywhere", (web) => {
  const decoder = new web.TextDecoder();
  const bytes = [...Buffer.from("\uFEFFé\uFEFF日🦀"), 0xf0];
  return [...bytes.map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })), decoder.decode()];
});

same("a fatal decoder refuses bad bytes", (web) =>
  (async () => new web.TextDecoder("utf8", { fatal: true }).decode(Uint8Array.of(0xff)))().catch(nameOf),
);

same("a request has its body's type, and its copy has all that it has", (web) => {
  const bodies = ["é", new URLSearchParams({ a: "b c" }), Uint8Array.of(1, 65, 2).subarray(1, 2), undefined];
  return Promise.all(
    bodies.map(async (body) => {
      const copy = new web.Request(new web.Request(url, { method: "post", body, headers: { "X-A": "1" } }).clone());
      return [copy.url, copy.method, [...copy.headers], await copy.text()];
    }),
  );
});

same("a response's body is read once", async (web) => {
  const response = web.Response.json({ a: "é" }, { status: 404 });
  const copy = response.clone();
  const bodies = [await response.json(), await response.text().catch(nameOf), await copy.arrayBuffer()];
  return [copy.ok, copy.status, [...copy.headers], bodies];
});

same("an abort is told once, with its first reason", (web) => {
  const [controller, heard] = [new web.AbortController(), [] as unknown[]];
  const either = web.AbortSignal.any([controller.signal]);
  const removed = () => heard.push("removed");
  either.addEventListener("abort", () => heard.push(either.reason));
  either.addEventListener("abort", removed);
  either.removeEventListener("abort", removed);
  controller.abort("first");
  controller.abort("second");
  return [heard, either.aborted, web.AbortSignal.abort().reason.name];
});

same("digests and signatures are the standard ones", async ({ crypto }) => {
  const data = Buffer.from("a message");
  const seen = [];
  for (const hash of ["SHA-1", "sha-256", "SHA-384", "SHA-512"]) {
    const key = await crypto.subtle.importKey("raw", data, { name: "HMAC", hash }, false, ["sign", "verify"]);
    const signature = Buffer.from(await crypto.subtle.sign("HMAC", key, data));
    seen.push(signature, await crypto.subtle.digest(hash, data));
    for (const claimed of [signature, signature.subarray(0, 8), Buffer.concat([signature, data]), data]) {
      seen.push(await crypto.subtle.verify("HMAC", key, claimed, data));
    }
  }
  return [seen, await crypto.subtle.digest("MD5", data).catch(nameOf)];
});
