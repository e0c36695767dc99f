// wit/controller.wit as TypeScript, with JSON as text. Its comments apply here.

export interface TypeMeta {
  readonly apiVersion: string;
  readonly kind: string;
}

export interface ObjectRef {
  kind: TypeMeta;
  namespace?: string | undefined;
  name: string;
}

export type EventType = "normal" | "warning";
export type Level = "debug" | "info" | "warn" | "error";
export type Pairs = [name: string, value: string][];

/** What `finalize` says: `"pending"` keeps the finalizer, and the run is repeated. */
export type Cleanup = "done" | "pending";

/** How a command ended. */
export interface Output {
  exitCode: number;
  stdout: Uint8Array;
  stderr: Uint8Array;
}

/** The contract's imports. A call that fails throws a `ReconcileError`. */
export interface Host {
  get(target: ObjectRef, options?: string): string | undefined;
  list(kind: TypeMeta, options?: string): string[];
  apply(object: string, options?: string): string;
  create(object: string, options?: string): string;
  patch(target: ObjectRef, body: string, options?: string): string;
  delete(target: ObjectRef, options?: string): void;
  post(target: ObjectRef, subresource: string, body: string): string;
  prune(kind: TypeMeta): ObjectRef[];
  setStatus(status: string): void;
  setCondition(condition: string): void;
  removeCondition(type: string): void;
  requeueAfter(milliseconds: number): void;
  event(type: EventType, reason: string, message: string): void;
  exec(pod: string, command: string[], stdin: Uint8Array, options?: string): Output;
  logs(pod: string, options?: string): string;
  connect(host: string, port: number, options?: string): number;
  startTls(connection: number, options?: string): Uint8Array;
  send(connection: number, data: Uint8Array): void;
  receive(connection: number, most: number, timeout?: number): Uint8Array;
  close(connection: number): void;
  log(level: Level, message: string, fields: Pairs): void;
  count(name: string, labels: Pairs, by: number): void;
  gauge(name: string, labels: Pairs, value: number): void;
}

export type Awaitable<T> = T | Promise<T>;

/** A reason to refuse a request. */
export interface Violation {
  /** A path such as `spec.replicas`, or empty for the object as a whole. */
  field: string;
  message: string;
}

/** The request is refused if there is a violation. */
export interface Verdict {
  violations: readonly Violation[];
  warnings: readonly string[];
}

/** The host patches the object with the difference. With no `before`, that is the request's object. */
export interface Mutation {
  before?: string | undefined;
  after: string;
  warnings: readonly string[];
}

/** The contract's exports: what a project's entry point exports by default. */
export interface Module {
  /** `version` is that of the project's package.json. */
  describe(host: Host, config: string, version?: string): Awaitable<string>;
  reconcile(host: Host, controller: string, object: string, config: string): Awaitable<void>;
  finalize(host: Host, controller: string, object: string, config: string): Awaitable<Cleanup>;
  // The host calls these only if the descriptor announces them.
  validate?(host: Host, webhook: string, request: string, config: string): Awaitable<Verdict>;
  mutate?(host: Host, webhook: string, request: string, config: string): Awaitable<Mutation>;
  convert?(host: Host, object: string, apiVersion: string, config: string): Awaitable<string>;
}
