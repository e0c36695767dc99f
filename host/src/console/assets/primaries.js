// The list of a handler's objects. The host searches it, as it sends only a part.

import { objectAddress } from "./address.js";
import { h } from "./dom.js";
import { capital, count, fullName } from "./format.js";
import * as parts from "./parts.js";

/** @import { Handler, Primary, Tone } from "./types.js" */

/** @param {Primary} primary @returns {[Tone, string, string?]} a word, and what explains it */
function standing({ failure, ready, end }) {
  if (failure) return ["bad", "Failing", `${failure.reason}: ${end?.message ?? failure.message}`];
  if (end?.outcome === "pending") return ["info", "Cleaning up"];
  if (ready && ready.status !== "True") return ["warn", "Not ready", ready.reason];
  if (end) return [parts.OUTCOME_TONES[end.outcome], capital(end.outcome), end.text === end.outcome ? "" : end.text];
  return ready ? ["good", "Ready"] : ["quiet", "No run kept"];
}

/** @param {Primary} primary @param {string} handler */
function row(primary, handler) {
  const { object, controller, runs, began } = primary;
  const [tone, word, more] = standing(primary);
  const link = h("a", { href: objectAddress(object, handler) }, fullName(object));
  return h(
    "tr",
    { key: `${controller} ${fullName(object)}` },
    h("th", { scope: "row" }, link, h("small", {}, object.kind)),
    h("td", { class: "wide" }, parts.badge(tone, word), more && h("small", { class: "reason", title: more }, more)),
    h("td", {}, began ? parts.time(began) : parts.muted("–")),
    h("td", {}, controller),
    parts.numberCell(runs),
  );
}

/** @param {Handler} handler @param {URLSearchParams} query */
export function primaries({ name, objects, objectCount, matchCount, filter }, query) {
  if (objectCount === 0) {
    return parts.card("Objects", null, parts.empty("No objects", "This host reconciles none for the handler now."));
  }
  const { rows, pager } = parts.paged(objects, query);
  const titles = ["Object", "State", "Last run", "Controller"];
  const columns = [titles.map((it) => parts.column(it)), parts.column("Runs kept", true)];
  const order =
    matchCount > objects.length
      ? `The first ${count(objects.length)} of ${count(matchCount)}, failing first. The filter searches them all`
      : "Failing first, then the latest";
  const isSearching = filter !== (query.get("filter") ?? "");
  const none = parts.empty("No object matches", `None of the ${count(objectCount)} has that in its name.`);
  const list =
    rows.length > 0
      ? parts.table(
          columns,
          rows.map((it) => row(it, name)),
        )
      : !isSearching && none;
  const note = parts.muted(isSearching ? "Searching…" : order);
  return parts.card("Objects", [parts.filterBox("Filter objects", query), note, pager], list);
}
