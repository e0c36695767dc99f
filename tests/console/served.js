// The cases under `trimtab serve`: sign-in, 600 objects, and a restart. It shares the control plane of `trimtab dev`.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createHash, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { after, before, describe, it } from "node:test";
import { connect } from "node:tls";
import { hasFocus, inTab, isAt, launch, sees, shoot } from "./browser.js";
import { binary, env, modulePath, PROBE } from "./host.js";

const HANDLER = "/#/handler?name=team/probe";
const FAIL = JSON.stringify([{ op: "fail", reason: "Broken", message: "it is broken", retry: "on-change" }]);
const WAIT = JSON.stringify([
  { op: "get", apiVersion: "v1", kind: "Secret", name: "awaited" },
  { op: "patch", apiVersion: "v1", kind: "ConfigMap", name: "map-300", body: { data: { by: "waiting" } } },
]);

class Served {
  address = "127.0.0.1:0";

  /** On the port that it had before, if any. */
  async start(dev) {
    const args = [
      ["serve", "--kubeconfig", join(dev.dir, "kubeconfig"), "--module-dir", dirname(modulePath("probe"))],
      ["--console-bind-address", this.address, "--log-format", "json"],
      ["--metrics-bind-address", "0", "--health-probe-bind-address", "0"],
    ];
    this.process = spawn(binary, args.flat(), { env, stdio: ["ignore", "ignore", "pipe"] });
    const lines = createInterface(this.process.stderr);
    await new Promise((started, failed) => {
      lines.on("line", (line) => {
        if (line.includes("serving the console")) this.address = JSON.parse(line).address;
        if (line.includes("handler started")) started();
      });
      this.process.on("close", () => failed(new Error("trimtab serve ended")));
    });
  }

  async stop() {
    if (this.process?.kill("SIGKILL")) await once(this.process, "close");
  }

  /** The flag by which Chromium accepts its present certificate and no other, as after a user's click. */
  async acceptance() {
    const socket = connect({ host: "127.0.0.1", port: this.address.split(":")[1], rejectUnauthorized: false });
    await once(socket, "secureConnect");
    const key = new X509Certificate(socket.getPeerCertificate().raw).publicKey.export({ type: "spki", format: "der" });
    socket.destroy();
    return `--ignore-certificate-errors-spki-list=${createHash("sha256").update(key).digest("base64")}`;
  }
}

function install(dev) {
  const apply = (text) => dev.kubectl(["apply", "--server-side", "-f", "-"], text);
  const config = join(dev.dir, "served.json");
  writeFileSync(config, JSON.stringify(PROBE));
  apply(dev.trimtab(["install"]));
  dev.kubectl(["wait", "--for=condition=Established", "crd/handlers.trimtab.dev"]);
  dev.kubectl(["create", "namespace", "team"]);
  apply(dev.trimtab(["manifests", modulePath("probe"), "-n", "team", "--config", config]));
  dev.kubectl(["patch", "-n", "team", "handler/probe", "--type=merge", "-p", '{"spec":{"record":{"runs":"All"}}}']);
  const items = Array.from({ length: 600 }, (_, at) => {
    const annotations = { "probe/reconcile": at === 0 ? FAIL : at === 1 ? WAIT : "[]" };
    const metadata = { name: `map-${String(at).padStart(3, "0")}`, labels: { probe: "yes" }, annotations };
    return { apiVersion: "v1", kind: "ConfigMap", metadata };
  });
  dev.kubectl(["create", "-n", "team", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  for (const name of ["admin", "nobody"]) dev.kubectl(["create", "serviceaccount", "-n", "team", name]);
  dev.kubectl([
    "create",
    "rolebinding",
    "admin",
    "-n",
    "team",
    "--clusterrole=cluster-admin",
    "--serviceaccount=team:admin",
  ]);
}

export function servedCases(dev) {
  describe("under serve", () => {
    const host = new Served();
    before(() => {
      install(dev);
      return host.start(dev);
    });
    after(() => host.stop());

    const test = (name, { account = "admin", refusals, anyCertificate }, use) =>
      it(name, async () => {
        const browser = await launch(anyCertificate ? "--ignore-certificate-errors" : await host.acceptance());
        const signedIn = async (page) => {
          await page.goto("/");
          await isAt(page, "Sign in");
          await page.getByLabel("Token").fill(String(dev.kubectl(["create", "token", "-n", "team", account])));
          await page.keyboard.press("Enter");
          await sees(page, `Signed in as system:serviceaccount:team:${account}`);
          await use(page);
        };
        const options = { refusals: [401, ...(refusals ?? [])] };
        await inTab(browser, `https://${host.address}`, options, signedIn).finally(() => browser.close());
      });
    const restart = () => host.stop().then(() => host.start(dev));

    test("names the rule that its user lacks", { account: "nobody" }, async (page) => {
      await sees(page, "You may not see the handlers in team");
      assert.match(await page.locator(".empty code").innerText(), /trimtab\.dev.*handlers.*get/);
      await shoot(page, "no-rights");
    });

    test("searches all 600 objects, says that the list is cut, and drops one that is gone", {}, async (page) => {
      await page.goto(HANDLER);
      await sees(page, "The first 500 of 600");
      await sees(page, "Broken: it is broken");
      assert.equal(await page.locator("tbody th a").first().innerText(), "team/map-000");
      await shoot(page, "600-objects");

      await page.getByRole("searchbox").pressSequentially("map-002");
      await page.waitForFunction(() => document.querySelectorAll("tbody th a").length === 1);
      await sees(page, "team/map-002");
      dev.kubectl(["delete", "-n", "team", "configmap/map-002"]);
      await sees(page, "None of the 599 has that in its name");
    });

    test("returns to the row that it was left by", {}, async (page) => {
      await page.goto(HANDLER);
      const rows = page.locator("tbody th a");
      await page.getByRole("searchbox").fill("map-4");
      await page.waitForFunction(() => document.querySelector("tbody th a")?.textContent.includes("map-4"));
      const name = await rows.nth(70).innerText();
      await page.getByRole("link", { name }).click();
      await isAt(page, `ConfigMap ${name}`);
      await page.goBack();
      await page.getByRole("link", { name }).waitFor();
      assert.ok(await hasFocus(page.getByRole("link", { name })));
    });

    test("fits a small laptop and a phone", {}, async (page) => {
      for (const width of [1024, 390]) {
        await page.setViewportSize({ width, height: 800 });
        for (const [name, address, part, least] of [
          ["list", "/#/", "small.reason", width / 5],
          ["object", "/#/object?kind=cm&name=map-001&namespace=team", ".graph :is(svg, ul):visible", width / 3],
        ]) {
          await page.goto(address);
          const box = await page.locator(part).boundingBox();
          assert.ok(box.width >= least && box.x + box.width <= width, `${name} at ${width}: ${JSON.stringify(box)}`);
          await shoot(page, `${name}-${width}`);
        }
      }
    });

    test("shows trouble with its reason while it lasts", {}, async (page) => {
      await sees(page, "1 object failing with Broken");
      assert.deepEqual(await page.locator("tbody .badge").allTextContents(), ["Failing"]);
      dev.kubectl(["annotate", "-n", "team", "configmap/map-000", "probe/reconcile-"]);
      await page.locator("tbody .badge", { hasText: "Running" }).waitFor();
      assert.equal(await page.locator("tbody .bad").count(), 0);
    });

    test("is not live while the host hangs", {}, async (page) => {
      host.process.kill("SIGSTOP");
      await page
        .locator(".live.warn", { hasText: "As of" })
        .waitFor()
        .finally(() => host.process.kill("SIGCONT"));
      await sees(page, "Live");
    });

    test("says what to do about a new certificate", { refusals: ["net::ERR_"] }, async (page) => {
      await restart();
      await page.waitForEvent("requestfailed", (request) => request.failure().errorText.includes("ERR_CERT"));
      await sees(page, "a certificate that this browser has not accepted");
      await page.getByRole("button", { name: "Reload" }).waitFor();
      await shoot(page, "new-certificate");
    });

    test("saves no other run's recording after a restart", { refusals: [404], anyCertificate: true }, async (page) => {
      await page.goto("/#/object?kind=cm&name=map-599&namespace=team");
      const download = page.getByRole("button", { name: "Download run" }).first();
      await download.waitFor();
      await page.getByRole("button", { name: "Pause" }).click();
      await restart();
      const check = await page.context().newPage();
      await check.goto("/");
      await check.getByLabel("Token").fill(String(dev.kubectl(["create", "token", "-n", "team", "admin"])));
      await check.keyboard.press("Enter");
      await check.locator("tbody td.number", { hasText: /^(599|6\d\d)$/ }).waitFor();
      await download.click();
      await sees(page, "Not saved");
    });
  });
}
