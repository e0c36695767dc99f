// Stands in for the host: it serves reads and records calls.

import type { Condition } from "../condition.js";
import type { Host } from "../contract.js";
import { ReconcileError } from "../error.js";
import { parseJson, stringifyJson } from "../json.js";
import type { Unstructured } from "../kind.js";
import { type Peers, peerCalls } from "./peers.js";
import type { Call } from "./run.js";
import type { AnyObject, Store } from "./store.js";

/** Notes a call and returns it, or throws if the test fails it. */
export type Recorder = <C extends Call>(call: C) => C;

export interface Subresources {
  /** What `getSubresource` finds, by `NAME/SUBRESOURCE`. */
  subresources?: Readonly<Record<string, object>>;
}

export function recordingHost(store: Store, world: Peers & Subresources, record: Recorder): Host {
  let generated = 0;

  function write(op: "apply" | "create", text: string, options: string | undefined): string {
    const { object } = record({ op, object: parse<AnyObject>(text), options: parse(options) });
    const { name = `${object.metadata.generateName}${++generated}`, namespace } = object.metadata;
    const stored = store.get(object, name, namespace);
    const metadata = { ...object.metadata, name, uid: stored?.metadata.uid, generation: stored?.metadata.generation };
    return stringifyJson({ ...object, metadata, status: stored?.status ?? object.status });
  }

  return {
    ...peerCalls(world, record),
    get(target, text) {
      const { options } = record({ op: "get", target, options: parse(text) });
      const part = world.subresources?.[`${target.name}/${options.subresource}`];
      if (part || (options.subresource ?? "status") !== "status") return part && stringifyJson(part);
      const object = store.get(target.kind, target.name, target.namespace);
      return object && shown(object, options);
    },
    list(kind, text) {
      const { options } = record({ op: "list", kind, options: parse(text) });
      return store.list(kind, options).map((object) => shown(object, options));
    },
    apply: (object, options) => write("apply", object, options),
    create: (object, options) => write("create", object, options),
    patch(target, body, options) {
      record({ op: "patch", target, body: parse(body), options: parse(options) });
      const object = store.get(target.kind, target.name, target.namespace);
      if (!object) throw new ReconcileError("NotFound", `the test has no ${target.kind.kind} "${target.name}"`);
      return stringifyJson(object);
    },
    post: (target, subresource, body) =>
      stringifyJson(record({ op: "post", target, subresource, body: parse(body) }).body),
    prune(kind) {
      record({ op: "prune", kind });
      return [];
    },
    delete: (target, options) => record({ op: "delete", target, options: parse(options) }),
    setStatus: (status) => record({ op: "setStatus", status: parse(status) }),
    setCondition: (condition) => record({ op: "setCondition", condition: parse<Condition>(condition) }),
    removeCondition: (type) => record({ op: "removeCondition", type }),
    requeueAfter: (milliseconds) => record({ op: "requeueAfter", milliseconds }),
    event: (type, reason, message) => record({ op: "event", type, reason, message }),
    log: (level, message, fields) => record({ op: "log", level, message, fields: Object.fromEntries(fields) }),
    count: (name, labels, value) => record({ op: "count", name, labels: Object.fromEntries(labels), value }),
    gauge: (name, labels, value) => record({ op: "gauge", name, labels: Object.fromEntries(labels), value }),
  };
}

function parse<T = Unstructured>(text = "{}"): T {
  return parseJson(text) as T;
}

function shown(object: AnyObject, options: Unstructured): string {
  const { apiVersion, kind, metadata } = object;
  return stringifyJson(options.metadataOnly ? { apiVersion, kind, metadata } : object);
}
