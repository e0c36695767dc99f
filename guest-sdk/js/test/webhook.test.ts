import assert from "node:assert/strict";
import { test } from "node:test";
import { customResource, defineModule, type Host, mutator, stringifyJson, validator, z } from "@trimtab/sdk";
import { ConfigMap, Node, Pod, Secret } from "@trimtab/sdk/kinds";
import { descriptor, mutate, object, validate } from "@trimtab/sdk/testing";
import servers, { checks, defaults } from "./servers.js";

const LARGEST = 2n ** 63n - 1n;
const TEXT = "größe 日本語 🚀";
const metadata = { name: "a", namespace: "home" };
const noHost = {} as Host;

const Route = customResource({
  apiVersion: "example.com/v1",
  kind: "Route",
  spec: z.object({ ports: z.array(z.int32()).default([]), tags: z.string().transform((tags) => tags.split(",")) }),
});

function request(spec: object): string {
  return stringifyJson({ operation: "CREATE", object: { metadata, spec }, oldObject: null });
}

test("a validator refuses several fields at once, and warns", async () => {
  const { result } = await validate(checks, {
    oldObject: { metadata, spec: { host: "a" } },
    object: { metadata, spec: { host: "b", port: 80, secret: "tls" } },
  });

  const fields = result.violations.map(({ field }) => field);
  assert.deepEqual(fields, ["spec.host", "spec.secret"]);
  assert.deepEqual(result.warnings, ["port 80 is not encrypted"]);
});

test("reads are in the request's namespace, and a failed one is no verdict", async () => {
  const create = { object: { metadata, spec: { host: "a", secret: "tls" } } };
  for (const [namespace, refusals] of [
    ["home", 0],
    ["away", 1],
  ] as const) {
    const objects = [object(Secret, { metadata: { name: "tls", namespace } })];
    assert.equal((await validate(checks, create, { objects })).result.violations.length, refusals);
  }
  await assert.rejects(validate(checks, create, { fail: () => "Unavailable" }), { reason: "Unavailable" });
});

test("a delete has no new object, and judges the stored one", async () => {
  const [oldObject, userInfo] = [object(ConfigMap, { metadata }), { username: "ann", groups: ["ops"] }];
  const seen: unknown[] = [];
  const notes = validator({
    for: ConfigMap,
    async validate(cx, map) {
      seen.push(cx.request, map, cx.config(z.object({ a: z.int() })), cx.list(ConfigMap), "apply" in cx);
      return [];
    },
  });

  await validate(notes, { oldObject, userInfo, dryRun: true }, { objects: [oldObject], config: { a: 1 } });

  const expected = { operation: "DELETE", object: undefined, oldObject, userInfo, dryRun: true, ...metadata };
  assert.deepEqual(seen, [expected, oldObject, { a: 1 }, [oldObject], false]);
});

test("a stray result is not consent, and there is no fetch", async () => {
  for (const result of [undefined, false, "no", ["no"], [{ message: "no" }]]) {
    const stray = validator({ for: Pod, validate: () => result as never });
    await assert.rejects(validate(stray, { object: { metadata } }), /must return a list/);
  }
  const calls = mutator({ for: Pod, mutate: async () => void (await fetch("https://example.invalid")) });
  await assert.rejects(mutate(calls, { object: { metadata } }), { reason: "Forbidden" });
});

test("an object that does not fit names its fields", async () => {
  const [bad, good] = [
    { metadata, spec: { ports: [1, 1.5] } },
    { metadata, spec: { tags: "" } },
  ];
  const routes = validator({ for: Route, validate: () => [] });

  const { violations } = (await validate(routes, { object: bad })).result;

  assert.deepEqual(
    violations.map(({ field }) => field),
    ["spec.ports[1]", "spec.tags"],
  );
  await assert.rejects(validate(routes, { object: good, oldObject: bad }), /the stored Route a: spec\.ports/);
  await assert.rejects(mutate(defaults, { object: { metadata: { generateName: "b-" } } }), /Server b-: spec/);
});

test("a mutator changes a copy", async () => {
  const server = { metadata, spec: { host: "a", quota: 1n } };
  const { result } = await mutate(defaults, { object: server });
  assert.deepEqual(result.object.spec, { host: "a", quota: 1n, port: 443 });
  assert.equal("port" in server.spec, false);
});

test("a typed mutation differs only by the change", async () => {
  const spec = { host: TEXT, quota: LARGEST, unknown: -LARGEST };
  assert.deepEqual(await servers.mutate?.(noHost, "server", request(spec), "{}"), {
    before: stringifyJson({ metadata, spec }),
    after: `{"metadata":${JSON.stringify(metadata)},"spec":{"host":"${TEXT}","quota":${LARGEST},"unknown":-${LARGEST},"port":443}}`,
    warnings: [],
  });
});

test("a mutator works on what was written, not on what the schema makes of it", async () => {
  const tagger = mutator({
    for: Route,
    mutate(_cx, route) {
      route.spec.tags += ",c";
    },
  });
  const { result } = await mutate(tagger, { object: { metadata, spec: { tags: "a,b" } } });
  assert.deepEqual(result.object.spec, { tags: "a,b,c" });
});

test("an object with no schema is compared with the request's", async () => {
  const warns = mutator({ for: Pod, mutate: (cx) => cx.warn(TEXT) });
  const spec = { activeDeadlineSeconds: LARGEST, hostname: TEXT };
  const expected = { before: undefined, after: stringifyJson({ metadata, spec }), warnings: [TEXT] };
  assert.deepEqual(await warns.run(noHost, request(spec), "{}"), expected);
});

test("a mutator that returns its change is told so", async () => {
  const returns = mutator({ for: Pod, mutate: (_cx, pod) => ({ ...pod }) as never });
  await assert.rejects(mutate(returns, { object: { metadata } }), /in place/);
});

test("webhooks ask only for what they read, and may depend on the config", async () => {
  const module = defineModule({
    name: "m",
    config: z.object({ policy: z.enum(["Fail", "Ignore"]) }),
    webhooks: ({ policy }) => [
      mutator({ for: Pod, reads: [Secret], mutate() {} }),
      validator({
        for: Pod,
        name: "keep",
        operations: ["DELETE"],
        failurePolicy: policy,
        allows: [{ kind: Node, verbs: ["get"] }],
        validate: () => [],
      }),
    ],
  });

  const pods = { apiVersion: "v1", kind: "Pod", resource: "pods" };
  assert.deepEqual(await descriptor(module, { policy: "Ignore" }), {
    name: "m",
    controllers: [],
    webhooks: [
      { name: "pod", type: "mutating", for: pods },
      { name: "keep", type: "validating", for: pods, operations: ["DELETE"], failurePolicy: "Ignore" },
    ],
    rules: [{ apiGroups: [""], resources: ["secrets"], verbs: ["get", "list"] }],
    clusterRules: [{ apiGroups: [""], resources: ["nodes"], verbs: ["get"] }],
  });
});

test("a name belongs to one webhook of a type", async () => {
  await assert.rejects(descriptor(defineModule({ name: "m", webhooks: [checks, checks] })), /two validating/);
  assert.throws(() => servers.validate?.(noHost, "other", "{}", "{}"), /no validating webhook "other"/);
});
