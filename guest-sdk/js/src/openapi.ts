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
const INT64: [bigint, bigint] = [-(2n ** 63n), 2n ** 63n - 1n];
const SCALARS = new Set<unknown>(["string", "integer", "number", "boolean"]);
/** Zod's own patterns that look ahead, each as two that do not. */
const IN_RE2 = new Map<unknown, string[]>([
  [z.regexes.duration.source, [/^P(\d+W|(\d+Y)?(\d+M)?(\d+D)?(T(\d+H)?(\d+M)?(\d+([.,]\d+)?S)?)?)$/.source, "[^PT]$"]],
  [z.regexes.hostname.source, [z.regexes.hostname.source.replace(/\(\?=.*?\)/, ""), "^.{1,253}\\.?$"]],
]);

export function openApiSchema(schema: z.ZodType, path: string): Schema {
  const general = z.toJSONSchema(schema, { target: "openapi-3.0", io: "input", unrepresentable: "any", override });
  return structural(general, path);
}

function override({ zodSchema, jsonSchema }: { zodSchema: z.core.$ZodTypes; jsonSchema: Schema }): void {
  const { def } = zodSchema._zod;
  const checks = [def, ...(def.checks ?? []).map((check) => check._zod.def)] as unknown as Schema[];
  if (NOT_JSON.has(def.type)) jsonSchema.notJson = def.type;
  // A pattern without its flags would refuse what Zod accepts.
  for (const { pattern } of checks) {
    if (!(pattern instanceof RegExp && /[ims]/.test(pattern.flags))) continue;
    for (const holder of [jsonSchema, ...allOf(jsonSchema)]) {
      if (holder.pattern === pattern.source)
        holder.pattern = `(?${pattern.flags.replace(/[^ims]/g, "")})${pattern.source}`;
    }
  }
  if (def.type === "default" && typeof def.defaultValue === "bigint") {
    // Zod passes the schema through `JSON.stringify`. It still applies a larger default in each run.
    const small = Number(def.defaultValue);
    jsonSchema.default = Number.isSafeInteger(small) ? small : undefined;
  }
  if (def.type === "record" && def.mode !== "loose" && def.keyType._zod.values) {
    jsonSchema.onlyKeys = [...def.keyType._zod.values].map(String);
  }
  if (def.type === "bigint") Object.assign(jsonSchema, bigint(checks));
}

function bigint(checks: Schema[]): Schema {
  const schema: Schema = { type: "integer", format: "int64" };
  let [low, high] = INT64;
  for (const { check, format, value, inclusive } of checks) {
    const gap = inclusive ? 0n : 1n;
    if (format === "uint64" && low < 0n) low = 0n;
    if (check === "greater_than" && BigInt(value as bigint) + gap > low) low = BigInt(value as bigint) + gap;
    if (check === "less_than" && BigInt(value as bigint) - gap < high) high = BigInt(value as bigint) - gap;
    if (check === "multiple_of") schema.multipleOf = Math.abs(Number(value));
  }
  if (low > INT64[0]) schema.minimum = 0 - roundDown(-low);
  if (high < INT64[1]) schema.maximum = roundDown(high);
  return schema;
}

/** A CRD's bounds are doubles, and the nearest may be on the wrong side. */
function roundDown(value: bigint): number {
  const near = Number(value);
  return BigInt(near) > value ? near - Math.abs(near) * Number.EPSILON : near;
}

function structural(general: Schema, path: string): Schema {
  if (general.notJson) {
    throw new TypeError(`${path} is a ${general.notJson}, which JSON lacks: use a string, number, array or object`);
  }
  if (general.$ref) {
    throw new TypeError(`${path} is recursive or has an id, which a CRD cannot express: use z.unknown() there`);
  }
  const own = kept(general);
  const choices = (general.anyOf ?? general.oneOf) as Schema[] | undefined;
  const schema = choices
    ? { ...union(choices.map((choice) => structural(choice, path))), ...own }
    : typed(own, general, path);
  if (!(schema.nullable && schema.enum)) return schema;
  // The API server refuses a null that has an enum to match, even one that lists it. It skips `allOf` for a null.
  const { enum: values, ...rest } = schema;
  return also(rest, { enum: values });
}

function typed(own: Schema, general: Schema, path: string): Schema {
  const type = general.type ?? allOf(general).find((part) => SCALARS.has(part.type))?.type;
  const scalar = () => also({ ...own, type }, ...allOf(general).map((part) => checksOf(kept(part))));
  switch (type) {
    case "object":
      return { ...own, ...members(general, path) };
    case "array":
      return { ...own, items: structural(isObject(general.items) ? general.items : {}, `${path}[]`) };
    case "integer":
      return integer(scalar());
    case "null":
      return { ...own, type: "string", nullable: true };
    case undefined:
      return { ...ANYTHING, ...own, ...(general.not ? { not: {} } : {}) };
    default:
      return scalar();
  }
}

function kept(general: Schema): Schema {
  const own = Object.fromEntries(Object.entries(general).filter(([key, value]) => isKept(key, value)));
  const patterns = IN_RE2.get(general.pattern) ?? [];
  const { maximum, ...rest } = also(own, ...patterns.map((pattern) => ({ pattern })));
  if (maximum === undefined || maximum === Number.MAX_VALUE) return rest;
  if (Number(maximum) < 2 ** 63) return { ...rest, maximum };
  // To check a whole number the API server makes the maximum an int64, so one must fit that.
  const { exclusiveMaximum, ...others } = rest;
  return also(others, { anyOf: [{ maximum, ...(exclusiveMaximum ? { exclusiveMaximum } : {}) }, { maximum: 9e18 }] });
}

function isKept(key: string, value: unknown): boolean {
  if (key === "format") return FORMATS.has(String(value));
  if (key === "pattern") return !NOT_RE2.test(String(value));
  return KEPT.has(key) || key.startsWith("x-kubernetes-");
}

function allOf(schema: Schema): Schema[] {
  return (schema.allOf ?? []) as Schema[];
}

function also(schema: Schema, ...checks: Schema[]): Schema {
  const all = [...allOf(schema), ...checks.filter(hasKeys)];
  return all.length ? { ...schema, allOf: all } : schema;
}

function hasKeys(schema: Schema): boolean {
  return Object.keys(schema).length > 0;
}

/** What a structural schema allows under `allOf` and `anyOf`. */
function checksOf(schema: Schema): Schema {
  const isCheck = (key: string) => /^(enum|pattern|allOf|multipleOf|min|max|exclusive)/.test(key);
  return Object.fromEntries(Object.entries(schema).filter(([key]) => isCheck(key)));
}

function members({ properties, additionalProperties: others, onlyKeys }: Schema, path: string): Schema {
  if (!isObject(properties)) {
    const value = structural(isObject(others) ? others : {}, `${path}.*`);
    if (!Array.isArray(onlyKeys)) return { additionalProperties: value };
    return { properties: Object.fromEntries(onlyKeys.map((key) => [key, withoutDefault(value)])) };
  }
  const fields = Object.entries(properties).map(([key, field]) => [key, structural(field as Schema, `${path}.${key}`)]);
  return { properties: Object.fromEntries(fields), ...(others ? ANYTHING : {}) };
}

function withoutDefault({ default: _, ...rest }: Schema): Schema {
  return rest;
}

/** The bounds stay, as not every API server enforces a format. One that does needs bounds that fit it. */
function integer(own: Schema): Schema {
  const [minimum, maximum] = [Number(own.minimum ?? -Infinity), Number(own.maximum ?? Infinity)];
  if (own.format === "int32")
    return { ...own, minimum: Math.max(minimum, INT32[0]), maximum: Math.min(maximum, INT32[1]) };
  return { format: minimum >= INT32[0] && maximum <= INT32[1] ? "int32" : "int64", ...own };
}

function union(all: Schema[]): Schema {
  const isNull = (choice: Schema) => JSON.stringify(choice.allOf) === '[{"enum":[null]}]';
  const distinct = [...new Map(all.map((choice) => [JSON.stringify(choice), choice])).values()];
  const choices = distinct.length > 1 ? distinct.filter((choice) => !isNull(choice)) : distinct;
  return { ...merge(choices), ...(all.some((choice) => choice.nullable) ? { nullable: true } : {}) };
}

function merge(choices: Schema[]): Schema {
  if (choices.length === 1) return { ...choices[0] };
  const types = [...new Set(choices.map((choice) => choice.type))].sort().join();
  if (types === "integer,string") {
    // Bounds pass any string, and patterns any integer.
    const of = (type: string) => checksOf(merge(choices.filter((choice) => choice.type === type).map(enumAsPattern)));
    const [integers, strings] = [of("integer"), of("string")];
    return also(
      { "x-kubernetes-int-or-string": true, ...strings, ...integers },
      ...(integers.allOf ? allOf(strings) : []),
    );
  }
  if (SCALARS.has(types)) {
    if (choices.every((choice) => choice.enum)) return { type: types, enum: choices.flatMap((choice) => choice.enum) };
    return anyOf({ type: types }, choices.map(checksOf));
  }
  if (types !== "object") return ANYTHING;
  return choices.every((choice) => choice.properties) ? variants(choices) : { type: "object", ...ANYTHING };
}

function anyOf(schema: Schema, choices: Schema[]): Schema {
  return choices.every(hasKeys) ? also(schema, { anyOf: choices }) : schema;
}

function enumAsPattern(choice: Schema): Schema {
  const { enum: values, ...rest } = choice;
  if (choice.type !== "string" || !Array.isArray(values)) return choice;
  return { ...rest, pattern: `^(${values.map((value) => z.core.util.escapeRegex(value)).join("|")})$` };
}

/** A union of objects has the fields of them all, and each says which it requires and what they may be. */
function variants(choices: Schema[]): Schema {
  const fieldsOf = (choice: Schema) => Object.entries(choice.properties as Record<string, Schema>);
  const fields = choices.flatMap(fieldsOf);
  const merged = (name: string) => union(fields.filter(([key]) => key === name).map(([, one]) => withoutDefault(one)));
  const properties = Object.fromEntries(fields.map(([key]) => [key, merged(key)]));
  const branches = choices.map((choice) => {
    // The API server allows no `metadata` in a branch.
    const scalars = fieldsOf(choice).filter(([key, { type }]) => key !== "metadata" && SCALARS.has(type));
    const checks = scalars.map(([key, field]) => [key, checksOf(field)] as const).filter(([, one]) => hasKeys(one));
    return {
      ...(choice.required ? { required: choice.required } : {}),
      ...(checks.length ? { properties: Object.fromEntries(checks) } : {}),
    };
  });
  return anyOf({ type: "object", properties, ...ANYTHING }, branches);
}
