// Runs controllers and webhooks under any Node.js test runner, with no Wasm and no cluster.
//
// The kit serves reads and records calls. It does not imitate the host: writes change nothing,
// declarations are not checked, and nothing is merged or pruned. `trimtab render` does all that.

import { typeMeta } from "../context.js";
import type { Awaitable, Cleanup, Host, Module } from "../contract.js";
import type { Controller } from "../controller.js";
import { parseJson, stringifyJson } from "../json.js";
import type { DeepPartial, Kind, Manifest, Stored, Unstructured } from "../kind.js";
import { recordingHost } from "./host.js";
import type { Call, Run } from "./run.js";
import { Store } from "./store.js";
import { runIn, type World } from "./world.js";

export { convert, mutate, type SampleRequest, validate } from "./webhooks.js";
export type { Call, Run, World };

/** As much of an object as a test cares about. */
export type Sample<Input> = Manifest<DeepPartial<Input>> & { metadata: { name: string } };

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
  const host = recordingHost(new Store([], [], undefined), {}, (call) => call);
  return parseJson(await module.describe(host, stringifyJson(config))) as Unstructured;
}

function run<Result>(
  entry: (host: Host, object: string, config: string) => Awaitable<Result>,
  primary: Stored<unknown>,
  world: World,
): Promise<Run<Result>> {
  return runIn(world, primary.metadata.namespace, entry, primary);
}
