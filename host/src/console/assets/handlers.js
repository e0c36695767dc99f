// The page that lists handlers.

import { amend, handlerAddress, withQuery } from "./address.js";
import { h } from "./dom.js";
import { count, counted } from "./format.js";
import { namespaceForm } from "./forms.js";
import * as parts from "./parts.js";
import { fullest, NEAR_LIMIT, share, usageCell } from "./usage.js";

/** @import { Handlers, Page, Summary } from "./types.js" */
/** @typedef {{id: string, title: string, hint?: string, isNumber?: boolean, order?: (it: Summary) => number}} Column */

const STATES = Object.keys(parts.STATE_TONES);
const PEAK = "The most that one run has taken";
const collator = new Intl.Collator("en", { numeric: true });

/** @param {Summary} handler @param {string} name */
const use = (handler, name) => handler.usage.find((it) => it.name === name);
/** @param {Summary} handler */
const otherUse = (handler) => fullest(handler.usage.filter((it) => it.name !== "memory" && it.name !== "cpuTime"));

/** Lower is worse. Counts are left out, or rows would move at each refresh. @param {Summary} handler */
function health(handler) {
  if (handler.state === "Running" && share(fullest(handler.usage)) >= NEAR_LIMIT)
    return STATES.indexOf("Degraded") + 0.5;
  return STATES.indexOf(handler.state) - (handler.failures > 0 ? 0.25 : 0);
}

/** @type {Column[]} */
const COLUMNS = [
  { id: "name", title: "Handler" },
  { id: "state", title: "State", order: health },
  { id: "queued", title: "Queued", isNumber: true, order: (it) => -it.queued },
  { id: "running", title: "Running", isNumber: true, order: (it) => -it.running },
  { id: "runs", title: "Runs", isNumber: true, order: (it) => -it.runs },
  { id: "failures", title: "Failures", isNumber: true, order: (it) => -it.failures },
  { id: "memory", title: "Peak memory", hint: PEAK, order: (it) => -share(use(it, "memory")) },
  { id: "cpu", title: "Peak CPU time", hint: PEAK, order: (it) => -share(use(it, "cpuTime")) },
  { id: "other", title: "Other limits", hint: "The fullest of the rest", order: (it) => -share(otherUse(it)) },
];

/** @param {URLSearchParams} query */
function sorting(query) {
  const by = COLUMNS.find((it) => it.id === query.get("sort")) ?? COLUMNS.find((it) => it.id === "state");
  return { by, isReversed: query.has("reverse") };
}

/** @param {Summary[]} handlers @param {URLSearchParams} query */
function sorted(handlers, query) {
  const { by, isReversed } = sorting(query);
  const ranked = handlers.map((handler) => ({ handler, rank: by?.order?.(handler) ?? 0 }));
  ranked.sort((a, b) => a.rank - b.rank || collator.compare(a.handler.name, b.handler.name));
  return (isReversed ? ranked.reverse() : ranked).map((it) => it.handler);
}

/** @param {Column} column @param {URLSearchParams} query */
function sortingHead(column, query) {
  const { by, isReversed } = sorting(query);
  const direction = ["name", "state"].includes(column.id) === isReversed ? "descending" : "ascending";
  const onclick = () => amend({ sort: column.id, reverse: by === column && !isReversed ? 1 : null, page: null });
  const props = { scope: "col", class: column.isNumber && "number", "aria-sort": by === column && direction };
  return h("th", props, h("button", { type: "button", title: column.hint, onclick }, column.title));
}

/** @param {Summary} it */
function row(it) {
  const link = h("a", { href: handlerAddress(it.name) }, it.name);
  const module = h("small", {}, [it.module ?? "no module", it.version].join(" "));
  const trouble = it.reason && `${it.reason}: ${it.message}`;
  const state = parts.badge(parts.STATE_TONES[it.state], it.state);
  return h(
    "tr",
    { key: it.name },
    h("th", { scope: "row" }, link, module),
    h("td", {}, state, trouble && h("small", { title: trouble }, trouble)),
    [it.queued, it.running, it.runs].map((number) => parts.numberCell(number)),
    parts.numberCell(it.failures, "bad"),
    usageCell(use(it, "memory")),
    usageCell(use(it, "cpuTime")),
    usageCell(otherUse(it), true),
  );
}

/** @param {Summary[]} handlers @param {string | null} chosen */
function stateButtons(handlers, chosen) {
  /** @param {string | null} state @param {string} tone @param {number} number */
  const button = (state, tone, number) => {
    const onclick = () => amend({ state: state === chosen ? null : state, page: null });
    const props = { key: state, type: "button", class: tone, "aria-pressed": String(state === chosen), onclick };
    return h("button", props, state ?? "All", " ", h("b", {}, count(number)));
  };
  const states = Object.entries(parts.STATE_TONES).map(([state, tone]) => {
    const number = handlers.filter((it) => it.state === state).length;
    return (number > 0 || state === chosen) && button(state, tone, number);
  });
  return h("div", { class: "states", role: "group", "aria-label": "State" }, button(null, "", handlers.length), states);
}

/** @type {Page<Handlers>} */
export const handlersPage = {
  title: () => "Handlers",
  request: (query) => withQuery("handlers", { namespace: query.get("namespace") }),
  view({ handlers, namespace, unreachable }, query) {
    const state = query.get("state");
    const matching = parts.filtered(handlers, query, (it) => [it.name, it.module, it.state, it.reason, it.message]);
    const chosen = matching.filter((it) => !state || it.state === state);
    const { rows, pager } = parts.paged(sorted(chosen, query), query);
    /** @param {"queued" | "running"} field */
    const total = (field) => count(handlers.reduce((sum, it) => sum + it[field], 0));
    const place = namespace ? ` in ${namespace}` : "";
    const summary = `${counted(handlers.length, "handler")}${place} · ${total("queued")} queued · ${total("running")} running`;
    const hasNamespaces = Boolean(namespace) || handlers.some((it) => it.name.includes("/"));
    const columns = COLUMNS.map((column) => sortingHead(column, query));
    const clear = h("button", { type: "button", onclick: () => amend({ filter: null, state: null }) }, "Show all");
    const nothing =
      handlers.length > 0
        ? parts.empty("No handler matches", clear)
        : parts.empty(`No handlers${place}`, "This host has none that you may see. New ones appear here as they come.");
    return [
      parts.heading("Handlers", parts.muted(summary), hasNamespaces && namespaceForm(namespace)),
      parts.unreachable(unreachable),
      h(
        "section",
        { class: "card", "aria-label": "Handlers" },
        h("header", {}, parts.filterBox("Filter handlers", query), stateButtons(matching, state), pager),
        rows.length > 0 ? parts.table(columns, rows.map(row), "handlers") : nothing,
      ),
    ];
  },
};
