import assert from "node:assert/strict";
import { test } from "node:test";
import { controller, type ListOptions, ready } from "@trimtab/sdk";
import { Pod } from "@trimtab/sdk/kinds";
import { finalize, object } from "@trimtab/sdk/testing";
import { metadata, Widget, within } from "./fixtures.js";

const world = {
  objects: [
    object(Pod, { metadata: { name: "b", namespace: "home", labels: { tier: "db" } }, spec: { nodeName: "n1" } }),
    object(Pod, { metadata: { name: "a", namespace: "home", labels: { tier: "web", old: "" } } }),
  ],
  children: [object(Pod, { metadata: { name: "c", namespace: "away" } })],
};

test("a list is selected and sorted as the host would", async () => {
  const cases: [ListOptions, string][] = [
    [{}, "ab"],
    [{ namespace: "*" }, "cab"],
    [{ children: true }, "c"],
    [{ labels: "tier in (web, db),!old" }, "b"],
    [{ labels: "old,tier==web" }, "a"],
    [{ labels: "tier notin (web)", namespace: "*" }, "cb"],
    [{ fields: "spec.nodeName!=n1" }, "a"],
    [{ fields: "spec.nodeName=" }, "a"],
  ];
  await within((cx) => {
    for (const [options, expected] of cases) {
      const names = cx.list(Pod, options).map((pod) => pod.metadata.name);
      assert.equal(names.join(""), expected, JSON.stringify(options));
    }
    assert.throws(() => cx.list(Pod, { labels: "tier web" }), /not a selector/);
  }, world);
});

test("writes are recorded, and change nothing", async () => {
  const run = await within((cx) => {
    cx.delete(Pod, "a");
    assert.ok(cx.get(Pod, "a"));
    assert.equal(cx.get(Pod, "c"), undefined);
    assert.throws(() => cx.patch(Pod, "c", {}), { reason: "NotFound" });
    cx.setCondition(ready("Fine", ""));
    cx.removeCondition("Ready");
    cx.requeueAfter(20);
    cx.requeueAfter(50);
    cx.event("normal", "Done", "");
  }, world);

  assert.deepEqual([run.deleted(Pod), run.writes.length, run.condition("Ready")], [["a"], 2, undefined]);
  assert.deepEqual([run.requeueAfter, run.events], [20, ["Done"]]);
});

test("a test can fail a call", async () => {
  const run = within((cx) => cx.delete(Pod, "a"), { fail: ({ op }) => (op === "delete" ? "Conflict" : undefined) });
  await assert.rejects(run, { name: "ReconcileError", reason: "Conflict" });
});

test("runs side by side each get their own fetch, and none by default", async () => {
  const url = "http://127.0.0.1:1/echo";
  const ask = (expected: string) => async () => {
    await new Promise(setImmediate);
    assert.equal(await (await fetch(url, { method: "POST", body: "hi" })).text(), expected);
  };
  const runs = ["one", "two"].map((reply) => within(ask(reply), { fetch: () => new Response(reply) }));

  const headers = { "content-type": "text/plain;charset=UTF-8" };
  for (const run of await Promise.all(runs)) {
    assert.deepEqual(run.calls, [{ op: "fetch", method: "POST", url, headers, body: "hi" }]);
  }
  await assert.rejects(within(ask("")), /no reply to POST/);
});

test("a finalizer's answer is the run's result", async () => {
  const waiting = controller({
    for: Widget,
    reconcile() {},
    finalizer: { name: "example.com/wait", finalize: (cx) => (cx.list(Pod).length > 0 ? "pending" : "done") },
  });
  assert.equal((await finalize(waiting, { metadata, spec: {} }, world)).result, "pending");
  assert.equal((await finalize(waiting, { metadata, spec: {} })).result, "done");
});
