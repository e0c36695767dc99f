// From what a run threw to what the host is told.

import { ReconcileError, type Retry } from "../error.js";
import { isObject, stringifyJson } from "../json.js";

const MOST_CAUSES = 8;
/** A frame of the bundle, as the engine writes it. */
const FRAME = /^\s*at (.*) \(.*:(\d+):\d+\)$/;

/** `file:line` in the sources for each line of the bundle, a line each. The build appends it to the bundle. */
declare const trimtabSourceLines: string;

export interface Failure {
  reason: string;
  message: string;
  retry: Retry;
}

export function failureOf(thrown: unknown): Failure {
  const chain = [thrown];
  for (let last = thrown; last instanceof Error && last.cause !== undefined && chain.length < MOST_CAUSES; ) {
    last = last.cause;
    chain.push(last);
  }
  // A library may have wrapped an error of the host's in one of its own.
  const expected = chain.find((error) => error instanceof ReconcileError);
  if (!expected) return { reason: "Panic", message: chain.map(textOf).join("\ncaused by "), retry: "backoff" };
  const messages = chain.map((error) => (error instanceof Error ? error.message : textOf(error)));
  const message = messages.reduce((all, next) => (all.endsWith(next) ? all : `${all}: ${next}`));
  return { reason: expected.reason, message, retry: expected.retry };
}

/** Any value, for people. An error comes with its stack. */
export function textOf(value: unknown): string {
  if (value instanceof Error) return [`${value.name}: ${value.message}`, ...framesOf(value)].join("\n");
  try {
    return isObject(value) ? stringifyJson(value) : String(value);
  } catch {
    return "[an object with a cycle]";
  }
}

function framesOf({ stack = "" }: Error): string[] {
  const places = trimtabSourceLines.split("\n");
  return stack.split("\n").flatMap((frame) => {
    const [, name, line] = FRAME.exec(frame) ?? [];
    const place = places[Number(line) - 1];
    return place ? [`    at ${name} (${place})`] : [];
  });
}
