// What surrounds every page.

import { hasToken } from "./api.js";
import { h } from "./dom.js";
import { clock } from "./format.js";
import { askForm } from "./forms.js";

/** @import { Child } from "./dom.js" */
/** @import { Feed } from "./feed.js" */

const LOGO = "M4 2h6l4 20H9C6 17 4 10 4 2zM14 9h4l3 13h-4.5z";

/** @param {Feed} feed */
function liveness(feed) {
  const tone = feed.isPaused ? "quiet" : feed.refusal ? "bad" : feed.isLate ? "warn" : "good";
  const text = feed.answer && `${tone === "good" ? "Live" : "As of"} ${clock(feed.answer.at)}`;
  const onclick = () => feed.pause(!feed.isPaused);
  return [
    text && h("span", { class: `live ${tone}` }, text),
    h("button", { key: "pause", type: "button", class: "pause", onclick }, feed.isPaused ? "Resume" : "Pause"),
  ];
}

/** @param {{feed: Feed, home: string, isHome: boolean, signOut: () => void}} around @param {Child} page */
export function frame({ feed, home, isHome, signOut }, page) {
  const skip = () => document.querySelector("main")?.focus();
  const logo = h("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: LOGO }));
  const leave = hasToken() && h("button", { type: "button", onclick: signOut }, "Sign out");
  /** @param {string} key @param {string} effect */
  const hint = (key, effect) => h("span", {}, h("kbd", {}, key), ` ${effect}`);
  return [
    h("button", { type: "button", class: "skip", onclick: skip }, "Skip to the content"),
    h(
      "header",
      { class: "top" },
      h("span", { class: "brand" }, logo, "trimtab"),
      h("nav", { "aria-label": "Console" }, h("a", { href: home, "aria-current": isHome && "page" }, "Handlers")),
      askForm(),
      h("div", { class: "session" }, liveness(feed), leave),
    ),
    h("main", { tabindex: -1 }, page),
    h("footer", {}, hint("/", "filter"), hint("?", "ask about an object"), hint("↑ ↓", "move between rows")),
  ];
}
