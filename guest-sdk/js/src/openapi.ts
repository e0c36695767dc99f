// From a Zod schema to the structural OpenAPI schema that a CRD needs. A check that Kubernetes
// cannot express is left out: Zod still makes it in each run.

import * as z from "zod";
import { isObject } from "./json.js";

type Schema = Record<string, unknown>;

const ANYTHING = { "x-kubernetes-preserve-unknown-fields": true };
const KEPT = new Set(
  `type title description default example enum nullable required format pattern minLength maxLength minItems maxItems
  minProperties maxProperties minimum maximum exclusiveMinimum exclusiveMaximum multipleOf`.split(/\s+/),
);
const FORMATS = new Set("int32 int64 double byte date date-time uri email ipv4 ipv6 cidr uuid".split(" "));
/** Look-around, back-references and escapes that the API server's regular expressions lack. */
const NOT_RE2 = /\(\?<?[=!]|\\[1-9ckpPu]|\[\^\]/;
const NOT_JSON = new Set("date map set symbol function promise file nan undefined void".split(" "));
const INT32 = [-(2 ** 31), 2 ** 31 - 1] as const;

export function openApiSchema(schema: z.ZodType, path: string): Schema {
  const general = z.toJSONSchema(schema, { target: "openapi-3.0", io: "input", unrepresentable: "any", override });
  return structural(general, path);
}

function override({ zodSchema, jsonSchema }: { zodSchema: z.core.$ZodTypes; jsonSchema: Schema }): void {
  const { def } = zodSchema._zod;
  const checks = [def, ...(def.checks ?? []).map((check) => check._zod.def)] as unknown as Schema[];
  if (NOT_JSON.has(def.type)) jsonSchema.notJson = def.type;
  // A pattern without its flags would refuse what Zod accepts.
  if (checks.some(({ pattern }) => pattern instanceof RegExp && /[ims]/.test(pattern.flags))) delete jsonSchema.pattern;
  if (def.type === "default" && typeof def.defaultValue === "bigint") {
    // Zod passes the schema through `JSON.stringify`. It still applies a larger default in each run.
    const small = Number(def.defaultValue);
    jsonSchema.default = Number.isSafeInteger(small) ? small : undefined;
  }
  if (def.type !== "bigint") return;
  Object.assign(jsonSchema, { type: "integer", format: "int64" });
  for (const { check, value, inclusive } of checks) {
    if (check === "greater_than") jsonSchema.minimum = Number(value) + (inclusive ? 0 : 1);
    if (check === "less_than") jsonSchema.maximum = Number(value) - (inclusive ? 0 : 1);
  }
}

function structural(general: Schema, path: string): Schema {
  if (general.notJson) {
    throw new TypeError(`${path} is a ${general.notJson}, which JSON lacks: use a string, number, array or object`);
  }
  if (general.$ref) {
    throw new TypeError(`${path} is recursive or has an id, which a CRD cannot express: use z.unknown() there`);
  }
  const own = Object.fromEntries(Object.entries(general).filter(([key, value]) => isKept(key, value)));
  // The API server refuses a null that has an enum to match, even one that lists it.
  if (own.nullable) delete own.enum;
  const choices = (general.anyOf ?? general.oneOf) as Schema[] | undefined;
  if (choices) return { ...union(choices.map((choice) => structural(choice, path))), ...own };
  switch (general.type) {
    case "object":
      return { ...own, ...members(general, path) };
    case "array":
      return { ...own, items: structural(isObject(general.items) ? general.items : {}, `${path}[]`) };
    case "integer":
      return integer(own);
    case undefined:
      return { ...ANYTHING, ...own };
    default:
      return own;
  }
}

function isKept(key: string, value: unknown): boolean {
  if (key === "format") return FORMATS.has(String(value));
  if (key === "pattern") return !NOT_RE2.test(String(value));
  return KEPT.has(key) || key.startsWith("x-kubernetes-");
}

function members({ properties, additionalProperties: others }: Schema, path: string): Schema {
  if (!isObject(properties)) {
    return { additionalProperties: structural(isObject(others) ? others : {}, `${path}.*`) };
  }
  const fields = Object.entries(properties).map(([key, field]) => [key, structural(field as Schema, `${path}.${key}`)]);
  return { properties: Object.fromEntries(fields), ...(others ? ANYTHING : {}) };
}

/** Zod spells out the bounds of an integer type, where Kubernetes has formats. */
function integer({ minimum, maximum, ...rest }: Schema): Schema {
  const small = Number(minimum) >= INT32[0] && Number(maximum) <= INT32[1];
  const implied: unknown[] = [undefined, ...(small ? INT32 : [Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER])];
  return {
    format: small ? "int32" : "int64",
    ...rest,
    ...(implied.includes(minimum) ? {} : { minimum }),
    ...(implied.includes(maximum) ? {} : { maximum }),
  };
}

function union(choices: Schema[]): Schema {
  if (choices.length === 1) return { ...choices[0] };
  const types = [...new Set(choices.map((choice) => choice.type))].sort().join();
  if (types === "integer,string") return { "x-kubernetes-int-or-string": true };
  if (!types.includes(",") && choices.every((choice) => choice.enum)) {
    return { type: types, enum: choices.flatMap((choice) => choice.enum) };
  }
  return types === "object" ? { type: "object", ...ANYTHING } : ANYTHING;
}
