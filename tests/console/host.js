// A real `trimtab dev`, with its own control plane.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const repository = fileURLToPath(new URL("../..", import.meta.url));
export const binary = resolve(repository, process.env.TRIMTAB_BIN ?? "target/debug/trimtab");
export const env = { ...process.env, TRIMTAB_CACHE_DIR: join(repository, "target/test-cache") };
for (const name of ["KUBERNETES_SERVICE_HOST", "HTTPS_PROXY", "https_proxy"]) delete env[name];

export const PROBE = {
  quiet: true,
  descriptor: {
    name: "probe",
    controllers: [{ name: "main", for: { apiVersion: "v1", kind: "ConfigMap", labels: "probe=yes" } }],
    rules: [{ apiGroups: [""], resources: ["configmaps", "secrets"], verbs: ["*"] }],
  },
};

/** @param {string} name */
export function modulePath(name) {
  return join(repository, `target/modules/${name}.wasm`);
}

export class Host {
  dir = mkdtempSync(join(tmpdir(), "trimtab-console-"));
  url = "";
  #process;

  async start() {
    const config = join(this.dir, "config.json");
    writeFileSync(config, JSON.stringify(PROBE));
    const args = [
      ["dev", ...["myapp", "database", "probe"].map(modulePath)],
      ["--dir", this.dir, "--config", config, "--record", "all", "--console-bind-address", "127.0.0.1:0"],
      ["--metrics-bind-address", "0", "--health-probe-bind-address", "0"],
    ];
    this.#process = spawn(binary, args.flat(), { env, stdio: ["ignore", "pipe", "pipe"] });
    this.url = await new Promise((found, failed) => {
      let output = "";
      for (const stream of [this.#process.stdout, this.#process.stderr]) {
        stream.on("data", (chunk) => {
          output += chunk;
          const url = /The console is at (\S+)\n/.exec(output)?.[1];
          if (url) found(url);
        });
      }
      this.#process.on("error", failed).on("close", () => failed(new Error(`trimtab dev ended:\n${output}`)));
    });
  }

  async stop() {
    if (this.#process?.kill()) await once(this.#process, "close");
    rmSync(this.dir, { recursive: true, force: true });
  }

  /** @param {string[]} args @param {string} [input] */
  kubectl(args, input) {
    const place = ["--kubeconfig", join(this.dir, "kubeconfig"), "--cache-dir", join(this.dir, "kubectl-cache")];
    return execFileSync(join(this.dir, "bin/kubectl"), [...place, ...args], { cwd: repository, env, input });
  }

  /** Makes a ConfigMap that the probe runs this script for. @param {string} name @param {object[]} script */
  probe(name, script) {
    const metadata = { name, labels: { probe: "yes" }, annotations: { "probe/reconcile": JSON.stringify(script) } };
    this.kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata }));
  }

  /** Throws unless it succeeds. @param {string[]} args */
  trimtab(args) {
    return execFileSync(binary, args, { env, encoding: "utf8", stdio: "pipe" });
  }
}
