import type * as z from "zod";
import type { Condition } from "./condition.js";
import { bytesOf, Connection, whole } from "./connection.js";
import type { EventType, Host, Level, ObjectRef, Output, Pairs, TypeMeta } from "./contract.js";
import { decode } from "./decode.js";
import { isObject, parseJson, stringifyJson } from "./json.js";
import type { DeepPartial, Kind, Manifest, StatusOf, Stored, Unstructured } from "./kind.js";
import type {
  ApplyOptions,
  CreateOptions,
  DeleteOptions,
  ExecOptions,
  Fields,
  GetOptions,
  InNamespace,
  ListOptions,
  LogsOptions,
  PatchOptions,
} from "./options.js";

const EVENT_TYPES: EventType[] = ["normal", "warning"];
const LEVELS: Level[] = ["debug", "info", "warn", "error"];

type MetadataOnly = { metadataOnly: true };
type Metadata = Stored<unknown>;

/**
 * What a run can do. Calls block, and throw a `ReconcileError` if they fail. Each must be covered by
 * the controller's declarations. `Primary` is the type of the object that is being reconciled.
 */
export class Context<Primary = Unstructured> {
  readonly #host: Host;
  readonly #config: string;
  readonly #kind: Kind;
  readonly #generation: number | undefined;

  constructor(host: Host, config: string, kind: Kind, generation: number | undefined) {
    this.#host = host;
    this.#config = config;
    this.#kind = kind;
    this.#generation = generation;
  }

  /** The Handler's `spec.config`. Give the schema to `defineModule` too, to refuse a bad one at load. */
  config<Schema extends z.ZodType>(schema: Schema): z.output<Schema> {
    return readConfig(schema, this.#config);
  }

  /** Reads an object from the cache. The run is repeated when it appears, changes or goes. */
  get(kind: Kind, name: string, options: GetOptions & MetadataOnly): Metadata | undefined;
  get<T>(kind: Kind<T>, name: string, options?: GetOptions): Stored<T> | undefined;
  get(kind: Kind, name: string, options: GetOptions & Partial<MetadataOnly> = {}): Metadata | undefined {
    const text = this.#host.get(...split(kind, name, options));
    return text === undefined ? undefined : readObject(kind, text, options.metadataOnly);
  }

  /** Reads a subresource, such as `scale`, from the API server. It is polled. */
  getSubresource(kind: Kind, name: string, subresource: string, options: GetOptions = {}): Unstructured | undefined {
    const all = { ...options, subresource };
    const text = this.#host.get(...split(kind, name, all));
    return text === undefined ? undefined : (parseJson(text) as Unstructured);
  }

  /** Lists objects from the cache, by namespace and name. The run is repeated when the answer would change. */
  list(kind: Kind, options: ListOptions & MetadataOnly): Metadata[];
  list<T>(kind: Kind<T>, options?: ListOptions): Stored<T>[];
  list(kind: Kind, options?: ListOptions & Partial<MetadataOnly>): Metadata[] {
    const texts = this.#host.list(typeMeta(kind), optional(options));
    return texts.map((text) => readObject(kind, text, options?.metadataOnly));
  }

  /**
   * Makes an owned child by server-side apply, returns it as it now is, and subscribes to it.
   * Nothing is sent when nothing would change, so apply everything in every run.
   */
  apply<T, Input>(kind: Kind<T, Input>, object: NoInfer<Manifest<Input>>, options?: ApplyOptions): Stored<T>;
  /** Sets some fields of someone else's object, or of a subresource. */
  apply<T, Input>(
    kind: Kind<T, Input>,
    object: NoInfer<Manifest<DeepPartial<Input>>>,
    options: ApplyOptions & ({ ownership: "none" } | { subresource: string }),
  ): Stored<T>;
  apply(kind: Kind, object: object, options?: ApplyOptions): Metadata {
    const reply = this.#host.apply(manifest(kind, object), optional(options));
    return readObject(kind, reply, options?.subresource !== undefined);
  }

  /** Creates an owned child and subscribes to it: for `generateName`, and for things made once. */
  create<T, Input>(kind: Kind<T, Input>, object: NoInfer<Manifest<Input>>, options?: CreateOptions): Stored<T> {
    return readObject(kind, this.#host.create(manifest(kind, object), optional(options)));
  }

  /** Patches an object and returns the reply. Unlike an apply, a patch is sent every time. */
  patch(kind: Kind, name: string, body: object, options: PatchOptions & { subresource: string }): Unstructured;
  patch<T>(kind: Kind<T>, name: string, body: object, options?: PatchOptions): Stored<T>;
  patch(kind: Kind, name: string, body: object, options: PatchOptions = {}): object {
    const [target, rest] = split(kind, name, options);
    return readObject(kind, this.#host.patch(target, stringifyJson(body), rest), options.subresource !== undefined);
  }

  /** Deletes an object. One that is already gone is no error. */
  delete(kind: Kind, name: string, options: DeleteOptions = {}): void {
    this.#host.delete(...split(kind, name, options));
  }

  /** Posts to a subresource, such as a Pod's `eviction`, and returns the reply. */
  post(kind: Kind, name: string, subresource: string, body: object, options: InNamespace = {}): Unstructured {
    const [target] = split(kind, name, options);
    return parseJson(this.#host.post(target, subresource, stringifyJson(body))) as Unstructured;
  }

  /**
   * Deletes the primary's children of this kind that this run has not named in a `get`, `apply`,
   * `create` or `patch`, and returns them. Call it last. It refuses if a write of this run has failed.
   */
  prune(kind: Kind): ObjectRef[] {
    return this.#host.prune(typeMeta(kind));
  }

  /**
   * Runs a program in a Pod, with no shell, and waits for its end. An exit code other than 0 is no error. The
   * arguments show in the cluster's audit log, so pass secrets on `stdin`. It needs `get` and `create` on `exec`.
   */
  exec(pod: string, command: readonly string[], { stdin = "", ...options }: ExecOptions = {}): Output {
    return this.#host.exec(pod, [...command], bytesOf(stdin), optional(options));
  }

  /** A Pod's log as it is now. It needs `get` on `log`. */
  logs(pod: string, options?: LogsOptions): string {
    return this.#host.logs(pod, optional(options));
  }

  /**
   * Opens a TCP connection. `NAME.NAMESPACE.pod` is a Pod and `NAME.NAMESPACE.svc` a Service, which need `get` and
   * `create` on `portforward`. Any other host needs `egress` with the protocol `"tcp"`.
   */
  connect(host: string, port: number, options?: { timeoutMs?: number }): Connection {
    return new Connection(this.#host, this.#host.connect(host, whole(port, 65535), optional(options)));
  }

  /**
   * Sets the primary's whole status, except that conditions merge by type with those already there.
   * It fills in `observedGeneration` if the kind's `status` schema has that field.
   */
  setStatus(status: unknown extends StatusOf<Primary> ? object : StatusOf<Primary>): void {
    const whole = { ...(status as Unstructured) };
    if (this.#kind.definition?.observesGeneration) whole.observedGeneration ??= this.#generation;
    if (Array.isArray(whole.conditions)) whole.conditions = whole.conditions.map((one) => this.#stamped(one));
    this.#host.setStatus(stringifyJson(whole));
  }

  /** Sets one of the primary's conditions, and leaves the rest of its status alone. */
  setCondition(condition: Condition): void {
    this.#host.setCondition(stringifyJson(this.#stamped(condition)));
  }

  /** Removes one of the primary's conditions, and leaves the rest of its status alone. */
  removeCondition(type: string): void {
    this.#host.removeCondition(type);
  }

  /** Asks for another run if this one succeeds; the earliest request counts. What a run reads needs no polling. */
  requeueAfter(milliseconds: number): void {
    this.#host.requeueAfter(milliseconds);
  }

  /** Records an Event about the primary. Equal Events merge. It needs no declaration. */
  event(type: EventType, reason: string, message: string): void {
    this.#host.event(oneOf(EVENT_TYPES, type), reason, message);
  }

  /** Logs a line. The host adds the handler, the controller and the primary's name. */
  log(level: Level, message: string, fields: Fields = {}): void {
    this.#host.log(oneOf(LEVELS, level), message, pairs(fields));
  }

  /** Adds to the counter `trimtab_guest_NAME_total`. */
  count(name: string, by = 1, labels: Fields = {}): void {
    this.#host.count(name, pairs(labels), Number(by));
  }

  /** Sets the gauge `trimtab_guest_NAME`, which lives as long as the primary. */
  gauge(name: string, value: number, labels: Fields = {}): void {
    this.#host.gauge(name, pairs(labels), Number(value));
  }

  #stamped(condition: Condition): Condition {
    const { definition, group } = this.#kind;
    // The conditions of Deployments, Jobs and others in the old groups lack the field.
    if (!(definition?.conditionsObserveGeneration ?? group.includes("."))) return condition;
    return { ...condition, observedGeneration: condition.observedGeneration ?? this.#generation };
  }
}

export function readConfig<Schema extends z.ZodType>(schema: Schema, text: string): z.output<Schema> {
  return decode(schema, parseJson(text), "InvalidConfig", "config");
}

/** A `partial` object, such as metadata alone or a subresource, is not held to the kind's schema. */
export function readObject<T>(kind: Kind<T>, text: string, partial = false): Stored<T> {
  const object = parseJson(text);
  if (!partial && isObject(object)) kind.definition?.decode(object);
  return object as Stored<T>;
}

export function typeMeta({ apiVersion, kind }: TypeMeta): TypeMeta {
  return { apiVersion, kind };
}

function manifest(kind: Kind, object: object): string {
  return stringifyJson({ ...object, apiVersion: kind.apiVersion, kind: kind.kind });
}

/** The contract has the namespace in the target, and not among the options. */
function split(kind: Kind, name: string, { namespace, ...rest }: InNamespace): [ObjectRef, string | undefined] {
  if (typeof name !== "string") throw new TypeError(`the name of a ${kind.kind} must be a string, not ${name}`);
  return [{ kind: typeMeta(kind), namespace, name }, optional(rest)];
}

function optional(options: object | undefined): string | undefined {
  return options && Object.keys(options).length > 0 ? stringifyJson(options) : undefined;
}

/** A build checks no types, and the engine would trap on another word, with no stack trace. */
function oneOf<Word extends string>(words: Word[], word: Word): Word {
  if (words.includes(word)) return word;
  throw new TypeError(`"${word}" is not one of ${words.join(", ")}`);
}

function pairs(fields: Fields): Pairs {
  return Object.entries(fields).map(([name, value]) => [name, String(value)]);
}
