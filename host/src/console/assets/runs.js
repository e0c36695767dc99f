// A primary's runs over time.

import { amend } from "./address.js";
import { h } from "./dom.js";
import { bytes, capital, clock, count, counted, named, seconds } from "./format.js";
import { badge, card, empty, facts, muted, OUTCOME_TONES, objectLink, time } from "./parts.js";
import { saveButton } from "./recordings.js";

/** @import { Finding, Ref, Run, Step, Tone } from "./types.js" */

const CHART_HEIGHT = 44;

/** @param {Run} run @returns {[Tone, string]} */
function verdict({ end, wrote }) {
  if (end.outcome !== "succeeded") return [OUTCOME_TONES[end.outcome], capital(end.outcome)];
  return wrote ? ["good", "Wrote"] : ["quiet", "No change"];
}

/** Makes a link of the object where the text names it. @param {{text: string, object?: Ref | null}} part */
function linked({ text, object }) {
  const at = object?.name ? text.indexOf(named(object)) : -1;
  if (!object || at < 0) return text;
  const rest = text.slice(at + named(object).length);
  const fields = rest.includes(" (") && !rest.includes("failed (") ? rest.indexOf(" (") : rest.length;
  return [text.slice(0, at), objectLink(object), rest.slice(0, fields), muted(rest.slice(fields))];
}

/** @param {Step} step */
function stepItem(step) {
  const isChange = ["created", "changed", "deleted", "sent"].includes(step.effect);
  const tone = ["failed", "unanswered"].includes(step.effect) ? "bad" : isChange ? "good" : "quiet";
  const isSkipped = step.effect === "skipped";
  return h(
    "li",
    {},
    h("span", { class: `tag ${tone}` }, step.access === "http" ? "call" : step.access),
    h("span", { class: isSkipped && "muted" }, linked(step)),
  );
}

/** @param {Finding} finding @param {Run} run @param {boolean} isOpen */
function runItem(finding, run, isOpen) {
  const [tone, word] = verdict(run);
  const recording = finding.recordings?.find((it) => it.run === run.number);
  const [cause, ...others] = run.causes.toSorted((a, b) => Number(a.type === "echo") - Number(b.type === "echo"));
  const why = capital(cause?.text.replace(/ \(.*\)$/, "") ?? "");
  const summary = h(
    "summary",
    {},
    time(run.began),
    h("span", { class: "run" }, `Run ${run.number}`),
    h("span", {}, badge(tone, word)),
    h(
      "span",
      { class: "cause" },
      run.function === "finalize" && h("b", {}, "Finalize: "),
      why,
      others.length > 0 && muted(` and ${others.length} more`),
    ),
    muted(recording && "recorded · ", seconds(run.seconds)),
  );
  const leftOut = run.stepsLeftOut > 0 && h("li", { class: "muted" }, `and ${count(run.stepsLeftOut)} more`);
  const cost = `${seconds(run.seconds)}, with ${seconds(run.cpuSeconds)} of CPU time and ${bytes(run.memoryBytes)} of memory, after ${seconds(run.waitedSeconds)} in the queue`;
  const causes = run.causes.map((it) => h("li", {}, linked(it)));
  const body = facts([
    ["Woken by", h("ul", {}, causes)],
    ["Steps", run.steps.length > 0 ? h("ol", { class: "steps" }, run.steps.map(stepItem), leftOut) : muted("none")],
    ["Ending", h("span", { class: tone === "bad" && "ending toned bad" }, run.end.text)],
    ["Took", cost],
    ["Recording", recording && saveButton(finding, recording)],
  ]);
  return h(
    "li",
    { key: run.number, class: tone },
    h("details", { id: `run-${run.number}`, open: isOpen }, summary, body),
  );
}

/** @param {number} number */
function reveal(number) {
  amend({ run: number });
  const details = document.getElementById(`run-${number}`);
  details?.setAttribute("open", "");
  details?.querySelector("summary")?.focus();
}

/** Runs come in bursts, so each gets the same width. The list says the same to a keyboard. @param {Run[]} runs */
function chart(runs) {
  const longest = Math.max(...runs.map((run) => run.seconds));
  const bars = runs.toReversed().map((run) => {
    const [tone, word] = verdict(run);
    const height = Math.max(5, Math.round((CHART_HEIGHT * run.seconds) / (longest || 1)));
    return h(
      "svg",
      { key: run.number, class: tone, height: CHART_HEIGHT, onclick: () => reveal(run.number) },
      h("title", {}, `Run ${run.number} at ${clock(run.began)}: ${word.toLowerCase()}, ${seconds(run.seconds)}`),
      h("rect", { y: CHART_HEIGHT - height, width: "100%", height, rx: 2 }),
    );
  });
  const [from, to] = [runs.at(-1), runs[0]].map((run) => h("span", {}, run && clock(run.began)));
  const axis = h(
    "div",
    { class: "axis" },
    from,
    h("span", {}, `Time taken by each run, up to ${seconds(longest)}`),
    to,
  );
  return h("div", { key: "chart", class: "chart", "aria-hidden": "true" }, h("div", { class: "bars" }, bars), axis);
}

/** The latest first. @param {Finding} finding */
export function runsOf({ runs = [], writtenBy }) {
  return writtenBy && !runs.some((run) => run.number === writtenBy.number) ? [...runs, writtenBy] : runs;
}

/** @param {Finding} finding @param {number | undefined} open the number of the run to unfold */
export function timeline(finding, open) {
  const runs = runsOf(finding);
  const title = finding.role === "primary" || !finding.primary ? "Runs" : `Runs of ${named(finding.primary)}`;
  const older = (finding.recordings ?? []).filter((it) => !runs.some((run) => run.number === it.run));
  const saves = older.map((it) => saveButton(finding, it));
  const items = runs.map((run) => runItem(finding, run, run.number === open));
  return card(
    title,
    runs.length > 0 && muted(`${counted(runs.length, "run")}, the latest first`),
    runs.length > 1 && chart(runs),
    runs.length > 0
      ? h("ol", { class: "timeline" }, items)
      : empty("No runs", "The host remembers none. It keeps only the latest, and only since it started."),
    saves.length > 0 && h("div", { key: "older", class: "body" }, facts([["Other recordings", saves]])),
  );
}
