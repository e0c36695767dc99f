// Puts a project, its npm dependencies and the SDK into one script.

import { SourceMap } from "node:module";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const SDK = dirname(dirname(fileURLToPath(import.meta.url)));

/**
 * `places` holds the `file:line` in the sources of each line of `code`.
 * @param {string} main
 * @param {string | undefined} version
 * @returns {Promise<{ code: string, places: string[] }>}
 */
export async function bundle(main, version) {
  const contents = `
    import { exportsOf } from "./src/component/index.ts";
    import module from ${JSON.stringify(resolve(main))};
    export const { descriptor, reconciler, validator, mutator, converter } =
      exportsOf(module, ${JSON.stringify(version)});`;
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: SDK, sourcefile: "entry" },
    outfile: "bundle.js",
    write: false,
    bundle: true,
    format: "esm",
    target: "es2024",
    // See src/web/loop.ts.
    supported: { "async-await": false, "async-generator": false, "for-await": false, "top-level-await": false },
    // Packages then pick their code for web APIs, and not for Node.js.
    platform: "browser",
    conditions: ["worker", "module", "trimtab-source"],
    define: { "process.env.NODE_ENV": '"production"', global: "globalThis" },
    external: ["trimtab:*", "wasi:*"],
    sourcemap: "external",
    sourcesContent: false,
    legalComments: "eof",
  }).catch(explain);
  const [map = "", script = ""] = [".map", ".js"].map(
    (end) => outputFiles.find(({ path }) => path.endsWith(end))?.text,
  );
  const places = placesOf(script, new SourceMap(JSON.parse(map)));
  return { code: `${script}\nvar trimtabSourceLines = ${JSON.stringify(places.join("\n"))};\n`, places };
}

/**
 * Decoding a source map in a failing run would cost more CPU than a run has, so it gets this table.
 * @param {string} script
 * @param {SourceMap} map
 * @returns {string[]}
 */
function placesOf(script, map) {
  return script.split("\n").map((text, line) => {
    const entry = map.findEntry(line, text.length - text.trimStart().length);
    if (!("originalSource" in entry) || !entry.originalSource || entry.generatedLine !== line) return "";
    const file = resolve(entry.originalSource);
    const [, dependency] = /.*node_modules[\\/](.*)/.exec(file) ?? [];
    // The SDK's own frames are the same in every trace.
    if (file.startsWith(resolve(SDK, "src")) || dependency?.startsWith("core-js")) return "";
    return `${dependency ?? entry.originalSource}:${entry.originalLine + 1}`;
  });
}

/**
 * esbuild has printed its errors by now.
 * @param {Error & Partial<import("esbuild").BuildFailure>} failure
 * @returns {never}
 */
function explain(failure) {
  if (!failure.errors) throw failure;
  const notes = failure.errors.flatMap((error) => error.notes);
  if (notes.some(({ text }) => text.includes("built into node"))) {
    throw new Error("a module has web APIs, and none of Node.js's: use a package that works in browsers or workers");
  }
  throw new Error("the sources do not bundle");
}
