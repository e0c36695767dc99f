// The event loop. Without component-model async the engine never runs its own promise jobs within a
// call. So the build turns `async` functions into generators, and `Promise` is one that queues its jobs here.

import { now, subscribeInstant } from "wasi:clocks/monotonic-clock@0.2.0";
import { type Pollable, poll } from "wasi:io/poll@0.2.0";
import type { Awaitable } from "../contract.js";
import type { AbortSignal } from "./abort.js";

type Callback = (...values: unknown[]) => void;

interface Timer {
  due: bigint;
  fire(): void;
}

const LONGEST_MILLISECONDS = 2 ** 31 - 1;
const timers = new Map<number, Timer>();
const waits = new Map<Pollable, () => void>();
let jobs: (() => void)[] = [];
const afterJobs: (() => void)[] = [];
let lastTimer = 0;

/** False while top-level code runs, which is at build time. */
export let running = false;

function dueIn(milliseconds: number): bigint {
  const clamped = Math.min(Math.max(Number(milliseconds) || 0, 0), LONGEST_MILLISECONDS);
  return (running ? now() : 0n) + BigInt(Math.ceil(clamped * 1e6));
}

function schedule(id: number, milliseconds: number, fire: () => void): number {
  timers.set(id, { due: dueIn(milliseconds), fire });
  return id;
}

function clear(id: number): void {
  timers.delete(id);
}

Object.assign(globalThis, {
  Promise: undefined,
  // core-js reports unhandled rejections through these, which a timer would do too late for a short run.
  setImmediate: (job: () => void) => void afterJobs.push(job),
  clearImmediate() {},
  queueMicrotask: (job: () => void) => void jobs.push(job),
  setTimeout: (callback: Callback, milliseconds = 0, ...values: unknown[]) =>
    schedule(++lastTimer, milliseconds, () => callback(...values)),
  setInterval(callback: Callback, milliseconds = 0, ...values: unknown[]): number {
    const id = ++lastTimer;
    return schedule(id, milliseconds, function again() {
      schedule(id, milliseconds, again);
      callback(...values);
    });
  },
  clearTimeout: clear,
  clearInterval: clear,
});

// The engine's returns one of the engine's promises.
Reflect.deleteProperty(Array, "fromAsync");

/** Resolves once `pollable` is ready, or rejects once `signal` aborts. */
export function readiness(pollable: Pollable, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    waits.set(pollable, resolve);
    signal.addEventListener("abort", () => waits.delete(pollable) && reject(signal.reason));
  });
}

export function runJobs(): void {
  while (jobs.length + afterJobs.length > 0) {
    const batch = jobs.length > 0 ? jobs : afterJobs.splice(0);
    jobs = [];
    for (const job of batch) job();
  }
}

/** Calls `start`, and runs the loop until its result is there. What is still under way then is dropped. */
export function complete<T>(start: () => Awaitable<T>): T {
  running = true;
  const result = start();
  if (!(result instanceof Promise)) {
    runJobs();
    return result;
  }
  let outcome: PromiseSettledResult<T> | undefined;
  result.then(
    (value) => (outcome = { status: "fulfilled", value }),
    (reason) => (outcome = { status: "rejected", reason }),
  );
  for (runJobs(); !outcome; runJobs()) nextEvent();
  const settled = outcome as PromiseSettledResult<T>;
  if (settled.status === "rejected") throw settled.reason;
  return settled.value;
}

function nextEvent(): void {
  let first: [number, Timer] | undefined;
  for (const entry of timers) if (!first || entry[1].due < first[1].due) first = entry;
  if (!first && waits.size === 0) throw new Error("the run awaits a promise that nothing is left to settle");

  const pollables = [...waits.keys()];
  using alarm = first && subscribeInstant(first[1].due);
  const ready = pollables[Math.min(...poll(alarm ? [...pollables, alarm] : pollables))];
  if (ready) {
    waits.get(ready)?.();
    waits.delete(ready);
  } else if (first) {
    clear(first[0]);
    first[1].fire();
  }
}
