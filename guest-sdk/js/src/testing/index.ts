// Runs controllers under any Node.js test runner, with no Wasm and no cluster.
//
// The kit serves reads and records calls. It does not imitate the host: writes change nothing,
// declarations are not checked, and nothing is merged or pruned. `trimtab render` does all that.

import { AsyncLocalStorage } from "node:async_hooks";
import { typeMeta } from "../context.js";
import type { Awaitable, Cleanup, Host, Module } from "../contract.js";
import type { Controller } from "../controller.js";
import { ReconcileError } from "../error.js";
import { parseJson, stringifyJson } from "../json.js";
import type { DeepPartial, Kind, Manifest, Stored, Unstructured } from "../kind.js";
import { type Recorder, recordingHost } from "./host.js";
import { type Call, Run } from "./run.js";
import { Store } from "./store.js";

export type { Call, Run };

/** As much of an object as a test cares about. */
export type Sample<Input> = Manifest<DeepPartial<Input>> & { metadata: { name: string } };

/** What a run sees. No run changes it. */
export interface World {
  /** What reads find. An object that names no namespace is in every namespace. */
  objects?: readonly Stored<unknown>[];
  /** Objects that a list of the primary's `children` finds too. */
  children?: readonly Stored<unknown>[];
  /** The Handler's `spec.config`. */
  config?: unknown;
  /** Fails each call for which it returns a reason. */
  fail?: (call: Call) => string | undefined;
  /** Answers the run's `fetch`. Without it, that throws. */
  fetch?: (request: Request) => Awaitable<Response>;
}

/** An object for a `World`. */
export function object<T, Input>(kind: Kind<T, Input>, sample: NoInfer<Sample<Input>>): Stored<T> {
  return { ...sample, ...typeMeta(kind) } as Stored<T>;
}

/** Runs `reconcile` once. It rejects with what that throws. */
export function reconcile<Input>(
  controller: Controller<Input>,
  primary: NoInfer<Sample<Input>>,
  world: World = {},
): Promise<Run> {
  return run(controller.reconcile, object(controller.declared.for, primary), world);
}

/** Runs `finalize` once. It rejects with what that throws. */
export function finalize<Input>(
  controller: Controller<Input>,
  primary: NoInfer<Sample<Input>>,
  world: World = {},
): Promise<Run<Cleanup>> {
  return run(controller.finalize, object(controller.declared.for, primary), world);
}

/** What a module tells the host about itself, less its version. */
export async function descriptor(module: Module, config: unknown = {}): Promise<Unstructured> {
  const host = recordingHost(new Store([], [], undefined), (call) => call);
  return parseJson(await module.describe(host, stringifyJson(config))) as Unstructured;
}

// Only requests made within a run are answered by its world, so tests may run side by side.
const runningFetch = new AsyncLocalStorage<typeof fetch>();
const realFetch = globalThis.fetch;
globalThis.fetch = (...request) => (runningFetch.getStore() ?? realFetch)(...request);

async function run<Result>(
  entry: (host: Host, object: string, config: string) => Awaitable<Result>,
  primary: Stored<unknown>,
  world: World,
): Promise<Run<Result>> {
  const calls: Call[] = [];
  const record: Recorder = (call) => {
    calls.push(call);
    const reason = world.fail?.(call);
    if (reason) throw new ReconcileError(reason, "the test failed this call");
    return call;
  };
  const host = recordingHost(new Store(world.objects ?? [], world.children ?? [], primary.metadata.namespace), record);
  const result = await runningFetch.run(
    (...request) => answer(new Request(...request), world, record),
    () => entry(host, stringifyJson(primary), stringifyJson(world.config ?? {})),
  );
  return new Run(result, calls);
}

async function answer(request: Request, world: World, record: Recorder): Promise<Response> {
  const { method, url } = request;
  const body = await request.clone().text();
  record({ op: "fetch", method, url, headers: Object.fromEntries(request.headers), body });
  if (!world.fetch) throw new Error(`no reply to ${method} ${url}: give the test's world a \`fetch\``);
  return world.fetch(request);
}
