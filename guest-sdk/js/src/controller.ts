import { Context, readObject } from "./context.js";
import type { Awaitable, Cleanup, Host } from "./contract.js";
import type { Kind, Stored } from "./kind.js";

export type Verb = "get" | "list" | "watch" | "create" | "update" | "patch" | "delete";

/** Exactly these verbs on a kind, or on one of its subresources. */
export interface Grant {
  kind: Kind;
  subresource?: string;
  verbs: readonly Verb[];
}

/** These become the module's RBAC rules. They set up no watches: reading an object is what brings a run back. */
export interface Declarations {
  /** The primary kind. */
  for: Kind;
  /**
   * The default is the kind in lower case. The name is part of the field manager and of the mark on
   * children, so keep it once the module is in use.
   */
  name?: string;
  /** Reconciles only the primaries that match this label selector. */
  labels?: string;
  /** Reconciles only the primaries that match this field selector. */
  fields?: string;
  /** Lets runs write the primary's status and conditions. */
  status?: boolean;
  /**
   * Has the host keep the primary's condition of this type, such as `"Ready"`, in step with the runs' failures:
   * `False` with the error's reason and message, until a run succeeds. The message goes into the Warning Event too,
   * so whoever may read the primary can read it. It implies `status`.
   */
  failureCondition?: string;
  /** Kinds that runs get and list. */
  reads?: readonly Kind[];
  /** Kinds that runs read, apply, create, patch, delete and prune. */
  owns?: readonly Kind[];
  /** For when `reads` or `owns` would be too much, and for subresources. */
  allows?: readonly Grant[];
  /** Starts no run when only the primary's own `status` has changed. */
  ignoreStatusChanges?: boolean;
  /** Runs at most this many primaries at once. The default is 4. */
  workers?: number;
  /** Runs every primary this often, even if nothing has changed. The default is `"10h"`. */
  resync?: string;
}

export interface ControllerOptions<T> extends Declarations {
  for: Kind<T>;
  /** Runs when the primary changes, and when anything that the last run read or applied does. */
  reconcile: NoInfer<(cx: Context<Stored<T>>, object: Stored<T>) => Awaitable<void>>;
  /**
   * Has the host keep the finalizer `name` on every primary. Once one is deleted, `finalize` runs in
   * place of `reconcile` until it says `"done"`. Owned children need none: Kubernetes collects them.
   */
  finalizer?: {
    name: string;
    finalize: NoInfer<(cx: Context<Stored<T>>, object: Stored<T>) => Awaitable<Cleanup>>;
  };
}

/** What `controller` returns, for `defineModule` and for tests. */
export interface Controller<Input = never> {
  readonly name: string;
  readonly declared: Declarations & { for: Kind<unknown, Input>; finalizer?: { name: string } };
  reconcile(host: Host, object: string, config: string): Awaitable<void>;
  finalize(host: Host, object: string, config: string): Awaitable<Cleanup>;
}

/** One primary kind, the function that reconciles it, and all that the function touches. */
export function controller<T, Input>(options: ControllerOptions<T> & { for: Kind<T, Input> }): Controller<Input> {
  function start(host: Host, text: string, config: string): [Context<Stored<T>>, Stored<T>] {
    const object = readObject<T>(options.for, text);
    return [new Context(host, config, options.for, object.metadata.generation), object];
  }
  const { reconcile, finalizer } = options;
  return {
    name: options.name ?? options.for.kind.toLowerCase(),
    declared: options,
    reconcile: (...call) => reconcile(...start(...call)),
    finalize: (...call) => (finalizer ? finalizer.finalize(...start(...call)) : "done"),
  };
}
