import type { IStatus } from "@kubernetes-models/apimachinery/apis/meta/v1/Status";

/**
 * When the host tries a failed run again: with exponential back-off, after so many milliseconds,
 * or not until the primary, or something that the run read, changes.
 */
export type Retry = "backoff" | "on-change" | number;

export interface ReconcileErrorOptions extends ErrorOptions {
  /** The default is `"backoff"`. */
  retry?: Retry;
  status?: IStatus;
}

/**
 * A failure that is expected, and has a reason. Calls to the host throw it, and so may you.
 * Anything else that a run throws counts as a bug: it is reported as `Panic`, with its stack.
 */
export class ReconcileError extends Error {
  override readonly name = "ReconcileError";
  /**
   * One CamelCase word, from an open set: Kubernetes' (`NotFound`, `Conflict`, `Forbidden`, ...), the
   * host's (`NotDeclared`, `OutOfScope`, `AlreadyOwned`, `UnknownKind`, `Unavailable`,
   * `LimitExceeded`), the SDK's (`InvalidObject`, `InvalidConfig`, `HttpError`) and your own.
   */
  readonly reason: string;
  readonly retry: Retry;
  /** The API server's Status, if it sent one. */
  readonly status: IStatus | undefined;

  constructor(reason: string, message: string, options: ReconcileErrorOptions = {}) {
    super(message, options);
    this.reason = reason;
    this.retry = options.retry ?? "backoff";
    if (typeof this.retry !== "number" && !["backoff", "on-change"].includes(this.retry)) {
      throw new TypeError(`retry must be "backoff", "on-change" or milliseconds, not ${this.retry}`);
    }
    this.status = options.status;
  }
}
