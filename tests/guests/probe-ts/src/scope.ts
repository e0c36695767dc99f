// What a script's steps can see, and how they refer to it.

import { stringifyJson } from "@trimtab/sdk";

export type Dict = Record<string, unknown>;

export function isObject(value: unknown): value is Dict {
  return typeof value === "object" && value !== null;
}

/** A string as it is, and anything else as JSON. */
export function text(value: unknown): string {
  return typeof value === "string" ? value : stringifyJson(value);
}

export function lookUp(scope: unknown, pointer: string): unknown {
  const keys = pointer.split("/").slice(1);
  return keys
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"))
    .reduce((value, key) => (isObject(value) && Object.hasOwn(value, key) ? (value[key] ?? null) : null), scope);
}

/** A copy of `value` with each string, but no key, passed through `change`. */
export function mapStrings(value: unknown, change: (text: string) => unknown): unknown {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapStrings(item, change)]));
}

export function substitute(value: unknown, scope: Dict): unknown {
  return mapStrings(value, (template) => {
    if (!template.includes("${")) return template;
    const whole = /^\$\{([^}]*)\}$/.exec(template)?.[1];
    if (whole !== undefined) return lookUp(scope, whole);
    return template.replace(/\$\{([^}]*)\}/g, (_, pointer) => text(lookUp(scope, pointer)));
  });
}

/** Whether a step's `if` and `unless` let it run. */
export function isDue(step: Dict, scope: Dict): boolean {
  const holds = (pointer: unknown): boolean => {
    const value = lookUp(scope, String(pointer));
    if ("equals" in step) return isEqual(value, substitute(step.equals, scope));
    return isObject(value) ? Object.keys(value).length > 0 : Boolean(value);
  };
  return (step.if === undefined || holds(step.if)) && (step.unless === undefined || !holds(step.unless));
}

function isEqual(a: unknown, b: unknown): boolean {
  if (!isObject(a) || !isObject(b)) return a === b;
  const keys = Object.keys(a);
  const alike = Array.isArray(a) === Array.isArray(b) && keys.length === Object.keys(b).length;
  return alike && keys.every((key) => isEqual(a[key], b[key]));
}
