import assert from "node:assert/strict";
import { test } from "node:test";
import { customResource, z } from "@trimtab/sdk";
import { decode } from "../src/decode.js";
import { valueAt } from "../src/json.js";
import { openApiSchema } from "../src/openapi.js";
import { Widget } from "./fixtures.js";

const string = { type: "string" };
const safe = { minimum: Number.MIN_SAFE_INTEGER, maximum: Number.MAX_SAFE_INTEGER };
const int64 = { type: "integer", format: "int64" };
const open = { "x-kubernetes-preserve-unknown-fields": true };
const immutable = { "x-kubernetes-validations": [{ rule: "self == oldSelf" }] };

const CASES: Record<string, [z.ZodType, object]> = {
  "a small integer": [z.int32().min(0), { type: "integer", format: "int32", minimum: 0, maximum: 2 ** 31 - 1 }],
  "a safe integer": [z.int(), { ...int64, ...safe }],
  "an unsigned bigint": [z.uint64(), { ...int64, minimum: 0 }],
  "a bigint's tightest bounds": [
    z
      .int64()
      .min(5n)
      .min(1n)
      .max(2n ** 63n - 1n)
      .multipleOf(5n),
    { ...int64, minimum: 5, multipleOf: 5 },
  ],
  "a bound that no double holds": [z.int64().max(2n ** 53n + 3n), { ...int64, maximum: 2 ** 53 + 2 }],
  "a maximum beyond int64": [
    z.number().max(1e30),
    { type: "number", allOf: [{ anyOf: [{ maximum: 1e30 }, { maximum: 9e18 }] }] },
  ],
  "a bigint": [z.int64().positive(), { type: "integer", format: "int64", minimum: 1 }],
  "a bigint's default": [z.int64().default(5n), { type: "integer", format: "int64", default: 5 }],
  "an exclusive bound": [z.number().gt(0), { type: "number", minimum: 0, exclusiveMinimum: true }],
  "a nullable field": [z.string().nullable().describe("Text."), { ...string, nullable: true, description: "Text." }],
  "a nullable enum": [z.enum(["a"]).nullable(), { ...string, nullable: true, allOf: [{ enum: ["a"] }] }],
  "a union with null": [z.union([z.string(), z.null()]), { ...string, nullable: true }],
  "a union of strings": [
    z.union([z.literal(""), z.string().min(3)]),
    { ...string, allOf: [{ anyOf: [{ enum: [""] }, { minLength: 3 }] }] },
  ],
  "an integer or a word": [
    z.union([z.int(), z.literal("a.b")]),
    { "x-kubernetes-int-or-string": true, ...safe, pattern: "^(a\\.b)$" },
  ],
  "a tuple": [z.tuple([z.string(), z.string()]), { type: "array", items: string, minItems: 2, maxItems: 2 }],
  "a map with fixed keys": [z.partialRecord(z.enum(["a"]), z.string()), { type: "object", properties: { a: string } }],
  "an intersection": [
    z.string().min(1).and(z.string().max(3)),
    { ...string, allOf: [{ minLength: 1 }, { maxLength: 3 }] },
  ],
  nothing: [z.never(), { ...open, not: {} }],
  "a union of literals": [z.union([z.literal("a"), z.literal("b")]), { ...string, enum: ["a", "b"] }],
  "an integer or a string": [z.union([z.int(), z.string()]), { "x-kubernetes-int-or-string": true, ...safe }],
  "a union of objects": [
    z.union([z.object({ a: z.string() }), z.object({})]),
    { type: "object", properties: { a: string }, ...open },
  ],
  "a discriminated union": [
    z.discriminatedUnion("is", [z.object({ is: z.literal("a"), a: z.string() }), z.object({ is: z.literal("b") })]),
    {
      type: "object",
      properties: { is: { ...string, enum: ["a", "b"] }, a: string },
      ...open,
      allOf: [
        {
          anyOf: [
            { required: ["is", "a"], properties: { is: { enum: ["a"] } } },
            { required: ["is"], properties: { is: { enum: ["b"] } } },
          ],
        },
      ],
    },
  ],
  "a map": [z.record(z.string(), z.string()), { type: "object", additionalProperties: string }],
  "a list of anything": [z.array(z.unknown()), { type: "array", items: open }],
  "a loose object": [z.looseObject({}), { type: "object", properties: {}, ...open }],
  "a strict object with a default": [
    z.strictObject({ type: z.string(), b: z.string().default("x") }),
    { type: "object", required: ["type"], properties: { type: string, b: { ...string, default: "x" } } },
  ],
  "a pattern": [z.string().regex(/^a+$/), { ...string, pattern: "^a+$" }],
  "a pattern with look-ahead": [z.string().regex(/^(?!a)/), string],
  "a pattern that ignores case": [z.string().regex(/^a+$/i), { ...string, pattern: "(?i)^a+$" }],
  "two patterns": [z.string().regex(/a/).regex(/b/i), { ...string, allOf: [{ pattern: "a" }, { pattern: "(?i)b" }] }],
  "a CEL rule": [z.string().meta(immutable), { ...string, ...immutable }],
};

for (const [name, [schema, expected]] of Object.entries(CASES)) {
  test(`${name} has a structural schema`, () => assert.deepEqual(openApiSchema(schema, "spec"), expected));
}

test("a duration and a host name have patterns that agree with Zod's", () => {
  const texts = ["P", "PT", "P1W", "P1W1D", "P1DT", "P1DT1.5S", "1h", "a.b.", "-a", "a.".repeat(127), "a.".repeat(128)];
  for (const schema of [z.iso.duration(), z.hostname()]) {
    const checks = openApiSchema(schema, "spec").allOf as { pattern: string }[];
    const admitted = texts.filter((text) => checks.every(({ pattern }) => new RegExp(pattern).test(text)));
    assert.deepEqual(
      admitted,
      texts.filter((text) => schema.safeParse(text).success),
    );
  }
});

test("an integer that the schema admits becomes a bigint wherever one is declared", () => {
  const big = z.object({ n: z.int64() });
  const cases: [z.ZodType, unknown, unknown][] = [
    [z.tuple([z.int(), z.int64()]), [1, 2], [1, 2n]],
    [z.union([z.string(), z.int64()]), 1, 1n],
    [z.union([z.object({ n: z.number(), a: z.string() }), big]), { n: 2n ** 53n + 1n }, { n: 2n ** 53n + 1n }],
    [z.object({}).and(big), { n: 1 }, { n: 1n }],
    [z.lazy(() => big), { n: 1 }, { n: 1n }],
    [z.literal(1n), 1, 1n],
  ];
  for (const [schema, value, expected] of cases) assert.deepEqual(decode(schema, value, "Invalid", "spec"), expected);
});

test("what a CRD cannot hold is refused by its path", () => {
  const define = (spec: z.ZodType, apiVersion = "example.com/v1") => customResource({ apiVersion, kind: "A", spec });
  const tree: z.ZodType = z.lazy(() => z.object({ branches: z.array(tree) }));
  assert.throws(() => define(z.object({ at: z.array(z.date()) })), /A\.spec\.at\[\] is a date/);
  assert.throws(() => define(z.object({ tree })), /A\.spec\.tree.* is recursive/);
  assert.throws(() => define(z.object({}), "v1"), /needs a group with a dot/);
});

test("a status is a subresource, and its conditions are keyed by type", () => {
  const version = valueAt(Widget.definition?.crd, "spec.versions.0");
  const conditions = valueAt(version, "schema.openAPIV3Schema.properties.status.properties.conditions");
  assert.deepEqual(valueAt(version, "subresources"), { status: {} });
  assert.deepEqual(valueAt(conditions, "x-kubernetes-list-map-keys"), ["type"]);
  assert.deepEqual(valueAt(conditions, "items.required"), ["type", "status"]);
});
