import assert from "node:assert/strict";
import { test } from "node:test";
import { customResource, z } from "@trimtab/sdk";
import { valueAt } from "../src/json.js";
import { openApiSchema } from "../src/openapi.js";
import { Widget } from "./fixtures.js";

const string = { type: "string" };
const open = { "x-kubernetes-preserve-unknown-fields": true };
const immutable = { "x-kubernetes-validations": [{ rule: "self == oldSelf" }] };

const CASES: Record<string, [z.ZodType, object]> = {
  "a small integer": [z.int32().min(0), { type: "integer", format: "int32", minimum: 0 }],
  "a safe integer": [z.int(), { type: "integer", format: "int64" }],
  "a bigint": [z.int64().positive(), { type: "integer", format: "int64", minimum: 1 }],
  "a bigint's default": [z.int64().default(5n), { type: "integer", format: "int64", default: 5 }],
  "an exclusive bound": [z.number().gt(0), { type: "number", minimum: 0, exclusiveMinimum: true }],
  "a nullable field": [z.string().nullable().describe("Text."), { ...string, nullable: true, description: "Text." }],
  "a nullable enum": [z.enum(["a"]).nullable(), { ...string, nullable: true }],
  "a union of literals": [z.union([z.literal("a"), z.literal("b")]), { ...string, enum: ["a", "b"] }],
  "an integer or a string": [z.union([z.int(), z.string()]), { "x-kubernetes-int-or-string": true }],
  "a union of objects": [z.union([z.object({ a: z.string() }), z.object({})]), { type: "object", ...open }],
  "a map": [z.record(z.string(), z.string()), { type: "object", additionalProperties: string }],
  "a list of anything": [z.array(z.unknown()), { type: "array", items: open }],
  "a loose object": [z.looseObject({}), { type: "object", properties: {}, ...open }],
  "a strict object with a default": [
    z.strictObject({ type: z.string(), b: z.string().default("x") }),
    { type: "object", required: ["type"], properties: { type: string, b: { ...string, default: "x" } } },
  ],
  "a pattern": [z.string().regex(/^a+$/), { ...string, pattern: "^a+$" }],
  "a pattern with look-ahead": [z.string().regex(/^(?!a)/), string],
  "a pattern that ignores case": [z.string().regex(/^a+$/i), string],
  "a CEL rule": [z.string().meta(immutable), { ...string, ...immutable }],
};

for (const [name, [schema, expected]] of Object.entries(CASES)) {
  test(`${name} has a structural schema`, () => assert.deepEqual(openApiSchema(schema, "spec"), expected));
}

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
