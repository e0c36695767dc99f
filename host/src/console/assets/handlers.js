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
  const isAtRisk = handler.lacks.length > 0 || share(fullest(handler.usage)) >= NEAR_LIMIT;
  if (handler.state === "Running" && isAtRisk) return STATES.indexOf("Degraded") + 0.5;
  return STATES.indexOf(handler.state) - (handler.failing.objects > 0 ? 0.25 : 0);
}

/** @type {Column[]} */
const COLUMNS = [
  { id: "name", title: "Handler" },
  { id: "state", title: "State", order: health },
  { id: "queued", title: "Queued", isNumber: true, order: (it) => -it.queued },
  { id: "running", title: "Running", isNumber: true, order: (it) => -it.running },
  { id: "runs", title: "Runs", isNumber: true, order: (it) => -it.runs },
  {
    id: "failing",
    title: "Failing",
    hint: "Objects that fail now",
    isNumber: true,
    order: (it) => -it.failing.objects,
  },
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
  const trouble = it.reason ? `${it.reason}: ${it.message}` : parts.failingText(it);
  return h(
    "tr",
    { key: it.name },
    h("th", { scope: "row" }, link, module),
    h("td", {}, parts.stateBadges(it), trouble && h("small", { class: "reason", title: trouble }, trouble)),
    [it.queued, it.running, it.runs].map((number) => parts.numberCell(number)),
    parts.numberCell(it.failing.objects, "bad"),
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

/** @param {Handlers} answer @param {string} place */
function whyNone({ unreachable, viewer, missingRule }, place) {
  if (missingRule) {
    const remedy = [
      `${viewer} needs this rule${place}, or can name another namespace above: `,
      h("code", {}, missingRule),
    ];
    return parts.empty(`You may not see the handlers${place}`, remedy);
  }
  if (unreachable.length > 0) return parts.empty("None found so far", "They appear here as they are found.");
  return parts.empty(`No handlers${place}`, "New ones appear here as they come.");
}

/** @type {Page<Handlers>} */
export const handlersPage = {
  title: () => "Handlers",
  request: (query) => withQuery("handlers", { namespace: query.get("namespace") }),
  view(answer, query) {
    const { handlers, namespace, unreachable, viewer } = answer;
    const state = query.get("state");
    const matching = parts.filtered(handlers, query, (it) => [
      it.name,
      it.module,
      it.state,
      it.reason,
      it.message,
      it.failing.reason,
    ]);
    const chosen = matching.filter((it) => !state || it.state === state);
    const { rows, pager } = parts.paged(sorted(chosen, query), query);
    /** @param {"queued" | "running"} field */
    const total = (field) => count(handlers.reduce((sum, it) => sum + it[field], 0));
    const place = namespace ? ` in ${namespace}` : "";
    const summary = `${counted(handlers.length, "handler")}${place} · ${total("queued")} queued · ${total("running")} running`;
    const hasNamespaces = Boolean(namespace) || handlers.some((it) => it.name.includes("/"));
    const columns = COLUMNS.map((column) => sortingHead(column, query));
    const clear = h("button", { type: "button", onclick: () => amend({ filter: null, state: null }) }, "Show all");
    const nothing = handlers.length > 0 ? parts.empty("No handler matches", clear) : whyNone(answer, place);
    const who = viewer && h("p", { class: "lead muted" }, `Signed in as ${viewer}`);
    return [
      parts.heading("Handlers", parts.muted(summary), hasNamespaces && namespaceForm(namespace), who),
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
