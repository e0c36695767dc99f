// A handler's use of its limits.

import { h } from "./dom.js";
import { bytes, count, percent, seconds } from "./format.js";
import { muted } from "./parts.js";

/** @import { Usage } from "./types.js" */

export const NEAR_LIMIT = 0.8;
const UNITS = { bytes, seconds, count };
const PEAKS = ["memory", "cpuTime", "time"];
/** @type {Record<string, string>} */
const LABELS = {
  memory: "Memory",
  cpuTime: "CPU time",
  time: "Run time",
  cache: "Cache",
  watches: "Watches",
  subscriptions: "Subscriptions",
  series: "Metric series",
  recordings: "Recordings",
};

/** @param {Usage} usage */
function label(usage) {
  return LABELS[usage.name] ?? usage.name;
}

/** @param {Usage | undefined} usage */
export function share(usage) {
  return usage && usage.limit > 0 ? usage.used / usage.limit : 0;
}

/** Old recordings make way for new ones, so it is no trouble that they are full. @param {Usage} usage */
function canRunOut(usage) {
  return usage.name !== "recordings";
}

/** @param {Usage[]} all */
export function fullest(all) {
  return all.filter(canRunOut).sort((a, b) => share(b) - share(a))[0];
}

/** @param {Usage} usage */
function amounts({ unit, used, limit }) {
  return `${UNITS[unit](used)} of ${UNITS[unit](limit)}`;
}

/** @param {Usage} usage */
function meter(usage) {
  const full = Math.min(1, share(usage));
  const tone = !canRunOut(usage) || full < NEAR_LIMIT ? "info" : full < 0.95 ? "warn" : "bad";
  const props = {
    class: `meter ${tone}`,
    role: "meter",
    "aria-label": label(usage),
    "aria-valuenow": Math.round(full * 100),
    "aria-valuetext": amounts(usage),
  };
  return h("svg", props, h("rect", { width: `${full && Math.max(2, full * 100).toFixed(1)}%`, height: "100%" }));
}

/** @param {Usage | undefined} usage @param {boolean} [isLabelled] */
export function usageCell(usage, isLabelled) {
  if (!usage) return h("td", { class: "muted" }, "–");
  const text = h("div", {}, isLabelled ? label(usage) : UNITS[usage.unit](usage.used), muted(percent(share(usage))));
  return h("td", { class: "usage", title: amounts(usage) }, text, meter(usage));
}

/** @param {Usage[]} all */
export function usageMeters(all) {
  /** @param {string} title @param {Usage[]} some */
  const group = (title, some) => [
    h("h3", {}, title),
    h(
      "div",
      { class: "meters" },
      some.map((it) => h("div", { class: "usage" }, h("div", {}, label(it), muted(amounts(it))), meter(it))),
    ),
  ];
  const peaks = all.filter((it) => PEAKS.includes(it.name));
  const held = all.filter((it) => !peaks.includes(it));
  return h("div", { class: "body" }, group("The most that one run has taken", peaks), group("Held now", held));
}
