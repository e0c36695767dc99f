import assert from "node:assert/strict";
import { test } from "node:test";
import { controller, customResource, defineModule, type ModuleOptions, z } from "@trimtab/sdk";
import { Ingress, NetworkPolicy, Node, Pod } from "@trimtab/sdk/kinds";
import { descriptor } from "@trimtab/sdk/testing";
import { Widget } from "./fixtures.js";

const READ = ["get", "list", "watch"];
const pods = controller({ for: Pod, reconcile() {} });
const widgets = controller({ for: Widget, reconcile() {} });

function rule(group: string, resource: string, verbs: string[]) {
  return { apiGroups: [group], resources: [resource], verbs };
}

function described(parts: Omit<ModuleOptions<z.ZodUndefined>, "name">) {
  return descriptor(defineModule({ name: "m", ...parts }));
}

test("defaults are left out of the descriptor", async () => {
  assert.deepEqual(await described({ controllers: [pods] }), {
    name: "m",
    controllers: [{ name: "pod", for: { apiVersion: "v1", kind: "Pod" } }],
    rules: [rule("", "pods", READ)],
  });
});

test("declarations become merged rules, by scope", async () => {
  const settings = { name: "drain", ignoreStatusChanges: true, failureCondition: "Ready", workers: 2, resync: "5m" };
  const drain = controller({
    ...settings,
    for: Node,
    labels: "a=b",
    status: true,
    reads: [Pod, NetworkPolicy],
    owns: [Ingress],
    allows: [
      { kind: Pod, verbs: ["delete", "get"] },
      { kind: Pod, subresource: "eviction", verbs: ["create"] },
    ],
    finalizer: { name: "example.com/drain", finalize: () => "done" },
    reconcile() {},
  });

  const { controllers, rules, clusterRules } = await described({ controllers: [drain], rules: [rule("x", "y", READ)] });

  const primary = { apiVersion: "v1", kind: "Node", labels: "a=b" };
  assert.deepEqual(controllers, [{ ...settings, for: primary, finalizer: "example.com/drain" }]);
  assert.deepEqual(clusterRules, [rule("", "nodes", [...READ, "patch"]), rule("", "nodes/status", ["patch"])]);
  assert.deepEqual(rules, [
    rule("", "pods", [...READ, "delete"]),
    rule("", "pods/eviction", ["create"]),
    rule("networking.k8s.io", "ingresses", [...READ, "create", "patch", "delete"]),
    rule("networking.k8s.io", "networkpolicies", READ),
    rule("x", "y", READ),
  ]);
});

test("a module may depend on its config, and refuses one that does not fit", async () => {
  const module = defineModule({
    name: "m",
    config: z.object({ host: z.string() }),
    controllers: [pods],
    egress: ({ host }) => [{ host, port: 443 }],
  });
  assert.deepEqual((await descriptor(module, { host: "a.example" })).egress, [{ host: "a.example", port: 443 }]);
  await assert.rejects(descriptor(module, {}), { reason: "InvalidConfig", message: /^config\.host: / });
});

test("a primary's CRD comes once, and an explicit one replaces it", async () => {
  const controllers = [widgets, controller({ name: "again", for: Widget, reconcile() {} })];
  const own = { metadata: { name: "widgets.example.com" }, spec: {} };
  assert.deepEqual(
    (await described({ controllers })).crds,
    (await described({ controllers: [], crds: [Widget] })).crds,
  );
  assert.deepEqual((await described({ controllers, crds: [own] })).crds, [own]);
});

test("declarations that contradict each other are refused, with the remedy", async () => {
  const next = customResource({ apiVersion: "example.com/v2", kind: "Widget", spec: z.object({}) });
  const versions = [widgets, controller({ name: "next", for: next, reconcile() {} })];
  await assert.rejects(described({ controllers: [pods, pods] }), /two controllers are called "pod": give/);
  await assert.rejects(described({ controllers: versions }), /define the CRD widgets.example.com: put/);
  await assert.rejects(described({ controllers: [pods], crds: [Pod] }), /Pod .* no schema: define/);
});
