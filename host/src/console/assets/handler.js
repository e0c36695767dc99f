// The page of one handler.

import { objectAddress, withQuery } from "./address.js";
import { h } from "./dom.js";
import { capital, count, fullName, named } from "./format.js";
import * as parts from "./parts.js";
import { usageMeters } from "./usage.js";

/** @import { Handler, Page } from "./types.js" */

const { card, column, numberCell, table } = parts;

/** @param {string} kind @param {string} detail */
function kindCell(kind, detail) {
  return h("td", {}, kind, h("small", {}, detail));
}

/** The state's own reason is mostly one of the problems too. @param {Handler} handler */
function problems({ state, reason, message, problems }) {
  const isListed = problems.some((it) => it.reason === reason && it.message === message);
  const all = reason && !isListed ? [{ reason, message: message ?? "" }, ...problems] : problems;
  const notices = all.map((it) => parts.notice(parts.STATE_TONES[state], it.reason, capital(it.message)));
  return all.length > 0 && h("section", { class: "stack", "aria-label": "Problems" }, notices);
}

/** @param {Handler} handler */
function controllers({ controllers }) {
  const rows = controllers.map((it) =>
    h(
      "tr",
      { key: it.name },
      h("th", { scope: "row" }, it.name),
      kindCell(it.kind, it.apiVersion),
      h("td", {}, it.selector ? h("code", {}, it.selector) : parts.muted("all")),
      [it.workers, it.queued, it.running].map((number) => numberCell(number)),
    ),
  );
  const numbers = ["Workers", "Queued", "Running"].map((title) => column(title, true));
  const columns = [column("Name"), column("For"), column("Selector"), numbers];
  return rows.length > 0 && card("Controllers", null, table(columns, rows));
}

/** @param {Handler} handler */
function webhooks({ webhooks, converters }) {
  const admissions = webhooks.map((it) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, it.name, h("small", {}, it.type)),
      kindCell(it.for.kind, it.for.apiVersion),
      h("td", {}, it.operations.join(", ")),
      h("td", {}, it.failurePolicy),
    ),
  );
  const none = h("td", { class: "muted" }, "–");
  const conversions = converters.map((it) =>
    h("tr", {}, h("th", { scope: "row" }, "conversion"), kindCell(it.kind, it.group), none, none),
  );
  const columns = ["Name", "For", "Operations", "Failure policy"].map((title) => column(title));
  return (
    admissions.length + conversions.length > 0 && card("Webhooks", null, table(columns, [admissions, conversions]))
  );
}

/** @param {Handler} handler @param {URLSearchParams} query */
function objects({ name, objects, objectCount }, query) {
  if (objects.length === 0) {
    return card("Objects", null, parts.empty("No runs yet", "An object appears here once it has run on this host."));
  }
  const matching = parts.filtered(objects, query, (it) => [named(it.object), it.controller, it.end.text]);
  const { rows, pager } = parts.paged(matching, query);
  const body = rows.map(({ object, controller, runs, began, end }) => {
    const link = h("a", { href: objectAddress(object, name) }, fullName(object));
    const more = end.text !== end.outcome && h("small", { title: end.text }, end.text);
    return h(
      "tr",
      { key: `${controller} ${fullName(object)}` },
      h("th", { scope: "row" }, link, h("small", {}, object.kind)),
      h("td", { class: "wide" }, parts.badge(parts.OUTCOME_TONES[end.outcome], capital(end.outcome)), more),
      h("td", {}, parts.time(began)),
      h("td", {}, controller),
      numberCell(runs),
    );
  });
  const columns = [["Object", "Last run", "Began", "Controller"].map((it) => column(it)), column("Runs kept", true)];
  const part = objectCount > objects.length ? `${count(objects.length)} of ${count(objectCount)}: ` : "";
  return card(
    "Objects",
    [parts.filterBox("Filter objects", query), parts.muted(capital(`${part}failing first, then the latest`)), pager],
    body.length > 0 ? table(columns, body) : parts.empty("No object matches", "Any object can be asked about above."),
  );
}

/** @type {Page<Handler>} */
export const handlerPage = {
  title: (query) => query.get("name") ?? "Handler",
  request: (query) => withQuery("handler", { name: query.get("name") }),
  view(it, query) {
    const module = it.module && parts.muted(["Module", it.module, it.version].join(" "));
    const digest = it.digest && h("code", { class: "digest muted", title: it.digest }, it.digest);
    const idle = parts.empty("Nothing is in use", "The handler does not run on this replica.");
    return [
      parts.heading(it.name, parts.badge(parts.STATE_TONES[it.state], it.state), module, digest),
      problems(it),
      parts.facts(
        [
          ["Queued", count(it.queued)],
          ["Running", count(it.running)],
          ["Runs", count(it.runs)],
          ["Failures", h("span", { class: it.failures > 0 && "toned bad" }, count(it.failures))],
        ],
        "figures",
      ),
      card("Use against limits", null, it.usage.length > 0 ? usageMeters(it.usage) : idle),
      h("div", { key: "parts", class: "beside" }, controllers(it), webhooks(it)),
      objects(it, query),
    ];
  },
};
