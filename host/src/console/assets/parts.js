// The pieces that several pages share.

import { amend, objectAddress } from "./address.js";
import { h } from "./dom.js";
import { clock, count, counted, named } from "./format.js";

/** @import { Child, Children } from "./dom.js" */
/** @import { End, Ref, State, Summary, Tone } from "./types.js" */

const PAGE_SIZE = 100;

/** Worst first. @type {Record<State, Tone>} */
export const STATE_TONES = {
  Blocked: "bad",
  Stopped: "bad",
  Failing: "bad",
  Degraded: "warn",
  Loading: "info",
  Suspended: "quiet",
  Running: "good",
  Standby: "quiet",
};

/** @type {Record<End["outcome"], Tone>} */
export const OUTCOME_TONES = { succeeded: "good", pending: "info", failed: "bad" };

/** @param {Tone} tone @param {string} text */
export function badge(tone, text) {
  return h("span", { class: `badge ${tone}` }, text);
}

/** @param {Tone} tone @param {string} title @param {Children} body */
export function notice(tone, title, ...body) {
  return h("div", { key: title, class: `notice ${tone}` }, h("strong", {}, title), h("div", {}, body));
}

/** What a handler's state alone does not say. @param {Summary} handler */
export function stateBadges({ state, lacks }) {
  const tone = state === "Running" && lacks.length > 0 ? "quiet" : STATE_TONES[state];
  return [badge(tone, state), " ", lacks.length > 0 && badge("warn", "Not granted")];
}

/** @param {Summary} handler */
export function failingText({ failing }) {
  const { objects, reason } = failing;
  return objects > 0 && `${counted(objects, "object")} failing${objects > 1 ? ", most" : ""} with ${reason}`;
}

/** @param {string[]} lines one for each reason, such as a replica that did not answer */
export function unreachable(lines) {
  const list = lines.map((line) => h("p", {}, line));
  return list.length > 0 && notice("warn", "This may be incomplete", list);
}

/** @param {string} title @param {Children} body */
export function empty(title, ...body) {
  return h("div", { key: "empty", class: "empty" }, h("strong", {}, title), h("p", {}, body));
}

/** @param {Child} title @param {Children} beside */
export function heading(title, ...beside) {
  return h("div", { key: "heading", class: "heading" }, h("h1", {}, title), beside);
}

/** @param {string} title @param {Child} beside @param {Children} body */
export function card(title, beside, ...body) {
  const head = h("header", {}, h("h2", {}, title), beside);
  return h("section", { key: title, class: "card", "aria-label": title }, head, body);
}

/** @param {Children} text */
export function muted(...text) {
  return h("span", { class: "muted" }, text);
}

/** @param {[string, Child][]} pairs those with no value are left out @param {string} [style] */
export function facts(pairs, style = "facts") {
  const rows = pairs.map(([term, value]) => value && h("div", { key: term }, h("dt", {}, term), h("dd", {}, value)));
  return h("dl", { class: style }, rows);
}

/** @param {Ref} object @param {string} [text] */
export function objectLink(object, text = named(object)) {
  return object.name ? h("a", { href: objectAddress(object) }, text) : text;
}

/** @param {string} at */
export function time(at) {
  return h("time", { datetime: at, title: at }, clock(at));
}

/** @param {string} text @param {boolean} [isNumber] */
export function column(text, isNumber) {
  return h("th", { scope: "col", class: isNumber && "number" }, text);
}

/** @param {number} number @param {Tone} [tone] for any but 0 */
export function numberCell(number, tone) {
  return h("td", { class: `number ${number === 0 ? "muted" : tone ? `toned ${tone}` : ""}` }, count(number));
}

/** @param {Children} columns @param {Children} rows @param {string} [style] */
export function table(columns, rows, style) {
  const content = h("table", { class: style }, h("thead", {}, h("tr", {}, columns)), h("tbody", {}, rows));
  return h("div", { key: "table", class: "scroll" }, content);
}

/** @param {string} label @param {URLSearchParams} query */
export function filterBox(label, query) {
  return h("input", {
    id: "filter",
    type: "search",
    "aria-label": label,
    "aria-keyshortcuts": "/",
    placeholder: label,
    autocomplete: "off",
    spellcheck: "false",
    value: query.get("filter") ?? "",
    oninput: (event) => amend({ filter: /** @type {HTMLInputElement} */ (event.target).value, page: null }),
  });
}

/**
 * The items whose text has every word of the filter box.
 * @template T @param {T[]} items @param {URLSearchParams} query @param {(item: T) => (string | null)[]} texts
 */
export function filtered(items, query, texts) {
  const words = (query.get("filter") ?? "").toLowerCase().split(/\s+/);
  return items.filter((item) => {
    const text = texts(item).join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/** One page of the items, and the way to the others. @template T @param {T[]} items @param {URLSearchParams} query */
export function paged(items, query) {
  const last = Math.max(1, Math.ceil(items.length / PAGE_SIZE));
  const page = Math.min(last, Math.max(1, Math.floor(Number(query.get("page"))) || 1));
  const from = (page - 1) * PAGE_SIZE;
  const rows = items.slice(from, from + PAGE_SIZE);
  /** Not `disabled`, which would drop the focus at the last page. @param {string} text @param {number} to */
  const turn = (text, to) => {
    const exists = to >= 1 && to <= last;
    const onclick = () => exists && amend({ page: to > 1 ? to : null });
    return h("button", { type: "button", "aria-disabled": String(!exists), onclick }, text);
  };
  const range = `${count(from + 1)}–${count(from + rows.length)} of ${count(items.length)}`;
  const turns = [h("span", { role: "status" }, range), turn("Previous", page - 1), turn("Next", page + 1)];
  return { rows, pager: last > 1 && h("nav", { class: "pager", "aria-label": "Pages" }, turns) };
}
