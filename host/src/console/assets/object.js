// The page of one object: why it runs or does not.

import { amended, handlerAddress, withQuery } from "./address.js";
import { h } from "./dom.js";
import { capital, count, fullName, named } from "./format.js";
import { graph } from "./graph.js";
import * as parts from "./parts.js";
import { runsOf, timeline } from "./runs.js";
import { idOf } from "./ties.js";

/** @import { Finding, Page, Tone, Why } from "./types.js" */

const { card } = parts;
const FEW = 8;

/** @param {Finding} finding */
function keyOf({ handler, controller, primary, object }) {
  return [handler, controller, primary && fullName(primary), object && idOf(object)].join(" ");
}

/** @param {Finding[]} findings @param {string | null} key */
function choose(findings, key) {
  return findings.find((it) => keyOf(it) === key) ?? findings[0];
}

/** @param {Finding} finding */
function sentence({ role, idle, handler, controller, primary }) {
  const link = h("a", { href: handlerAddress(handler) }, handler);
  if (!primary) return ["Handler ", link, " has loaded no module, so it may be the one."];
  const who = [`controller ${controller} of handler `, link, "."];
  if (role === "primary") return [idle ? "Nothing runs for it in " : "Reconciled by ", who];
  const lead =
    role === "child" ? "A child of " : role === "written" ? "Written by the runs of " : "A change to it wakes ";
  return [lead, parts.objectLink(primary), ", in ", who];
}

/** @param {Finding} finding @returns {[Tone, string]} */
function standing({ idle, next, runs, failure, ready }) {
  if (idle) return [idle.reason === "Refused" ? "bad" : "warn", "Does not run"];
  if (failure || next?.failures) return ["bad", "Failing"];
  if (next?.state === "running" || next?.state === "queued") return ["info", capital(next.state)];
  if (runs?.[0]?.end.outcome === "pending") return ["info", "Cleaning up"];
  if (ready && ready.status !== "True") return ["warn", "Not ready"];
  return runs?.[0]?.end.outcome === "succeeded" ? ["good", "Succeeded"] : ["quiet", "Waiting"];
}

/** @param {Finding} finding */
function waitingOn({ primary, waitingOn = [], waitingOnMore = 0 }) {
  if (!primary) return null;
  const others = waitingOn.filter((it) => idOf(it.object) !== idOf(primary));
  const items = [{ object: primary, text: named(primary) }, ...others].map(({ object, text }) =>
    h("li", { key: text }, parts.objectLink(object, text)),
  );
  const untold = waitingOnMore > 0 && h("li", { class: "muted" }, `and ${count(waitingOnMore)} that are not listed`);
  if (items.length <= FEW) return h("ul", {}, items, untold);
  const more = h("summary", {}, `${count(items.length - FEW + waitingOnMore)} more`);
  return [h("ul", {}, items.slice(0, FEW)), h("details", {}, more, h("ul", {}, items.slice(FEW), untold))];
}

/** @param {Finding} finding */
function outlook(finding) {
  const { idle, next, role, primary, runs, writtenBy, ready } = finding;
  const last = runs?.[0];
  const body = parts.facts([
    ["Ready", ready && (ready.reason ? `${ready.status} (${ready.reason})` : ready.status)],
    ["Last run", last && [parts.time(last.began), `, ${last.end.outcome}`]],
    ["Last written", writtenBy && [parts.time(writtenBy.began), `, by run ${writtenBy.number}`]],
    ["Next run", idle || !next ? "None is planned" : capital(next.text)],
    ["Waits on", !idle && next && waitingOn(finding)],
  ]);
  const whose = role !== "primary" && primary && parts.muted(`for ${named(primary)}`);
  return card("Now", [parts.badge(...standing(finding)), whose], h("div", { class: "body" }, body));
}

/** @param {Finding[]} findings @param {Finding} chosen @param {number} leftOut */
function otherFindings(findings, chosen, leftOut) {
  const items = findings.map((it) => {
    const show = h("a", { class: "show", href: amended({ finding: keyOf(it), run: null }) }, "Show");
    const isNamesake = it.object && chosen.object && idOf(it.object) !== idOf(chosen.object);
    const which = isNamesake && it.object && h("b", {}, `${named(it.object)}: `);
    const idle = it.idle && parts.muted(` ${capital(it.idle.text)}.`);
    return it !== chosen && h("li", { key: keyOf(it) }, h("span", {}, which, sentence(it), idle), show);
  });
  const cut = leftOut > 0 && parts.muted(`${count(leftOut)} more are not listed. Name a namespace or a handler`);
  return (findings.length > 1 || cut) && card("Also", cut, h("ul", { class: "findings" }, items));
}

/** @param {URLSearchParams} query */
function asked(query) {
  const name = [query.get("namespace"), query.get("name")].filter(Boolean).join("/");
  return { kind: query.get("kind")?.split(".")[0] ?? "", name };
}

/** @type {Page<Why>} */
export const objectPage = {
  title: (query) => Object.values(asked(query)).join(" "),
  request: (query) =>
    withQuery("why", Object.fromEntries(["kind", "name", "namespace", "handler"].map((it) => [it, query.get(it)]))),
  view({ findings, leftOut, unreachable }, query, first) {
    const finding = choose(findings, query.get("finding"));
    const { kind, name } = finding?.object ? { ...finding.object, name: fullName(finding.object) } : asked(query);
    const widen = query.has("handler") && h("a", { href: amended({ handler: null }) }, "Ask every handler");
    const top = [
      parts.heading(
        [parts.muted(kind), " ", name],
        h("p", { class: "lead" }, finding && sentence(finding), " ", widen),
      ),
      parts.unreachable(unreachable),
    ];
    if (!finding) {
      const title = unreachable.length > 0 ? "Nothing found so far" : "Nothing runs for it";
      const why = "No handler that you may see reconciles that kind, and none has read or written that object.";
      return [top, h("div", { class: "card" }, parts.empty(title, why))];
    }
    const { idle } = finding;
    const last = finding.runs?.[0];
    const failure = last?.end.outcome === "failed" ? last.end : finding.failure;
    // Not the latest answer's, or each new run would unfold under the reader.
    const opening = choose(first.findings, keyOf(finding));
    const open = Number(query.get("run")) || (opening && (opening.writtenBy ?? runsOf(opening)[0])?.number);
    const hasPast = !idle || Boolean(last);
    return [
      top,
      idle && parts.notice(standing(finding)[0], idle.reason, capital(idle.text)),
      !idle && failure && parts.notice("bad", `The last run failed (${failure.reason})`, failure.message),
      hasPast && h("div", { key: "now", class: "overview" }, outlook(finding), graph(finding, findings, query)),
      otherFindings(findings, finding, leftOut),
      hasPast && h("div", { key: keyOf(finding) }, timeline(finding, open)),
    ];
  },
};
