// Questions about a finished run.

import type { Condition } from "../condition.js";
import type { EventType, Level, ObjectRef, TypeMeta } from "../contract.js";
import type { Kind, Stored, Unstructured } from "../kind.js";
import { type AnyObject, isKind } from "./store.js";

/** A call that a run made, with its JSON parsed. */
export type Call =
  | { op: "get" | "delete"; target: ObjectRef; options: Unstructured }
  | { op: "list"; kind: TypeMeta; options: Unstructured }
  | { op: "apply" | "create"; object: AnyObject; options: Unstructured }
  | { op: "patch"; target: ObjectRef; body: unknown; options: Unstructured }
  | { op: "post"; target: ObjectRef; subresource: string; body: unknown }
  | { op: "prune"; kind: TypeMeta }
  | { op: "setStatus"; status: Unstructured }
  | { op: "setCondition"; condition: Condition }
  | { op: "removeCondition"; type: string }
  | { op: "requeueAfter"; milliseconds: number }
  | { op: "event"; type: EventType; reason: string; message: string }
  | { op: "log"; level: Level; message: string; fields: Record<string, string> }
  | { op: "count" | "gauge"; name: string; labels: Record<string, string>; value: number }
  | { op: "exec"; pod: string; command: string[]; stdin: Uint8Array; options: Unstructured }
  | { op: "logs"; pod: string; options: Unstructured }
  | { op: "connect"; host: string; port: number }
  | { op: "startTls"; connection: number; options: Unstructured }
  | { op: "send"; connection: number; data: Uint8Array }
  | { op: "fetch"; method: string; url: string; headers: Record<string, string>; body: string };

const WRITES: Call["op"][] = ["apply", "create", "patch", "delete", "post", "prune"];

/** What a function returned, and the calls that it made. */
export class Run<Result = void> {
  readonly result: Result;
  /** Every call, in order, failed ones too. */
  readonly calls: readonly Call[];

  constructor(result: Result, calls: readonly Call[]) {
    this.result = result;
    this.calls = calls;
  }

  /** The calls that write an object. The primary's status does not count. */
  get writes(): Call[] {
    return this.calls.filter((call) => WRITES.includes(call.op));
  }

  /** The last status that was set. */
  get status(): Unstructured | undefined {
    return this.#of("setStatus").at(-1)?.status;
  }

  /** The reasons of the Events that were recorded. */
  get events(): string[] {
    return this.#of("event").map((call) => call.reason);
  }

  /** The earliest time, in milliseconds, after which the run asked to be repeated. */
  get requeueAfter(): number | undefined {
    const delays = this.#of("requeueAfter").map((call) => call.milliseconds);
    return delays.length > 0 ? Math.min(...delays) : undefined;
  }

  /** The objects of this kind that were applied. */
  applied<T>(kind: Kind<T>): Stored<T>[] {
    return this.#written("apply", kind);
  }

  /** The objects of this kind that were created. */
  created<T>(kind: Kind<T>): Stored<T>[] {
    return this.#written("create", kind);
  }

  /** The names of the objects of this kind that were deleted. */
  deleted(kind: Kind): string[] {
    return this.#of("delete").flatMap(({ target }) => (isKind(target.kind, kind) ? [target.name] : []));
  }

  /** The condition of this type as the run left it, whether set alone or in a status. */
  condition(type: string): Condition | undefined {
    let last: Condition | undefined;
    for (const call of this.calls) {
      if (call.op === "removeCondition" && call.type === type) last = undefined;
      if (call.op === "setCondition" && call.condition.type === type) last = call.condition;
      if (call.op === "setStatus" && Array.isArray(call.status.conditions)) {
        last = call.status.conditions.find((condition) => condition.type === type) ?? last;
      }
    }
    return last;
  }

  #of<Op extends Call["op"]>(op: Op): (Call & { op: Op })[] {
    return this.calls.filter((call): call is Call & { op: Op } => call.op === op);
  }

  #written<T>(op: "apply" | "create", kind: Kind<T>): Stored<T>[] {
    return this.#of(op).flatMap(({ object }) => (isKind(object, kind) ? [object as Stored<T>] : []));
  }
}
