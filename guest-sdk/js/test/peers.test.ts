import assert from "node:assert/strict";
import { test } from "node:test";
import { controller } from "../src/index.js";
import { Pod } from "../src/kinds.js";
import { reconcile } from "../src/testing/index.js";

const text = (bytes: Uint8Array) => new TextDecoder().decode(bytes);

test("exec, logs, subresources and connections are answered and recorded", async () => {
  const seen: unknown[] = [];
  const visitor = controller({
    for: Pod,
    reconcile(cx) {
      const { exitCode, stdout } = cx.exec("db", ["cat"], { stdin: "in", container: "main" });
      seen.push(exitCode, text(stdout), cx.logs("db", { tailLines: 3 }), cx.getSubresource(Pod, "db", "resize"));
      const connection = cx.connect("db.shop.svc", 1);
      connection.send("ping");
      seen.push(text(connection.receive()), connection.receive().length);
      assert.throws(() => cx.connect("db.shop.svc", 70000), RangeError);
    },
  });

  const run = await reconcile(
    visitor,
    { metadata: { name: "a" } },
    {
      exec: (_pod, _command, stdout) => ({ exitCode: 3, stdout }),
      logs: { db: "started" },
      subresources: { "db/resize": { size: 1 } },
      servers: { "db.shop.svc:1": (sent) => `>${text(sent)}` },
    },
  );

  assert.deepEqual(seen, [3, "in", "started", { size: 1 }, ">>ping", 0]);
  assert.deepEqual(run.calls[1], { op: "logs", pod: "db", options: { tailLines: 3 } });
});
