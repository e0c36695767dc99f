import assert from "node:assert/strict";
import { test } from "node:test";
import { controller, conversion, defineModule, type Kind, kind, type Unstructured } from "@trimtab/sdk";
import { convert, descriptor, object } from "@trimtab/sdk/testing";
import { Widget } from "./fixtures.js";
import { Server, ServerV1, versions } from "./servers.js";

const TEXT = "größe 日本語 🚀";
const metadata = { name: "a", labels: { b: "c" }, annotations: { note: TEXT } };
const V3 = kind<{ spec: { name: string } }>({ apiVersion: "example.com/v3", kind: "Server" });
const three = versions.spoke(V3, {
  toHub: ({ spec }) => ({ spec: { host: spec.name } }),
  fromHub: async ({ spec }) => ({ spec: { name: spec.host } }),
});
const crdOfV3 = {
  metadata: { name: "servers.example.com" },
  spec: { group: "example.com", names: { kind: "Server" }, versions: [{ name: "v3", storage: true }] },
};

type Crd = { spec: { versions: Unstructured[] } };

async function crdsOf(parts: Omit<Parameters<typeof defineModule>[0], "name">): Promise<Crd[]> {
  return (await descriptor(defineModule({ name: "m", ...parts }))).crds as Crd[];
}

test("a round trip loses nothing", async () => {
  const old = object(ServerV1, { metadata, spec: { address: `${TEXT}:8`, quota: 2n ** 63n - 1n } });

  const server = await convert(versions, old, Server);

  assert.deepEqual(server, object(Server, { metadata, spec: { host: TEXT, port: 8, quota: 9223372036854775807n } }));
  assert.deepEqual(await convert(versions, server, ServerV1), old);
});

test("one spoke reaches another through the hub", async () => {
  const v1 = object(ServerV1, { metadata, spec: { address: "h" } });
  const v3 = object(V3, { metadata, spec: { name: "h" } });
  assert.deepEqual(await convert(three, v1, V3), v3);
  assert.deepEqual(await convert(three, v3, ServerV1), v1);
});

test("a function may set the metadata, and must return an object", async () => {
  const own = { annotations: { kept: "1" } };
  const odd = conversion(Server).spoke(V3, {
    toHub: () => ({ metadata: own, spec: { host: "h" } }),
    fromHub: () => undefined as never,
  });
  const server = await convert(odd, object(V3, { metadata }), Server);
  assert.deepEqual(server.metadata, own);
  await assert.rejects(convert(odd, server, V3), /must return an object/);
});

test("no function runs for the same version, or for an object with no spec", async () => {
  assert.deepEqual(await convert(three, object(V3, { metadata }), V3), object(V3, { metadata }));
  assert.deepEqual(await convert(versions, object(ServerV1, { metadata }), Server), object(Server, { metadata }));
});

test("what cannot be converted says why", async () => {
  await assert.rejects(convert(versions, object(ServerV1, { metadata, spec: {} }), Server), /spec\.address/);
  await assert.rejects(convert(versions, object(V3, { metadata }), Server), /no version example.com\/v3/);
  await assert.rejects(convert(versions, object(Server, { metadata }), V3), /no version example.com\/v3/);
  await assert.rejects(convert(versions, object(Widget, { metadata }), Server), /does not convert the Widget/);
});

test("the versions become one CRD, whichever is reconciled", async () => {
  const [expected] = (await crdsOf({ crds: [Server] })) as [Crd];
  const [spoke] = (await crdsOf({ crds: [ServerV1] })) as [Crd];
  expected.spec.versions.push({ ...spoke.spec.versions[0], storage: false });
  const controllers = [controller({ for: ServerV1, reconcile() {} })];

  const described = await descriptor(defineModule({ name: "m", controllers, conversions: [versions] }));

  assert.deepEqual(described.crds, [expected]);
  assert.deepEqual(described.converters, [{ group: "example.com", kind: "Server" }]);
});

test("a given CRD gains the versions that it lacks", async () => {
  const crds = await crdsOf({ conversions: [three], crds: [crdOfV3, Widget] });
  const storage = crds.map(({ spec }) => spec.versions.map(({ name, storage }) => `${name} ${storage}`));
  assert.deepEqual(storage, [["v1 true"], ["v2 true", "v1 false", "v3 false"]]);
});

test("the CRD and the spokes must agree", async () => {
  const plus = (spoke: Kind) => versions.spoke(spoke, { toHub: assert.fail as never, fromHub: assert.fail as never });
  await assert.rejects(crdsOf({ conversions: [three] }), /has no CRD for v3/);
  await assert.rejects(crdsOf({ conversions: [versions], crds: [crdOfV3] }), /no spoke for the CRD's version v3/);
  await assert.rejects(crdsOf({ conversions: [versions, versions] }), /has two conversions/);
  await assert.rejects(crdsOf({ conversions: [plus(ServerV1)] }), /has the version v1 twice/);
  await assert.rejects(crdsOf({ conversions: [plus(Widget)] }), /a spoke of another kind, Widget/);
});
