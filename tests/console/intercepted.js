// The cases that `trimtab dev` cannot bring about. It serves the page, and the test answers for its API.

import assert from "node:assert/strict";
import { hasFocus, isAt, sees } from "./browser.js";

const names = (page) => page.locator("tbody th a").allTextContents();
const button = (page, name) => page.getByRole("button", { name });
const listing = (handlers, more) => ({ handlers, namespace: null, unreachable: [], ...more });

/** @param {number} number @param {object} [more] */
function handler(number, more) {
  const usage = [
    { name: "memory", unit: "bytes", used: (1 + (number % 50)) << 20, limit: 128 << 20 },
    { name: "cpuTime", unit: "seconds", used: (number % 90) / 100, limit: 2 },
    { name: "watches", unit: "count", used: number % 200, limit: 1024 },
  ];
  const counts = { queued: number, running: number % 3, runs: number * 7, failures: 0 };
  const state = { state: "Running", reason: null, message: null, failing: { objects: 0, reason: null }, lacks: [] };
  return {
    name: `team-${number % 40}/app-${number}`,
    module: "myapp",
    version: "1",
    ...state,
    ...counts,
    usage,
    ...more,
  };
}

export function interceptedCases(test) {
  const guarded = (url, { authorization }) => {
    const namespace = url.searchParams.get("namespace");
    if (authorization !== "Bearer right") return [401, "the token is not valid"];
    if (!namespace) return [403, "jo may not get Handlers in all namespaces. Name one"];
    return listing([handler(1)], { namespace, unreachable: ["10.0.0.2:8082: no answer came"] });
  };
  test("asks for a token and a namespace", { api: guarded, refusals: [401, 403] }, async (page) => {
    const stored = () => page.evaluate(() => [Object.values(sessionStorage), localStorage.length, document.cookie]);
    await page.goto("/");
    await isAt(page, "Sign in");
    await page.keyboard.type("wrong\n");
    await sees(page, "The token is not valid");
    await page.keyboard.type("right\n");
    await sees(page, "jo may not get Handlers");
    await page.keyboard.type("team-1\n");
    await sees(page, "10.0.0.2:8082: no answer came");

    await page.reload();
    await sees(page, "team-1/app-1");
    assert.equal(new URL(page.url()).hash, "#/?namespace=team-1");
    assert.deepEqual(await stored(), [["right"], 0, ""]);

    await button(page, "Sign out").click();
    await isAt(page, "Sign in");
    assert.deepEqual(await stored(), [[], 0, ""]);
    assert.deepEqual(await names(page), []);
  });

  const thousand = Array.from({ length: 1000 }, (_, number) => handler(number));
  thousand[777] = handler(777, { state: "Blocked", reason: "Forbidden", message: "it lacks a rule", usage: [] });
  thousand[555].usage[2].used = 1000;
  test("sorts, filters and pages 1,000 handlers", { api: () => listing(thousand) }, async (page) => {
    await page.goto("/");
    await sees(page, "1–100 of 1,000");
    assert.deepEqual((await names(page)).slice(0, 3), ["team-17/app-777", "team-35/app-555", "team-0/app-0"]);
    await button(page, "Queued").click();
    assert.equal((await names(page))[0], "team-39/app-999");
    await button(page, "Queued").click();
    await button(page, "Next").click();
    await page.reload();
    await sees(page, "101–200 of 1,000");
    assert.equal((await names(page))[0], "team-20/app-100");

    await page.getByRole("searchbox").fill("APP-77 team-17");
    assert.deepEqual(await names(page), ["team-17/app-777"]);
    await page.getByRole("searchbox").fill("nothing of the kind");
    await button(page, "Show all").click();
    await button(page, "Blocked 1").click();
    assert.deepEqual(await names(page), ["team-17/app-777"]);
  });

  let answer;
  const changing = { api: () => answer, refusals: [502] };
  test("keeps focus and selection while a refresh moves the rows", changing, async (page) => {
    answer = listing([1, 2, 3, 4].map((number) => handler(number)));
    await page.goto("/#/?sort=queued");
    const [focused, selected] = [1, 2].map((number) => page.getByRole("link", { name: `app-${number}` }));
    await focused.focus();
    await selected.evaluate((element) => getSelection().selectAllChildren(element));
    answer = listing([1, 2, 3, 5].map((number) => handler(number, { queued: 10 - number })));
    await sees(page, "app-5");
    assert.deepEqual(await names(page), ["team-1/app-1", "team-2/app-2", "team-3/app-3", "team-5/app-5"]);
    assert.ok(await hasFocus(focused));
    assert.equal(await page.evaluate(() => String(getSelection())), "team-2/app-2");
  });

  test("shows that it is loading, has nothing, or is out of date", changing, async (page) => {
    let release;
    answer = new Promise((resolve) => {
      release = resolve;
    });
    await page.goto("/");
    await sees(page, "Loading…");
    release(listing([]));
    await sees(page, "No handlers");
    answer = [502, "no replica answers"];
    await sees(page, "This may be out of date");
    await sees(page, "No handlers");
    answer = listing([handler(1)]);
    await sees(page, "app-1");
    assert.equal(await page.getByRole("alert").count(), 0);
  });

  test("asks nothing while it is hidden or paused", { api: () => listing([handler(1)]) }, async (page) => {
    await page.clock.install();
    await page.goto("/");
    await sees(page, "app-1");
    await page.evaluate(() => {
      const real = window.fetch;
      window.fetch = (...args) => ++window.asked && real(...args);
    });
    // A headless tab is always visible.
    const setHidden = (value) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, value);
    const press = (name) => () => button(page, name).click();
    for (const [stop, resume] of [
      [() => setHidden(true), () => setHidden(false)],
      [press("Pause"), press("Resume")],
    ]) {
      await stop();
      await page.evaluate("window.asked = 0");
      await page.clock.fastForward("10:00");
      assert.equal(await page.evaluate("window.asked"), 0);
      await resume();
      assert.ok((await page.evaluate("window.asked")) > 0);
    }
  });

  const secret = (name) => ({ apiVersion: "v1", kind: "Secret", namespace: "default", name });
  const waitingOn = Array.from({ length: 30 }, (_, at) => ({ object: secret(`s${at}`), text: `Secret s${at}` }));
  const primary = { ...secret("hub"), kind: "ConfigMap" };
  const crowded = { handler: "a/b", controller: "c", role: "primary", idle: null, object: primary, primary, waitingOn };
  const recorded = { ...crowded, recordings: [{ run: 7, bytes: 100 }] };
  const withheld = (url) =>
    url.pathname.endsWith("/why") ? { findings: [recorded], unreachable: [] } : [403, "jo may not see that"];
  test("says why a recording is not saved", { api: withheld, refusals: [403] }, async (page) => {
    await page.goto("/#/object?kind=cm&name=hub");
    await button(page, "Download run 7").click();
    await sees(page, "Not saved: jo may not see that");
    // Pausing draws the page again.
    await button(page, "Pause").click();
    assert.equal(await page.locator("output").innerText(), "Not saved: jo may not see that");
  });

  const ungranted = listing([handler(1), handler(2, { lacks: ["get on secrets"] })]);
  test("marks a handler that is not granted what it asks for", { api: () => ungranted }, async (page) => {
    await page.goto("/");
    await sees(page, "Not granted");
    assert.deepEqual(await names(page), ["team-2/app-2", "team-1/app-1"]);
  });

  const starting = listing([], { unreachable: ["this host is starting"] });
  test("does not say that a starting host has no handlers", { api: () => starting }, async (page) => {
    await page.goto("/");
    await sees(page, "None found so far");
  });

  test("folds a crowded graph", { api: () => ({ findings: [crowded], unreachable: [] }) }, async (page) => {
    await page.goto("/#/object?kind=cm&name=hub");
    const reads = page.getByRole("link", { name: "reads Secret" });
    await button(page, "Show all 30").waitFor();
    assert.equal(await reads.count(), 8);
    await button(page, "Show all 30").click();
    assert.equal(await reads.count(), 30);
  });
}
