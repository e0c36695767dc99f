// The web APIs that npm packages expect, and that QuickJS lacks. The order matters: core-js builds its
// `Promise` on the loop's `queueMicrotask`.

import "./loop.js";
import "core-js/modules/es.promise.js";
import "core-js/modules/es.promise.all-settled.js";
import "core-js/modules/es.promise.any.js";
import "core-js/modules/es.promise.finally.js";
import "core-js/modules/es.promise.try.js";
import "core-js/modules/es.promise.with-resolvers.js";
import "core-js/modules/es.array.from-async.js";
import "core-js/modules/web.structured-clone.js";
import "core-js/modules/web.url.js";
import "core-js/modules/web.url.can-parse.js";
import "core-js/modules/web.url.parse.js";
import "core-js/modules/web.url.to-json.js";
import "core-js/modules/web.url-search-params.js";
import "core-js/modules/web.url-search-params.size.js";
import { Headers } from "headers-polyfill";
import { AbortController, AbortSignal } from "./abort.js";
import { console } from "./console.js";
import { TextDecoder, TextEncoder } from "./encoding.js";
import { fetch } from "./fetch.js";
import { Request, Response } from "./messages.js";
import { getRandomValues, random, randomUUID } from "./random.js";
import { CryptoKey, subtle } from "./subtle.js";

// They were for core-js alone.
for (const name of ["setImmediate", "clearImmediate"]) Reflect.deleteProperty(globalThis, name);

Math.random = random;
Object.assign(globalThis, {
  AbortController,
  AbortSignal,
  CryptoKey,
  Headers,
  Request,
  Response,
  TextDecoder,
  TextEncoder,
  console,
  crypto: { getRandomValues, randomUUID, subtle },
  fetch,
  self: globalThis,
});
