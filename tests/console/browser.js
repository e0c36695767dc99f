// Chromium, and tabs that fail their test on any error or any request to another origin.

import assert from "node:assert/strict";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { repository } from "./host.js";

/** @param {string[]} flags */
export function launch(...flags) {
  const executablePath = join(repository, "target/tools/bin/chromium");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", ...flags] });
}

/**
 * Runs `use` in a new tab. `api` answers in the host's place, with JSON or with `[status, text]`.
 * @param {import("playwright-core").Browser} browser @param {string} address as the host printed it
 * @param {{api?: (url: URL, headers: Record<string, string>) => unknown, refusals?: (number | string)[]}} options
 * @param {(page: import("playwright-core").Page) => Promise<void>} use
 */
export async function inTab(browser, address, { api, refusals = [] }, use) {
  const { origin } = new URL(address);
  const context = await browser.newContext({ baseURL: origin, viewport: { width: 1360, height: 900 } });
  context.setDefaultTimeout(60_000);
  const [page, faults] = [await context.newPage(), []];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => new URL(request.url()).origin === origin || faults.push(request.url()));
  // Chromium reports here what the Content Security Policy stops, and every status that is not a success.
  page.on("console", (message) => {
    const isExpected = refusals.some((it) =>
      message.text().includes(typeof it === "number" ? `a status of ${it}` : it),
    );
    if (["error", "warning"].includes(message.type()) && !isExpected) faults.push(message.text());
  });
  if (api) {
    await page.route("**/api/v1/**", async (route) => {
      const answer = await api(new URL(route.request().url()), route.request().headers());
      await route.fulfill(Array.isArray(answer) ? { status: answer[0], body: answer[1] } : { json: answer });
    });
  }
  try {
    if (!api && address.includes("#token")) {
      await page.goto(address);
      await page.waitForURL((url) => !url.hash.includes("token"));
      await page.goto("about:blank");
    }
    await use(page);
    assert.deepEqual(faults, []);
  } catch (error) {
    const text = await page.locator("body").innerText();
    console.error(`${page.url()} had the faults ${JSON.stringify(faults)}, and showed:\n${text.slice(0, 3000)}`);
    throw error;
  } finally {
    await context.close();
  }
}

/** Saves a picture of the page in target/screenshots, for a person to look at. */
export function shoot(page, name) {
  return page.screenshot({ path: join(repository, `target/screenshots/${name}.png`) });
}

/** Waits until the page has this text. */
export function sees(page, text) {
  return page.getByText(text).filter({ visible: true }).first().waitFor();
}

/** Waits until the page has this title. */
export function isAt(page, name) {
  return page.getByRole("heading", { level: 1, name, exact: true }).waitFor();
}

export function hasFocus(locator) {
  return locator.evaluate((element) => element === document.activeElement);
}

/** Presses Tab until it has the focus, which must then show. */
export async function tabTo(page, locator) {
  await locator.waitFor();
  for (let presses = 0; !(await hasFocus(locator)); presses++) {
    assert.ok(presses < 60, `Tab does not reach ${locator}`);
    await page.keyboard.press("Tab");
  }
  assert.notEqual(await locator.evaluate((element) => getComputedStyle(element).outlineStyle), "none");
}

/** The page's brightness from 0 to 1, and the texts that have less contrast than WCAG's level AA asks. */
export function legibility(page) {
  return page.evaluate(() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = (colour) => {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
      const linear = (part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
      const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => linear(byte / 255));
      return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
    };
    const behind = (element) => {
      const style = getComputedStyle(element.matches(".node") ? element.querySelector("rect") : element);
      if (element.matches(".node")) return luminance(style.fill);
      const isClear = style.backgroundColor === "rgba(0, 0, 0, 0)";
      return isClear ? behind(element.parentElement) : luminance(style.backgroundColor);
    };
    const faint = [...document.querySelectorAll("body *:not(title)")].filter((element) => {
      if (![...element.childNodes].some((node) => node.nodeValue?.trim()) || !element.checkVisibility()) return false;
      const style = getComputedStyle(element);
      const pair = [luminance(element instanceof SVGElement ? style.fill : style.color), behind(element)];
      return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05) < 4.5;
    });
    return { brightness: behind(document.body), faint: faint.map((element) => element.textContent) };
  });
}
