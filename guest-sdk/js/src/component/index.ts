// Turns a project's default export into the contract's exports. Only the build imports this.

import "../web/index.js";
import type { Awaitable, Cleanup, Module, Mutation, Verdict } from "../contract.js";
import { complete, runJobs } from "../web/loop.js";
import { type Failure, failureOf } from "./failure.js";
import { delay, host, wellFormed } from "./host.js";

Error.stackTraceLimit = 40;

interface Exports {
  descriptor: { describe(config: string): string };
  reconciler: {
    reconcile(controller: string, object: string, config: string): void;
    finalize(controller: string, object: string, config: string): Cleanup;
  };
  validator: { validate(webhook: string, request: string, config: string): Verdict };
  mutator: { mutate(webhook: string, request: string, config: string): Mutation };
  converter: { convert(object: string, apiVersion: string, config: string): string };
}

export function exportsOf(module: Module, version: string | undefined): Exports {
  if (typeof module?.describe !== "function") {
    throw new TypeError("the entry point's default export is not a module: write `export default defineModule(...)`");
  }
  // What top-level code has queued is done once, before the snapshot.
  runJobs();
  return {
    descriptor: {
      describe: (config) => guarded(() => module.describe(host, config, version), messageOf),
    },
    reconciler: {
      reconcile: (...call) => void guarded(() => module.reconcile(host, ...call), recordOf),
      finalize: (...call) => guarded(async () => checked(await module.finalize(host, ...call)), recordOf),
    },
    validator: { validate: (...call) => answer("validate", () => module.validate?.(host, ...call), verdictOf) },
    mutator: { mutate: (...call) => answer("mutate", () => module.mutate?.(host, ...call), mutationOf) },
    converter: { convert: (...call) => answer("convert", () => module.convert?.(host, ...call), wellFormed) },
  };
}

/** `lower` makes the result safe to hand to the engine. */
function answer<T>(name: string, call: () => Awaitable<T> | undefined, lower: (result: T) => T): T {
  return guarded(async () => {
    const result = await call();
    if (result === undefined) throw new TypeError(`the module has no ${name}, or it returned nothing`);
    return lower(result);
  }, messageOf);
}

function verdictOf({ violations, warnings }: Verdict): Verdict {
  return {
    violations: violations.map(({ field, message }) => ({ field: wellFormed(field), message: wellFormed(message) })),
    warnings: warnings.map(wellFormed),
  };
}

function mutationOf({ before, after, warnings }: Mutation): Mutation {
  return { before: before && wellFormed(before), after: wellFormed(after), warnings: warnings.map(wellFormed) };
}

/** The engine returns the `payload` of what an export throws as its error. */
function guarded<T>(call: () => Awaitable<T>, payloadOf: (failure: Failure) => unknown): T {
  try {
    return complete(call);
  } catch (thrown) {
    throw { payload: payloadOf(failureOf(thrown)) };
  }
}

function checked(cleanup: Cleanup): Cleanup {
  if (cleanup === "done" || cleanup === "pending") return cleanup;
  throw new TypeError(`finalize returned ${cleanup}: return "done" or "pending"`);
}

function messageOf({ message }: Failure): string {
  return wellFormed(message);
}

function recordOf({ reason, message, retry }: Failure): unknown {
  const when = typeof retry === "number" ? { tag: "after", val: delay(retry) } : { tag: retry };
  return { reason: wellFormed(reason), message: wellFormed(message), retry: when };
}
