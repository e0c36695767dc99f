// The part of `crypto.subtle` that checksums and request signing need: digests and HMAC.

import { hmac } from "@noble/hashes/hmac.js";
import { sha1 } from "@noble/hashes/legacy.js";
import { sha256, sha384, sha512 } from "@noble/hashes/sha2.js";
import type { CHash } from "@noble/hashes/utils.js";
import { type Bytes, bytesOf } from "./encoding.js";

type Algorithm = string | { name: string; hash?: Algorithm };

const HASHES: Record<string, CHash> = { "SHA-1": sha1, "SHA-256": sha256, "SHA-384": sha384, "SHA-512": sha512 };
const secrets = new WeakMap<CryptoKey, Uint8Array>();

export class CryptoKey {
  readonly type = "secret";
  readonly extractable = false;
  readonly [Symbol.toStringTag] = "CryptoKey";
  readonly algorithm: { name: "HMAC"; hash: { name: string }; length: number };
  readonly usages: string[];

  constructor(secret: Uint8Array, hash: string, usages: string[]) {
    this.algorithm = { name: "HMAC", hash: { name: hash }, length: secret.length * 8 };
    this.usages = usages;
    secrets.set(this, secret);
  }
}

function nameOf(algorithm: Algorithm = ""): string {
  return (typeof algorithm === "string" ? algorithm : algorithm.name).toUpperCase();
}

function unsupported(what: string): never {
  const message = `a module's crypto.subtle has only SHA digests and raw HMAC keys, not ${what}: use a JavaScript library`;
  throw new DOMException(message, "NotSupportedError");
}

function hashOf(algorithm: Algorithm | undefined): CHash {
  return HASHES[nameOf(algorithm)] ?? unsupported(nameOf(algorithm));
}

function signature(algorithm: Algorithm, key: CryptoKey, data: Bytes): Uint8Array {
  const secret = nameOf(algorithm) === "HMAC" ? secrets.get(key) : undefined;
  return hmac(hashOf(key.algorithm.hash), secret ?? unsupported(nameOf(algorithm)), bytesOf(data));
}

export const subtle = {
  async digest(algorithm: Algorithm, data: Bytes): Promise<ArrayBufferLike> {
    return hashOf(algorithm)(bytesOf(data)).buffer;
  },

  async importKey(
    format: string,
    secret: Bytes,
    algorithm: Algorithm,
    _: boolean,
    usages: string[],
  ): Promise<CryptoKey> {
    if (format !== "raw" || typeof algorithm === "string" || nameOf(algorithm) !== "HMAC") {
      unsupported(`a ${format} key for ${nameOf(algorithm)}`);
    }
    return new CryptoKey(bytesOf(secret).slice(), nameOf(algorithm.hash), usages);
  },

  async sign(algorithm: Algorithm, key: CryptoKey, data: Bytes): Promise<ArrayBufferLike> {
    return signature(algorithm, key, data).buffer;
  },

  async verify(algorithm: Algorithm, key: CryptoKey, claimed: Bytes, data: Bytes): Promise<boolean> {
    const [own, given] = [signature(algorithm, key, data), bytesOf(claimed)];
    // Every byte is compared, so that the time taken does not tell where they differ.
    return own.reduce((bits, byte, index) => bits | (byte ^ (given[index] ?? 0)), own.length ^ given.length) === 0;
  },
};
