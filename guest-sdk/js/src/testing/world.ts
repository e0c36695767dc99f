// What a test's run sees, and the running of a function in it.

import { AsyncLocalStorage } from "node:async_hooks";
import type { Awaitable, Host } from "../contract.js";
import { ReconcileError } from "../error.js";
import { stringifyJson } from "../json.js";
import type { Stored } from "../kind.js";
import { type Recorder, recordingHost, type Subresources } from "./host.js";
import type { Peers } from "./peers.js";
import { type Call, Run } from "./run.js";
import { Store } from "./store.js";

/** What a run sees. No run changes it. */
export interface World extends Peers, Subresources {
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

// Only requests made within a run are answered by its world, so tests may run side by side.
const runningFetch = new AsyncLocalStorage<typeof fetch>();
const realFetch = globalThis.fetch;
globalThis.fetch = (...request) => (runningFetch.getStore() ?? realFetch)(...request);

/** `home` is the namespace of reads that name none. */
export async function runIn<Result>(
  world: World,
  home: string | undefined,
  entry: (host: Host, input: string, config: string) => Awaitable<Result>,
  input: object,
): Promise<Run<Result>> {
  const calls: Call[] = [];
  const record: Recorder = (call) => {
    calls.push(call);
    const reason = world.fail?.(call);
    if (reason) throw new ReconcileError(reason, "the test failed this call");
    return call;
  };
  const host = recordingHost(new Store(world.objects ?? [], world.children ?? [], home), world, record);
  const result = await runningFetch.run(
    (...request) => answer(new Request(...request), world, record),
    () => entry(host, stringifyJson(input), stringifyJson(world.config ?? {})),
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
