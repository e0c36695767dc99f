import assert from "node:assert/strict";
import { test } from "node:test";
import { Deployment, Service } from "@trimtab/sdk/kinds";
import { object, reconcile } from "@trimtab/sdk/testing";
import { myApps } from "./index.js";
import { Database } from "./kinds.js";

function app(message: string, database?: string) {
  return { metadata: { name: "web", namespace: "shop", generation: 7 }, spec: { message, replicas: 2, database } };
}

function orders(status: "True" | "False") {
  return object(Database, { metadata: { name: "orders" }, status: { conditions: [{ type: "Ready", status }] } });
}

test("nothing is created until the database is ready", async () => {
  for (const objects of [[], [orders("False")]]) {
    const run = await reconcile(myApps, app("hello", "orders"), { objects });

    assert.deepEqual(run.writes, []);
    assert.equal(run.condition("Ready")?.reason, "WaitingForDatabase");
    assert.equal(run.requeueAfter, undefined);
  }
});

test("a ready database lets the app come up", async () => {
  const run = await reconcile(myApps, app("hello", "orders"), { objects: [orders("True")] });

  const [deployment] = run.applied(Deployment);
  assert.equal(deployment?.spec?.replicas, 2);
  assert.deepEqual(run.applied(Service)[0]?.spec?.selector, deployment.spec.template.metadata?.labels);
});

test("the message is served as it was written", async () => {
  const run = await reconcile(myApps, app("only $(PRICE)"));

  assert.equal(run.applied(Deployment)[0]?.spec?.template.spec?.containers[0]?.args?.[1], "-text=only $$(PRICE)");
});

test("the app is ready once every pod is new and ready", async () => {
  for (const [observedGeneration, updatedReplicas, readyReplicas, reason] of [
    [3, 2, 2, "Available"],
    [3, 2, 1, "Progressing"],
    [3, 1, 2, "Progressing"],
    [2, 2, 2, "Progressing"],
  ] as const) {
    const deployment = object(Deployment, {
      metadata: { name: "web", generation: 3 },
      status: { observedGeneration, replicas: 2, updatedReplicas, readyReplicas },
    });

    const run = await reconcile(myApps, app("hello"), { objects: [deployment] });

    assert.equal(run.condition("Ready")?.reason, reason);
    assert.equal(run.status?.readyReplicas, readyReplicas);
    assert.equal(run.status?.observedGeneration, 7);
  }
});
