// The cases in which the real host answers.

import assert from "node:assert/strict";
import { join } from "node:path";
import { hasFocus, isAt, legibility, sees, shoot, tabTo } from "./browser.js";
import { modulePath } from "./host.js";

const MARKUP = `<img src="/x" onerror="alert(1)"><b id="planted">bold</b>`;
const SHOP = "/#/object?kind=myapp&name=shop";

const link = (within, name) => within.getByRole("link", { name, exact: true });
const region = (page, name) => page.getByRole("region", { name, exact: true });

export function populate(host) {
  host.kubectl(["apply", "-f", "examples/myapp/sample.yaml", "-f", "examples/database/sample.yaml"]);
  host.probe("broken", [
    { op: "get", apiVersion: "v1", kind: "Secret", name: "missing" },
    { op: "get", apiVersion: "v1", kind: "Pod", name: "undeclared" },
    { op: "fail", reason: "Broken", message: MARKUP, retry: "on-change" },
  ]);
  host.kubectl(["wait", "--for=condition=Ready", "--timeout=120s", "myapp/shop"]);
}

export function liveCases(test, host) {
  test("lists handlers with problems first, and shows one in full", {}, async (page) => {
    await page.goto("/");
    await sees(page, "NotDeclared");
    const [first, ...others] = await page.locator("tbody th a").allTextContents();
    assert.deepEqual([first, ...others.sort()], ["probe", "database", "myapp"]);
    assert.deepEqual(await page.locator("tbody .badge").allTextContents(), ["Degraded", "Running", "Running"]);

    await link(page, "database").click();
    await link(region(page, "Objects"), "default/orders").waitFor();
    const memory = await page.getByRole("meter", { name: "Memory" }).getAttribute("aria-valuetext");
    assert.match(memory, /^[\d.]+ MiB of 128 MiB$/);
    assert.match(await region(page, "Controllers").innerText(), /Database\s+acme\.io/);
    assert.match(await region(page, "Webhooks").innerText(), /mutating.*validating.*conversion/s);

    await page.goBack();
    await link(page, "probe").click();
    assert.match(await region(page, "Problems").innerText(), /NotDeclared.*pods/s);
  });

  test("shows an object's runs, and a graph that leads to its relatives", {}, async (page) => {
    await page.goto(SHOP);
    await isAt(page, "MyApp default/shop");
    assert.match(await region(page, "Now").innerText(), /Next run.*Waits on.*Database default\/orders/s);
    const graph = page.getByRole("group", { name: "Graph" });
    await link(graph, "reads Database default/orders").waitFor();
    await link(graph, "owns Service default/shop").waitFor();

    await link(graph, "owns Deployment default/shop").click();
    await sees(page, "A child of MyApp default/shop");
    await sees(page, "Last written");

    host.kubectl(["delete", "service/shop"]);
    const run = page.locator("details", { hasText: "Service default/shop was deleted" }).first();
    await run.locator("summary").click();
    assert.match(await run.innerText(), /Woken by.*apply Service default\/shop: created.*Ending\s+succeeded/s);

    await link(graph, "reads Database default/orders").click();
    await link(graph, "wakes MyApp default/shop").waitFor();
    await page.reload();
    await isAt(page, "Database default/orders");
  });

  test("does not call a primary that waits a success", {}, async (page) => {
    const spec = { message: "hello", replicas: 1, database: "absent" };
    const app = { apiVersion: "myapp.mycompany.com/v1", kind: "MyApp", metadata: { name: "waiting" }, spec };
    host.kubectl(["create", "-f", "-"], JSON.stringify(app));
    await page.goto("/#/object?kind=myapp&name=waiting");
    await sees(region(page, "Now"), "Not ready");
    await sees(page, "False (WaitingForDatabase)");
    await shoot(page, "waiting");
    host.kubectl(["delete", "myapp/waiting"]);
  });

  test("downloads a recording that replays", {}, async (page) => {
    await page.goto("/#/object?kind=database&name=orders");
    const saving = page.waitForEvent("download");
    await page.getByRole("button", { name: "Download run" }).first().click();
    const download = await saving;
    assert.match(download.suggestedFilename(), /^default-orders-run-\d+\.json\.gz$/);
    const file = join(host.dir, download.suggestedFilename());
    await download.saveAs(file);
    host.trimtab(["replay", file, modulePath("database")]);
  });

  test("says why nothing runs, and what it cannot find", { refusals: [404] }, async (page) => {
    host.kubectl(["create", "configmap", "unlabelled"]);
    for (const [address, text] of [
      ["object?kind=cm&name=unlabelled", "does not match the controller's selector"],
      ["object?kind=myapp&name=nobody", "MyApp default/nobody does not exist"],
      ["object?kind=job&name=brown", "No handler that you may see reconciles that kind"],
      ["object?kind=teapot&name=brown", 'The cluster has no kind "teapot"'],
      ["handler?name=nobody", "This host has no handler nobody"],
      ["constructor", "The console has no such page"],
    ]) {
      await page.goto(`/#/${address}`);
      await sees(page, text);
    }
  });

  test("is usable by keyboard alone", {}, async (page) => {
    const { keyboard } = page;
    await page.goto("/");
    await link(page, "myapp").waitFor();
    await keyboard.press("/");
    await keyboard.type("running");
    await keyboard.press("ArrowDown");
    await keyboard.press("ArrowDown");
    await keyboard.press("Enter");
    await isAt(page, "myapp");
    await tabTo(page, link(page, "default/shop"));
    await keyboard.press("Enter");

    await tabTo(page, link(page, "owns Service default/shop"));
    await keyboard.press("Enter");
    await sees(page, "A child of");
    await keyboard.press("?");
    await keyboard.type("Database default/orders\n");
    await isAt(page, "Database default/orders");
    await tabTo(page, page.locator(".timeline summary").first());
    await keyboard.press("End");
    const oldest = page.locator(".timeline details").last();
    assert.ok(await hasFocus(oldest.locator("summary")));
    const wasOpen = await oldest.evaluate((details) => details.open);
    await keyboard.press("Enter");
    assert.equal(await oldest.evaluate((details) => details.open), !wasOpen);
  });

  test("keeps markup as text, from a guest or from the address", {}, async (page) => {
    for (const [address, title] of [
      ["handler?name=probe", "probe"],
      ["object?kind=configmap&name=broken", "ConfigMap default/broken"],
      [`object?kind=job&name=${encodeURIComponent(MARKUP)}`, `job ${MARKUP}`],
    ]) {
      await page.goto(`/#/${address}`);
      await isAt(page, title);
      await page.locator(".card").first().waitFor();
      await sees(page, MARKUP);
      assert.equal(await page.locator("img, #planted").count(), 0);
    }
  });

  test("is legible in light and in dark", {}, async (page) => {
    for (const [address, last] of [
      ["/#/", "Peak memory"],
      ["/#/handler?name=probe", "Runs kept"],
      [SHOP, "Woken by"],
      ["/#/object?kind=configmap&name=broken", "The last run failed"],
    ]) {
      await page.goto(address);
      await sees(page, last);
      for (const colorScheme of ["light", "dark"]) {
        await page.emulateMedia({ colorScheme });
        const { brightness, faint } = await legibility(page);
        assert.equal(brightness > 0.5 ? "light" : "dark", colorScheme);
        assert.deepEqual(faint, [], `${address} in ${colorScheme}`);
      }
    }
  });
}
