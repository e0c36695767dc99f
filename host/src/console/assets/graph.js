// Draws a primary between what acts on it and what it acts on.

import { amend, objectAddress } from "./address.js";
import { h } from "./dom.js";
import { count, fullName } from "./format.js";
import { card, empty, muted, objectLink } from "./parts.js";
import { idOf, tiesOf } from "./ties.js";

/** @import { Tie } from "./ties.js" */
/** @import { Finding } from "./types.js" */

const [WIDTH, HEIGHT, GAP, PITCH, MARGIN] = [200, 46, 104, 58, 6];
const FEW = 8;
/** The ties that point at the primary, each with what its arrow says when read from the left. */
const INCOMING = new Map([
  ["reads", "read by"],
  ["owned by", "owns"],
  ["written by", "writes"],
]);

/** Drops a namespace, and then the middle: generated names differ at the end. @param {string} whole @param {number} most */
function shorten(whole, most) {
  const text = whole.length <= most ? whole : whole.replace(/^[a-z0-9-]+\//, "");
  return text.length <= most ? text : `${text.slice(0, most - 9)}…${text.slice(-8)}`;
}

/** @param {Omit<Tie, "relation">} tie @param {string} relation @param {number} x @param {number} y @param {string} asked */
function node({ id, object, kind, name, note }, relation, x, y, asked) {
  const label = `${relation} ${kind} ${name}${note ? ` (${note})` : ""}`.trim();
  const content = [
    h("title", {}, label),
    h("rect", { width: WIDTH, height: HEIGHT, rx: 8 }),
    h("text", { class: "kind", x: 12, y: 18 }, shorten(kind, note ? 19 : 28)),
    note && h("text", { class: "note", x: WIDTH - 12, y: 18 }, note),
    h("text", { class: "name", x: 12, y: 35 }, shorten(name, 24)),
  ];
  const props = { class: `node ${note ?? ""}`, transform: `translate(${x} ${y - HEIGHT / 2})`, "aria-label": label };
  if (!object?.name) return h("g", { ...props, role: "img" }, content);
  return h("a", { ...props, href: objectAddress(object), "aria-current": id === asked && "page" }, content);
}

/** @param {Tie} tie @param {number} x where it starts @param {number} y at the tie @param {number} middle at the primary */
function edge({ relation }, x, y, middle) {
  const isIncoming = INCOMING.has(relation);
  const [from, to] = isIncoming ? [y, middle] : [middle, y];
  const [start, end] = isIncoming ? [x + 52, x + GAP - 7] : [x, x + GAP - 52];
  const bend = (start + end) / 2;
  const line = `M${x} ${from}H${start}C${bend} ${from} ${bend} ${to} ${end} ${to}H${x + GAP - 7}`;
  const place = isIncoming ? { x: x + 8, "text-anchor": "start" } : { x: x + GAP - 12, "text-anchor": "end" };
  return h(
    "g",
    { class: `edge ${relation.split(" ")[0]}`, "aria-hidden": "true" },
    h("path", { class: "line", d: line }),
    h("path", { class: "head", d: `M${x + GAP} ${to}l-8 -4v8z` }),
    h("text", { ...place, y: y + (y > middle ? 15 : -7) }, INCOMING.get(relation) ?? relation),
  );
}

/** The same, for a screen that is too narrow for the drawing. @param {Tie[]} ties */
function list(ties) {
  const items = ties.map(({ id, relation, object, kind, name, note }) => {
    const text = `${kind} ${name}`;
    return h(
      "li",
      { key: `${relation} ${id}` },
      muted(relation),
      " ",
      object ? objectLink(object, text) : text,
      note && ` (${note})`,
    );
  });
  return h("ul", { class: "ties" }, items);
}

/** @param {Finding} finding @param {Finding[]} all @param {URLSearchParams} query */
export function graph(finding, all, query) {
  const { primary, object } = finding;
  if (!primary || !object) return null;
  const [ties, asked, isWhole] = [tiesOf(finding, all), idOf(object), query.has("whole")];
  const title = "What it reads and owns";
  if (ties.length === 0) return card(title, null, empty("No other objects", "It reads and writes none at present."));
  const sides = [true, false].map((isIncoming) => ties.filter((it) => INCOMING.has(it.relation) === isIncoming));
  const [left = [], right = []] = sides.map((side) => side.filter((it, at) => isWhole || at < FEW || it.id === asked));
  const height = Math.max(left.length, right.length) * PITCH + 2 * MARGIN;
  const [middle, centre] = [height / 2, MARGIN + (left.length > 0 ? WIDTH + GAP : 0)];
  const width = centre + WIDTH + MARGIN + (right.length > 0 ? WIDTH + GAP : 0);
  /** @param {Tie[]} side @param {number} x @param {number} edgeX */
  const column = (side, x, edgeX) =>
    side.map((tie, at) => {
      const y = middle + (at - (side.length - 1) / 2) * PITCH;
      const key = `${tie.relation} ${tie.id}`;
      return h("g", { key }, edge(tie, edgeX, y, middle), node(tie, tie.relation, x, y, asked));
    });
  const own = { id: idOf(primary), object: primary, kind: primary.kind, name: fullName(primary) };
  const drawing = h(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width, role: "group", "aria-label": "Graph" },
    column(left, MARGIN, centre - GAP),
    h("g", { class: "centre" }, node(own, "", centre, middle, asked)),
    column(right, centre + WIDTH + GAP, centre + WIDTH),
  );
  const onclick = () => amend({ whole: isWhole ? null : 1 });
  const toggle = h("button", { type: "button", onclick }, isWhole ? "Show fewer" : `Show all ${count(ties.length)}`);
  const beside = sides.some((side) => side.length > FEW) && toggle;
  return card(title, beside, h("div", { class: "graph" }, drawing, list([...left, ...right])));
}
