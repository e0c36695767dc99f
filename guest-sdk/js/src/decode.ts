// From parsed JSON to what a Zod schema declares.

import * as z from "zod";
import type { Violation } from "./contract.js";
import { ReconcileError } from "./error.js";
import { isObject, parseJson, stringifyJson } from "./json.js";

/** A value that does not fit its schema. */
export class Mismatch extends ReconcileError {
  readonly #issues: readonly z.core.$ZodIssue[];

  constructor(reason: string, path: string, issues: readonly z.core.$ZodIssue[]) {
    const faults = issues.map((issue) => `${[path, ...issue.path].join(".")}: ${issue.message}`);
    super(reason, faults.join("; "), { retry: "on-change" });
    this.#issues = issues;
  }

  /** With paths as Kubernetes writes them. `root` is the value's own. */
  violations(root: string): Violation[] {
    const stepOf = (key: PropertyKey): string => (typeof key === "number" ? `[${key}]` : `.${String(key)}`);
    return this.#issues.map(({ path, message }) => ({ field: root + path.map(stepOf).join(""), message }));
  }
}

/** Parses `value`, or fails the run until something changes. `path` says where it came from. */
export function decode<S extends z.ZodType>(schema: S, value: unknown, reason: string, path: string): z.output<S> {
  // Zod would otherwise generate code for the schema in every run, to use it once.
  const result = schema.safeParse(fitNumbers(schema, value), { jitless: true });
  if (result.success) return result.data;
  throw new Mismatch(reason, path, result.error.issues);
}

/** JSON has one kind of number. This makes each a `bigint` or a `number`, in place, as its schema says. */
export function fitNumbers(schema: z.core.$ZodType | undefined, value: unknown): unknown {
  if (!schema || !(typeof value === "number" || typeof value === "bigint" || isObject(value))) return value;
  const { def } = (schema as z.core.$ZodTypes)._zod;
  switch (def.type) {
    case "bigint":
      return typeof value === "number" && Number.isInteger(value) ? BigInt(value) : value;
    case "number":
      return typeof value === "bigint" ? Number(value) : value;
    case "object":
      return fitMembers(value, (key) => (Object.hasOwn(def.shape, key) ? def.shape[key] : def.catchall));
    case "array":
      return fitMembers(value, () => def.element);
    case "record":
      return fitMembers(value, () => def.valueType);
    case "tuple":
      return fitMembers(value, (key) => def.items[Number(key)] ?? def.rest ?? undefined);
    case "literal":
      return def.values.some((one) => typeof one === "bigint") && Number.isInteger(value)
        ? BigInt(value as number)
        : value;
    case "union":
      return fitChoice(def.options, value);
    case "intersection":
      return fitNumbers(def.right, fitNumbers(def.left, value));
    case "lazy":
      return fitNumbers((schema as z.core.$ZodLazy)._zod.innerType, value);
    case "pipe":
      return fitNumbers(def.in, value);
    default:
      return "innerType" in def ? fitNumbers(def.innerType, value) : value;
  }
}

/** Each choice is tried on a copy, since making a `number` of a `bigint` loses digits. */
function fitChoice(choices: readonly z.core.$ZodType[], value: unknown): unknown {
  const text = stringifyJson(value);
  for (const choice of choices) {
    const fitted = fitNumbers(choice, parseJson(text));
    if (z.safeParse(choice, fitted, { jitless: true }).success)
      return isObject(value) ? Object.assign(value, fitted) : fitted;
  }
  return value;
}

function fitMembers(value: unknown, schemaOf: (key: string) => z.core.$ZodType | undefined): unknown {
  if (isObject(value)) {
    for (const key of Object.keys(value)) {
      if (typeof value[key] !== "string") value[key] = fitNumbers(schemaOf(key), value[key]);
    }
  }
  return value;
}
