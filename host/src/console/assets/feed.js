// Keeps the answer to one request fresh, while the tab is visible.

import { asRefusal, get } from "./api.js";

const INTERVAL_MS = 2000;
/** A host that is slow to answer is asked less often. */
const REST_PER_WORK = 10;
const LONGEST_REST_MS = 30_000;
const LATE_MS = 3000;

export class Feed {
  request = "";
  isPaused = false;
  /** The request under way has had no answer for long. */
  isLate = false;
  /** @type {{latest: unknown, first: unknown, at: Date} | null} */
  answer = null;
  /** @type {import("./api.js").Refusal | null} */
  refusal = null;
  #onChange;
  #timer = 0;
  #asking = new AbortController();

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    document.addEventListener("visibilitychange", () => this.#resume());
  }

  /** Forgets what it has, and asks. @param {string} request empty for none */
  follow(request) {
    this.request = request;
    this.answer = this.refusal = null;
    this.refresh();
  }

  /** Keeps what it has until the answer comes. @param {string} request */
  refine(request) {
    this.request = request;
    this.refresh();
  }

  /** @param {boolean} isPaused */
  pause(isPaused) {
    this.isPaused = isPaused;
    this.#resume();
    this.#onChange();
  }

  async refresh() {
    this.#stop();
    if (!this.request) return;
    const { signal } = this.#asking;
    const began = performance.now();
    this.#timer = setTimeout(() => {
      this.isLate = true;
      this.#onChange();
    }, LATE_MS);
    try {
      const latest = await (await get(this.request, signal)).json();
      if (signal.aborted) return;
      this.answer = { latest, first: this.answer?.first ?? latest, at: new Date() };
      this.refusal = null;
    } catch (error) {
      if (signal.aborted) return;
      this.refusal = asRefusal(error);
      // An old answer helps while the host is down, but not once the host has said no.
      if ([401, 403, 404].includes(this.refusal.status)) this.answer = null;
    }
    this.#stop();
    const rest = Math.min(LONGEST_REST_MS, Math.max(INTERVAL_MS, (performance.now() - began) * REST_PER_WORK));
    if (this.#isLive()) this.#timer = setTimeout(() => this.refresh(), rest);
    this.#onChange();
  }

  /** Whether only the user can put the refusal right. */
  needsUser() {
    return [400, 401, 403].includes(this.refusal?.status ?? 0);
  }

  #isLive() {
    return !this.isPaused && !document.hidden && !this.needsUser();
  }

  #resume() {
    if (this.#isLive()) this.refresh();
    else if (this.answer) this.#stop();
    else clearTimeout(this.#timer);
  }

  #stop() {
    this.isLate = false;
    clearTimeout(this.#timer);
    this.#asking.abort();
    this.#asking = new AbortController();
  }
}
