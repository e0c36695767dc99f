// Works out what a primary reads, owns and writes, from its subscriptions and its runs.

import { groupOf } from "./address.js";
import { fullName } from "./format.js";

/** @import { Finding, Ref, Run, Step } from "./types.js" */
/** @typedef {"reads" | "owns" | "writes" | "calls" | "wakes" | "owned by" | "written by"} Relation */
/** @typedef {{id: string, relation: Relation, object: Ref | null, kind: string, name: string, note?: string}} Tie */

/** @type {Record<string, string>} */
const NOTES = { absent: "absent", deleted: "deleted", failed: "failed" };
/** @type {Record<string, Relation>} */
const RELATIONS = { child: "owned by", written: "written by", read: "wakes" };

/** The same for every version of a kind. @param {Ref} object */
export function idOf(object) {
  return `${object.kind}.${groupOf(object)} ${fullName(object)}`;
}

/** @param {Relation} relation @param {Ref} object @returns {Tie} */
function tie(relation, object) {
  const list = object.namespace ? `a list in ${object.namespace}` : "a list";
  return { id: idOf(object), relation, object, kind: object.kind, name: object.name ? fullName(object) : list };
}

/** @param {Step} step @returns {Tie | null} */
function stepTie({ access, object, detail, isChild, effect, function: called }) {
  const note = NOTES[effect];
  if (access === "http" && object) return { ...tie("calls", object), note };
  const kind = called === "http" ? "HTTP" : "TCP";
  if (access === "http") return { id: detail, relation: "calls", object: null, kind, name: detail, note };
  // A prune has a step for each object that it deletes.
  if (!object || (called === "prune" && !object.name)) return null;
  return { ...tie(isChild ? "owns" : access === "read" ? "reads" : "writes", object), note };
}

/**
 * A failed run may have ended early, so the runs count back to the last that did not fail.
 * @param {Run[]} runs the latest first
 */
function current(runs) {
  const complete = runs.findIndex((run) => run.end.outcome !== "failed");
  return complete < 0 ? runs : runs.slice(0, complete + 1);
}

/** @param {Finding} finding @param {Finding[]} all the findings about the same question @returns {Tie[]} */
export function tiesOf(finding, all) {
  const { primary, object, role, runs = [], waitingOn = [] } = finding;
  if (!primary) return [];
  /** @type {Map<string, Tie>} */
  const ties = new Map();
  const strength = ["reads", "writes", "owns"];
  /** The first says how the object is now, and the strongest what it is to the primary. @param {Tie | null} found */
  const add = (found) => {
    if (!found) return;
    const known = ties.get(found.id);
    if (!known) ties.set(found.id, found);
    else if (strength.indexOf(found.relation) > strength.indexOf(known.relation)) known.relation = found.relation;
  };
  for (const run of current(runs)) for (const step of run.steps.toReversed()) add(stepTie(step));
  // A prune subscribes to a list too, so lists are better told from the steps.
  for (const it of waitingOn) if (it.object.name || runs.length === 0) add(tie("reads", it.object));
  if (object) add(tie(role === "child" ? "owns" : role === "written" ? "writes" : "reads", object));
  // A child that is made once is only read by later runs, or not named at all.
  const seen = new Set();
  for (const step of runs.flatMap((run) => run.steps.toReversed())) {
    const child = step.isChild && step.object?.name && step.effect !== "failed" ? stepTie(step) : null;
    if (!child) continue;
    if (!seen.has(child.id) && !child.note && (ties.has(child.id) || step.function === "create")) add(child);
    seen.add(child.id);
  }
  ties.delete(idOf(primary));
  for (const other of all) {
    const relation = RELATIONS[other.role];
    if (!relation || !other.primary || !other.object || idOf(other.object) !== idOf(primary)) continue;
    const found = tie(relation, other.primary);
    ties.set(`${relation} ${found.id}`, found);
  }
  return [...ties.values()].sort((a, b) => a.relation.localeCompare(b.relation) || a.id.localeCompare(b.id));
}
