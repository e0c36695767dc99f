import assert from "node:assert/strict";
import { test } from "node:test";
import { controller, notReady, ReconcileError, ready, z } from "@trimtab/sdk";
import { ConfigMap, Deployment, Pod } from "@trimtab/sdk/kinds";
import { object, reconcile } from "@trimtab/sdk/testing";
import { metadata, Widget, within } from "./fixtures.js";

const pod = { apiVersion: "v1", kind: "Pod" };
const web = object(Pod, { metadata: { name: "web" } });

test("a namespace goes in the target, and other options go to the host as they are", async () => {
  const run = await within(
    (cx) => {
      cx.get(Pod, "web", { namespace: "away", live: true, subscribe: false });
      cx.patch(Pod, "web", [], { namespace: "away", type: "json", subresource: "status" });
      cx.delete(Pod, "web", { namespace: "away", gracePeriodSeconds: 0 });
      cx.post(Pod, "web", "eviction", { kind: "Eviction" }, { namespace: "away" });
      cx.list(Pod, { namespace: "*", labels: "a=b" });
      cx.prune(Pod);
    },
    { objects: [web] },
  );

  const target = { kind: pod, namespace: "away", name: "web" };
  assert.deepEqual(run.calls, [
    { op: "get", target, options: { live: true, subscribe: false } },
    { op: "patch", target, body: [], options: { type: "json", subresource: "status" } },
    { op: "delete", target, options: { gracePeriodSeconds: 0 } },
    { op: "post", target, subresource: "eviction", body: { kind: "Eviction" } },
    { op: "list", kind: pod, options: { namespace: "*", labels: "a=b" } },
    { op: "prune", kind: pod },
  ]);
});

test("a write takes its apiVersion and kind from the kind", async () => {
  const run = await within((cx) => {
    cx.apply(Deployment, { metadata: { name: "web" }, spec: { replicas: 0 } }, { ownership: "none" });
    assert.equal(cx.create(ConfigMap, { metadata: { generateName: "once-" } }).metadata.name, "once-1");
  });

  const applied = { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web" }, spec: { replicas: 0 } };
  assert.deepEqual(run.calls[0], { op: "apply", object: applied, options: { ownership: "none" } });
  assert.equal(run.created(ConfigMap).length, 1);
});

test("the compiler refuses what does not fit a kind", async () => {
  const run = await within((cx) => {
    // @ts-expect-error: a child needs its selector and template
    cx.apply(Deployment, { metadata: { name: "web" }, spec: { replicas: 1 } });
    // @ts-expect-error: no such field
    cx.create(ConfigMap, { metadata: { name: "web" }, date: {} });
    // @ts-expect-error: no such field
    cx.setStatus({ unused: 1n });
    // @ts-expect-error: only metadata was asked for
    cx.get(Pod, "web", { metadataOnly: true })?.spec;
  });
  assert.equal(run.calls.length, 4);
});

test("status and conditions get the primary's generation, unless they name one", async () => {
  const old = { ...notReady("Old", ""), type: "Old", observedGeneration: 1 };
  const run = await within((cx) => cx.setStatus({ used: 2n ** 63n - 1n, conditions: [ready("Fine", ""), old] }));

  const conditions = [{ ...ready("Fine", ""), observedGeneration: 3 }, old];
  assert.deepEqual(run.status, { observedGeneration: 3, used: 2n ** 63n - 1n, conditions });
});

test("nothing is stamped on a kind that lacks the field", async () => {
  const status = { conditions: [ready("Fine", "")] };
  const run = await reconcile(controller({ for: Deployment, reconcile: (cx) => cx.setStatus(status) }), { metadata });
  assert.deepEqual(run.status, status);
});

test("a custom resource is read with its defaults, and with numbers of the declared type", async () => {
  const other = object(Widget, { metadata, spec: { bytes: 5n, ratio: 1e17 }, status: { used: 0n } });
  await within(
    (cx) => {
      assert.deepEqual(cx.get(Widget, "w"), { ...other, spec: { size: 1, bytes: 5n, ratio: 1e17 } });
      assert.deepEqual(cx.list(Widget, { metadataOnly: true }), [object(Widget, { metadata })]);
    },
    { objects: [other] },
  );
});

test("a spec that does not fit names its field, and is not retried", async () => {
  const run = reconcile(controller({ for: Widget, reconcile() {} }), { metadata, spec: { size: 0 } });
  await assert.rejects(run, { reason: "InvalidObject", retry: "on-change", message: /^Widget w: spec\.size: / });
});

test("a config is parsed by its schema", async () => {
  const Config = z.strictObject({ limit: z.int64() });
  await within((cx) => assert.deepEqual(cx.config(Config), { limit: 7n }), { config: { limit: 7 } });
  const misspelt = within((cx) => void cx.config(Config), { config: { limit: 7, limt: 1 } });
  await assert.rejects(misspelt, { reason: "InvalidConfig", message: /limt/ });
});

test("fields and labels become text", async () => {
  const run = await within((cx) => {
    cx.log("warn", "slow", { tries: 2, last: true });
    cx.count("runs");
    cx.gauge("size", 1.5, { bytes: 3n });
  });
  assert.deepEqual(run.calls, [
    { op: "log", level: "warn", message: "slow", fields: { tries: "2", last: "true" } },
    { op: "count", name: "runs", labels: {}, value: 1 },
    { op: "gauge", name: "size", labels: { bytes: "3" }, value: 1.5 },
  ]);
});

test("an argument that the engine would trap on is a TypeError", async () => {
  const run = await within((cx) => {
    assert.throws(() => cx.get(Pod, undefined as never), /the name of a Pod must be a string/);
    assert.throws(() => cx.log("warning" as never, ""), /"warning" is not one of debug, info, warn, error/);
    assert.throws(() => cx.event("Warning" as never, "", ""), /not one of normal, warning/);
    assert.throws(() => new ReconcileError("A", "", { retry: "never" as never }), /retry must be/);
  });
  assert.deepEqual(run.calls, []);
});
