// The contract's imports, with their errors as `ReconcileError`s.

import * as network from "trimtab:controller/network@1.0.0";
import * as pods from "trimtab:controller/pods@1.0.0";
import * as primary from "trimtab:controller/primary@1.0.0";
import * as reader from "trimtab:controller/reader@1.0.0";
import * as telemetry from "trimtab:controller/telemetry@1.0.0";
import * as writer from "trimtab:controller/writer@1.0.0";
import type { Host, Pairs } from "../contract.js";
import { ReconcileError } from "../error.js";
import { parseJson, valueAt } from "../json.js";

const LONGEST_DELAY = 2n ** 64n - 1n;

/** Rounds up, so that a run asked for at a deadline does not come before it. */
export function delay(milliseconds: number): bigint {
  if (milliseconds >= LONGEST_DELAY) return LONGEST_DELAY;
  return milliseconds > 0 ? BigInt(Math.ceil(milliseconds)) : 0n;
}

/** The engine traps on half a surrogate pair, which is what `slice` can make of an emoji. */
export function wellFormed(text: string): string {
  return String(text).toWellFormed();
}

function wellFormedPairs(pairs: Pairs): Pairs {
  return pairs.map(([name, value]) => [wellFormed(name), wellFormed(value)]);
}

function fallible<Arguments extends unknown[], Result>(call: (...given: Arguments) => Result): typeof call {
  return (...given) => {
    try {
      return call(...given);
    } catch (thrown) {
      const refusal = valueAt(thrown, "payload") as { reason: string; message: string; status?: string } | undefined;
      if (!refusal) throw thrown;
      const status = refusal.status ? (parseJson(refusal.status) as ReconcileError["status"]) : undefined;
      throw new ReconcileError(refusal.reason, refusal.message, { status });
    }
  };
}

export const host: Host = {
  get: fallible((target, options) => reader.get(target, options) ?? undefined),
  list: fallible(reader.list),
  apply: fallible(writer.apply),
  create: fallible(writer.create),
  patch: fallible(writer.patch),
  delete: fallible(writer.delete),
  post: fallible(writer.post),
  prune: fallible((kind) => writer.prune(kind).map((gone) => ({ ...gone, namespace: gone.namespace ?? undefined }))),
  setStatus: fallible(primary.setStatus),
  setCondition: fallible(primary.setCondition),
  removeCondition: fallible(primary.removeCondition),
  requeueAfter: (milliseconds) => primary.requeueAfter(delay(milliseconds)),
  event: (type, reason, message) => primary.event(type, wellFormed(reason), wellFormed(message)),
  exec: fallible((pod, command, stdin, options) => pods.exec(wellFormed(pod), command.map(wellFormed), stdin, options)),
  logs: fallible((pod, options) => pods.logs(wellFormed(pod), options)),
  connect: fallible((name, port, options) => network.connect(wellFormed(name), port, options)),
  startTls: fallible((connection, options) => network.startTls(connection, options)),
  send: fallible(network.send),
  receive: fallible((connection, most, timeout) => network.receive(connection, most, timeout)),
  close: network.close,
  log: (level, message, fields) => telemetry.log(level, wellFormed(message), wellFormedPairs(fields)),
  count: (name, labels, by) => telemetry.count(name, wellFormedPairs(labels), by),
  gauge: (name, labels, value) => telemetry.gauge(name, wellFormedPairs(labels), value),
};
