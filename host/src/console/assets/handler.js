// The page of one handler.

import { withQuery } from "./address.js";
import { h } from "./dom.js";
import { capital, count } from "./format.js";
import * as parts from "./parts.js";
import { primaries } from "./primaries.js";
import { usageMeters } from "./usage.js";

/** @import { Handler, Page } from "./types.js" */

const { card, column, numberCell, table } = parts;

/** @param {string} kind @param {string} detail */
function kindCell(kind, detail) {
  return h("td", {}, kind, h("small", {}, detail));
}

/** The state's own reason is mostly one of the problems too. @param {Handler} handler */
function problems(handler) {
  const { state, reason, message, problems, lacks } = handler;
  const isListed = problems.some((it) => it.reason === reason && it.message === message);
  const all = reason && !isListed ? [{ reason, message: message ?? "" }, ...problems] : problems;
  const notices = all.map((it) => parts.notice(parts.STATE_TONES[state], it.reason, capital(it.message)));
  const failing = parts.failingText(handler);
  if (failing) notices.push(parts.notice("bad", "Failing", `${failing}.`));
  if (lacks.length > 0)
    notices.push(parts.notice("warn", "The module asks for more than it is granted", lacks.join("\n")));
  return notices.length > 0 && h("section", { class: "stack", "aria-label": "Problems" }, notices);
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

/** @type {Page<Handler>} */
export const handlerPage = {
  title: (query) => query.get("name") ?? "Handler",
  request: (query) => withQuery("handler", { name: query.get("name"), filter: query.get("filter") }),
  view(it, query) {
    const module = it.module && parts.muted(["Module", it.module, it.version].join(" "));
    const digest = it.digest && h("code", { class: "digest muted", title: it.digest }, it.digest);
    const idle = parts.empty("Nothing is in use", "The handler does not run on this replica.");
    return [
      parts.heading(it.name, h("span", {}, parts.stateBadges(it)), module, digest),
      problems(it),
      parts.facts(
        [
          ["Queued", count(it.queued)],
          ["Running", count(it.running)],
          ["Failing now", h("span", { class: it.failing.objects > 0 && "toned bad" }, count(it.failing.objects))],
          ["Runs", count(it.runs)],
          ["Failed runs", count(it.failures)],
        ],
        "figures",
      ),
      card("Use against limits", null, it.usage.length > 0 ? usageMeters(it.usage) : idle),
      h("div", { key: "parts", class: "beside" }, controllers(it), webhooks(it)),
      primaries(it, query),
    ];
  },
};
