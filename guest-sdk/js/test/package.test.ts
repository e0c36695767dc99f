import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { fileURLToPath } from "node:url";

const sdk = fileURLToPath(new URL("..", import.meta.url));
const project = mkdtempSync(join(tmpdir(), "trimtab a "));
const MODULE = `
  import { controller, defineModule } from "@trimtab/sdk";
  import { Pod } from "@trimtab/sdk/kinds";
  export const pods = controller({ for: Pod, reconcile: (cx, pod) => cx.event("normal", pod.metadata.name, "") });
  export default defineModule({ name: "pods", controllers: [pods] });`;

function run(cwd: string, program: string, ...args: string[]) {
  const { status, stdout, stderr } = spawnSync(program, args, { cwd, encoding: "utf8" });
  return { status, output: stdout + stderr };
}

function succeed(...command: Parameters<typeof run>): string {
  const { status, output } = run(...command);
  assert.equal(status, 0, output);
  return output;
}

function build(source: string) {
  writeFileSync(join(project, "index.mjs"), source);
  return run(project, join(project, "node_modules/.bin/trimtab-build"));
}

before(() => {
  succeed(sdk, "npm", "pack", "--pack-destination", project);
  const [tarball] = readdirSync(project);
  writeFileSync(join(project, "package.json"), '\uFEFF{ "main": "index.mjs" }\r\n');
  succeed(project, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline", `./${tarball}`);
});
after(() => rmSync(project, { recursive: true }));

test("the installed package runs under plain Node.js, has types, and builds a component", () => {
  const { status, output } = build(MODULE);
  assert.equal(status, 0, output);
  assert.equal(readFileSync(join(project, "target/module.wasm")).toString("hex", 0, 8), "0061736d0d000100");

  const script = `
    import { reconcile } from "@trimtab/sdk/testing";
    import { pods } from "./index.mjs";
    console.log((await reconcile(pods, { metadata: { name: "Seen" } })).events[0]);`;
  assert.equal(succeed(project, process.execPath, "--input-type=module", "--eval", script), "Seen\n");
  const strictly = ["--noEmit", "--strict", "--checkJs", "--skipLibCheck", "--module", "nodenext"];
  succeed(project, join(sdk, "node_modules/.bin/tsc"), ...strictly, "index.mjs");
});

test("a build that fails says where and why", () => {
  for (const [source, expected] of [
    [`import "node:fs";${MODULE}`, /index\.mjs:1:7.*none of Node\.js's/s],
    [`\n\nnull.early;${MODULE}`, /top-level code runs at build time.*index\.mjs:3/s],
    [`crypto.randomUUID();${MODULE}`, /the same in every run/],
    ["export default {};", /write `export default defineModule/],
  ] as const) {
    const { status, output } = build(source);
    assert.equal(status, 1, output);
    assert.match(output, expected);
  }
});
