// Shows the page that the address names, with the host's latest answer.

import { here } from "./address.js";
import { setToken } from "./api.js";
import { h, render } from "./dom.js";
import { Feed } from "./feed.js";
import { capital } from "./format.js";
import { namespacePrompt, tokenPrompt } from "./forms.js";
import { frame } from "./frame.js";
import { handlerPage } from "./handler.js";
import { handlersPage } from "./handlers.js";
import { onKey } from "./keys.js";
import { objectPage } from "./object.js";
import { empty, heading, notice } from "./parts.js";

/** @import { Page } from "./types.js" */

/** @type {Map<string, Page<unknown>>} */
const PAGES = new Map(Object.entries({ "": handlersPage, handler: handlerPage, object: objectPage }));

const root = /** @type {HTMLElement} */ (document.getElementById("console"));
const feed = new Feed(draw);
let address = here();
/** The list as it was left, with its namespace and filter. */
let home = "#/";
/** The request less its filter: what the page is about. */
let subject = "";
/** The link by which the page was left, to be focused once it is drawn. @type {string | undefined} */
let exit;

/** @param {string} token */
function signIn(token) {
  setToken(token);
  feed.follow(feed.request);
  draw();
  focusPage();
}

function content() {
  const [page, { query }, { answer, refusal }] = [PAGES.get(address.path), address, feed];
  if (!page) return [heading("Not found"), empty("The console has no such page", h("a", { href: home }, "Handlers"))];
  if (refusal?.status === 401) return tokenPrompt(refusal.message, signIn);
  if (refusal && feed.needsUser() && page === handlersPage) {
    return namespacePrompt(refusal.message, query.get("namespace"));
  }
  // Only a reload lets the browser ask about a new certificate.
  const retry =
    refusal?.status === 0
      ? h("button", { type: "button", onclick: () => location.reload() }, "Reload")
      : h("button", { type: "button", onclick: () => feed.refresh() }, "Try again");
  const title = answer ? "This may be out of date" : "This cannot be shown";
  const trouble =
    refusal &&
    h("div", { key: "trouble", role: "alert" }, notice("bad", title, h("p", {}, capital(refusal.message)), retry));
  if (answer) return [trouble, page.view(answer.latest, query, answer.first)];
  return [heading(page.title(query)), trouble || h("p", { class: "empty loading", role: "status" }, "Loading…")];
}

function draw() {
  document.title = `${PAGES.get(address.path)?.title(address.query) ?? "Not found"} · trimtab`;
  const page = h("div", { key: subject, class: "stack" }, content());
  const prompt = root.querySelector("[data-first]");
  render(root, frame({ feed, home, isHome: address.path === "", signOut: () => signIn("") }, page));
  const field = root.querySelector("[data-first]");
  if (field !== prompt && field instanceof HTMLElement) field.focus();
  if (feed.answer && exit) {
    const links = /** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll(`main a[href="${CSS.escape(exit)}"]`));
    [...links].find((link) => link.checkVisibility())?.focus();
    exit = undefined;
  }
}

/** @param {Event} event */
function noteExit({ target }) {
  const link = target instanceof Element && target.closest("main a");
  if (link) history.replaceState({ exit: link.getAttribute("href") }, "");
}

function focusPage() {
  root.querySelector("main")?.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** @returns {boolean} whether it is another page, and not the same one with other settings */
function navigate() {
  // The address that `trimtab dev` prints. The token is kept out of the browser's history.
  const token = /^#token=(\w+)$/.exec(location.hash)?.[1];
  if (token) {
    setToken(token);
    history.replaceState(null, "", home);
  }
  const before = address;
  address = here();
  if (address.path === "") home = location.hash || "#/";
  const unfiltered = new URLSearchParams(address.query);
  unfiltered.delete("filter");
  const [request = "", about = ""] = [address.query, unfiltered].map((it) => PAGES.get(address.path)?.request(it));
  const isNew = about !== subject;
  subject = about;
  exit = isNew ? history.state?.exit : undefined;
  if (isNew || token) feed.follow(request);
  else if (request !== feed.request) feed.refine(request);
  draw();
  return isNew || before.query.get("finding") !== address.query.get("finding");
}

addEventListener("hashchange", () => navigate() && focusPage());
addEventListener("click", noteExit);
addEventListener("keydown", onKey);
navigate();
