// Validating and mutating webhooks.

import { Context } from "./context.js";
import type { Awaitable, Host, Mutation, Verdict, Violation } from "./contract.js";
import type { Grant } from "./controller.js";
import { Mismatch } from "./decode.js";
import { ReconcileError } from "./error.js";
import { parseJson, stringifyJson } from "./json.js";
import type { Admitted, Kind, Unstructured } from "./kind.js";

export type Operation = "CREATE" | "UPDATE" | "DELETE";

/** A write that the API server has not yet stored. */
export interface AdmissionRequest<T = Unstructured> {
  operation: Operation;
  /** The object as it would be. A delete has none. */
  object: Admitted<T> | undefined;
  /** The object as it is stored. A create has none. */
  oldObject: Admitted<T> | undefined;
  userInfo: { username?: string; uid?: string; groups?: string[]; extra?: Record<string, string[]> };
  dryRun: boolean;
  /** Absent if the kind has no namespaces. */
  namespace: string | undefined;
  /** A create with `generateName` may have none yet. */
  name: string | undefined;
}

/**
 * What a webhook can do: read, warn and log. Reads ask the API server, as the Handler's account, and
 * work in the request's namespace unless they name another.
 */
export interface WebhookContext<T = Unstructured> extends Pick<Context, "get" | "list" | "config" | "log"> {
  readonly request: AdmissionRequest<T>;
  /** Sends a warning to whoever made the request. kubectl prints it. */
  warn(warning: string): void;
}

interface Declarations {
  /** The kind whose writes it sees. It needs no rule for it, and brings no CRD. */
  for: Kind;
  /** The default is the kind in lower case. A validator and a mutator may share a name. */
  name?: string;
  /** The default is `CREATE` and `UPDATE`. */
  operations?: readonly Operation[];
  /** What the API server does when the function throws, or cannot be reached. The default is `"Fail"`. */
  failurePolicy?: "Fail" | "Ignore";
  /** Kinds that the function gets and lists. */
  reads?: readonly Kind[];
  /** For when `reads` would be too much. */
  allows?: readonly Grant[];
}

export interface ValidatorOptions<T> extends Declarations {
  /** Gets the new object, or on a delete the stored one. Any violation refuses it. To throw is no verdict. */
  validate: NoInfer<(cx: WebhookContext<T>, object: Admitted<T>) => Awaitable<readonly Violation[]>>;
}

export interface MutatorOptions<Input> extends Declarations {
  operations?: readonly Exclude<Operation, "DELETE">[];
  /** Changes the object in place. It is checked, but is as it was written: the schema fills in and drops nothing. */
  mutate: NoInfer<(cx: WebhookContext<Input>, object: Admitted<Input>) => Awaitable<void>>;
}

interface Hook<Type, Input, Answer> {
  readonly type: Type;
  readonly name: string;
  readonly declared: Declarations & { for: Kind<unknown, Input> };
  run(host: Host, request: string, config: string): Promise<Answer>;
}

/** What `validator` returns, for `defineModule` and for tests. */
export type Validator<Input = never> = Hook<"validating", Input, Verdict>;
/** What `mutator` returns, for `defineModule` and for tests. */
export type Mutator<Input = never> = Hook<"mutating", Input, Mutation>;
export type Webhook = Validator | Mutator;

/** One kind, and the function that allows or refuses writes of it. */
export function validator<T, Input>(options: ValidatorOptions<T> & { for: Kind<T, Input> }): Validator<Input> {
  const kind: Kind = options.for;
  async function run(host: Host, text: string, config: string): Promise<Verdict> {
    const request = readRequest<T>(text);
    const { object, oldObject } = request;
    try {
      if (object) kind.definition?.decode(object);
    } catch (error) {
      if (error instanceof Mismatch) return { violations: error.violations("spec"), warnings: [] };
      throw error;
    }
    // Only the new object is the requester's to mend, so this one's mismatch is no verdict.
    if (oldObject) checkStored(kind, oldObject);
    const warnings: string[] = [];
    const cx = contextOf(new Context(host, config, kind, undefined), request, warnings);
    return { violations: checked(await options.validate(cx, present(object ?? oldObject))), warnings };
  }
  return { type: "validating", name: options.name ?? kind.kind.toLowerCase(), declared: options, run };
}

/** One kind, and the function that changes its objects before they are stored. */
export function mutator<T, Input>(options: MutatorOptions<Input> & { for: Kind<T, Input> }): Mutator<Input> {
  const kind: Kind = options.for;
  async function run(host: Host, text: string, config: string): Promise<Mutation> {
    const request = readRequest<Input>(text);
    const object = present(request.object);
    // What a schema puts out may be no valid input, so it goes to a shallow copy. Numbers are still fitted in place.
    kind.definition?.decode({ ...object });
    if (request.oldObject) checkStored(kind, { ...request.oldObject });
    const before = kind.definition && stringifyJson(object);
    const warnings: string[] = [];
    const cx = contextOf(new Context(host, config, kind, undefined), request, warnings);
    const result: unknown = await options.mutate(cx, object);
    if (result !== undefined && result !== object) {
      throw new TypeError("mutate must return nothing: change the object in place");
    }
    return { before, after: stringifyJson(object), warnings };
  }
  return { type: "mutating", name: options.name ?? kind.kind.toLowerCase(), declared: options, run };
}

function readRequest<T>(text: string): AdmissionRequest<T> {
  const { operation, object, oldObject, userInfo, dryRun, namespace, name } = parseJson(text) as AdmissionRequest<T>;
  return {
    operation,
    object: object ?? undefined,
    oldObject: oldObject ?? undefined,
    userInfo: userInfo ?? {},
    dryRun: dryRun ?? false,
    namespace: namespace || undefined,
    name: name || undefined,
  };
}

function contextOf<T>(run: Context, request: AdmissionRequest<T>, warnings: string[]): WebhookContext<T> {
  return {
    request,
    warn: (warning) => void warnings.push(warning),
    get: run.get.bind(run),
    list: run.list.bind(run),
    config: run.config.bind(run),
    log: run.log.bind(run),
  };
}

function checkStored(kind: Kind, object: Unstructured): void {
  try {
    kind.definition?.decode(object);
  } catch (error) {
    throw error instanceof Mismatch ? new ReconcileError(error.reason, `the stored ${error.message}`) : error;
  }
}

function present<T>(object: T | undefined): T {
  if (object === undefined) throw new ReconcileError("InvalidObject", "the request has no object");
  return object;
}

/** A build checks no types, and a `false` or a forgotten `return` must not pass for consent. */
function checked(result: readonly Violation[]): Violation[] {
  const fits = (one: Violation): boolean => typeof one?.field === "string" && typeof one.message === "string";
  if (Array.isArray(result) && result.every(fits)) return result;
  throw new TypeError("validate must return a list of { field, message }, which is empty to allow the request");
}
