// One host and one browser serve all the cases.

import { after, before, describe, it } from "node:test";
import { inTab, launch } from "./browser.js";
import { Host } from "./host.js";
import { interceptedCases } from "./intercepted.js";
import { liveCases, populate } from "./live.js";
import { servedCases } from "./served.js";

describe("the console", () => {
  const host = new Host();
  let browser;

  before(async () => {
    browser = await launch();
    await host.start();
    populate(host);
  });

  after(() => Promise.all([browser?.close(), host.stop()]));

  const test = (name, options, use) => it(name, () => inTab(browser, host.url, options, use));
  liveCases(test, host);
  interceptedCases(test);
  servedCases(host);
});
