#!/usr/bin/env node
// Builds the project in the current folder to target/module.wasm. `trimtab build` runs this.

import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { componentize } from "componentize-qjs";
import { bundle } from "./bundle.js";

const WIT = fileURLToPath(new URL("../wit", import.meta.url));
/** `npm pack` leaves out the link to the contract that is in wit/, so a package has this copy. */
const PACKED_CONTRACT = join(WIT, "../dist/controller.wit");

async function build() {
  const manifest = JSON.parse((await readFile("package.json", "utf8")).replace(/^\uFEFF/, ""));
  const { code, places } = await bundle(manifest.main ?? "src/index.ts", manifest.version);
  await mkdir("target", { recursive: true });
  const work = await mkdtemp(resolve("target", "build-"));
  try {
    const [witPath, built] = [join(work, "wit"), join(work, "module.wasm")];
    await cp(WIT, witPath, { recursive: true, dereference: true });
    const contract = join(witPath, "deps/controller.wit");
    if (!existsSync(contract)) await cp(PACKED_CONTRACT, contract);
    await writeFile(built, await snapshot(code, witPath, places));
    // A running host may be watching the module, so it is replaced in one step.
    await rename(built, "target/module.wasm");
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}

/**
 * Runs the bundle's top-level code, and returns the engine in that state as a component.
 * @param {string} jsSource
 * @param {string} witPath
 * @param {string[]} places
 * @returns {Promise<Uint8Array>}
 */
async function snapshot(jsSource, witPath, places) {
  try {
    // A search for cycles would touch, and so copy, every page of the snapshot. Other garbage is still freed.
    return (await componentize({ jsSource, witPath, sync: true, disableGc: true })).component;
  } catch (error) {
    const message = error instanceof Error ? error.message : String(error);
    const traced = message.replace(/[^\s(]*user\.js:(\d+):\d+/g, (_, line) => places[line - 1] || "the SDK");
    throw new Error(`the module's top-level code runs at build time, and failed:\n${traced}`);
  }
}

await build().catch((error) => {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
});
