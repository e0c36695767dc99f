type Listener = (event: { type: "abort"; target: AbortSignal }) => void;

const ABORT = Symbol("abort");

export class AbortSignal {
  aborted = false;
  reason: unknown;
  onabort: Listener | null = null;
  readonly #listeners = new Set<Listener>();

  static abort(reason?: unknown): AbortSignal {
    return new AbortSignal()[ABORT](reason);
  }

  static timeout(milliseconds: number): AbortSignal {
    const signal = new AbortSignal();
    setTimeout(() => signal[ABORT](new DOMException("the operation timed out", "TimeoutError")), milliseconds);
    return signal;
  }

  static any(sources: Iterable<AbortSignal>): AbortSignal {
    const signal = new AbortSignal();
    for (const source of sources) {
      if (source.aborted) return signal[ABORT](source.reason);
      source.addEventListener("abort", () => signal[ABORT](source.reason));
    }
    return signal;
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  addEventListener(type: string, listener: Listener): void {
    if (type === "abort") this.#listeners.add(listener);
  }

  removeEventListener(type: string, listener: Listener): void {
    if (type === "abort") this.#listeners.delete(listener);
  }

  [ABORT](reason: unknown = new DOMException("the operation was aborted", "AbortError")): this {
    if (this.aborted) return this;
    this.aborted = true;
    this.reason = reason;
    for (const listener of [this.onabort, ...this.#listeners]) listener?.call(this, { type: "abort", target: this });
    return this;
  }
}

export class AbortController {
  readonly signal = new AbortSignal();

  abort(reason?: unknown): void {
    this.signal[ABORT](reason);
  }
}
