// What the engine makes of the imports in wit/. A failed call throws an Error whose `payload` is the WIT value.

declare module "trimtab:controller/*" {
  type Host = import("./contract.js").Host;
  export function get(...call: Parameters<Host["get"]>): string | null;
  export const list: Host["list"];
  export const apply: Host["apply"];
  export const create: Host["create"];
  export const patch: Host["patch"];
  const remove: Host["delete"];

  export { remove as delete };
  export const post: Host["post"];
  export const prune: Host["prune"];
  export const setStatus: Host["setStatus"];
  export const setCondition: Host["setCondition"];
  export const removeCondition: Host["removeCondition"];
  export function requeueAfter(milliseconds: bigint): void;
  export const event: Host["event"];
  export const exec: Host["exec"];
  export const logs: Host["logs"];
  export const connect: Host["connect"];
  export const startTls: Host["startTls"];
  export const send: Host["send"];
  export const receive: Host["receive"];
  export const close: Host["close"];
  export const log: Host["log"];
  export const count: Host["count"];
  export const gauge: Host["gauge"];
}

declare module "wasi:*" {
  export interface Variant {
    tag: string;
    val?: unknown;
  }
  type Result<T> = { tag: "ok"; val: T } | { tag: "err"; val: Variant };

  export type Pollable = Disposable;
  export function poll(pollables: Pollable[]): Uint32Array;
  export function getEnvironment(): [string, string][];
  export function getDirectories(): [unknown, string][];
  export function now(): bigint;
  export function subscribeInstant(nanoseconds: bigint): Pollable;
  export function getRandomBytes(length: bigint): Uint8Array;

  export interface OutputStream extends Disposable {
    blockingWriteAndFlush(contents: Uint8Array): void;
  }
  export function getStdout(): OutputStream;
  export function getStderr(): OutputStream;

  export class Fields {
    append(name: string, value: Uint8Array): void;
    entries(): [string, Uint8Array][];
  }
  export class OutgoingRequest {
    constructor(headers: Fields);
    body(): OutgoingBody;
    setMethod(method: Variant): void;
    setScheme(scheme: Variant): void;
    setAuthority(authority: string): void;
    setPathWithQuery(target: string): void;
  }
  export class OutgoingBody {
    static finish(body: OutgoingBody, trailers: undefined): void;
    write(): OutputStream;
  }
  export interface FutureIncomingResponse extends Disposable {
    subscribe(): Pollable;
    get(): Result<Result<IncomingResponse>> | undefined;
  }
  export interface IncomingResponse extends Disposable {
    status(): number;
    headers(): Fields & Disposable;
    consume(): Disposable & { stream(): Disposable & { blockingRead(length: bigint): Uint8Array } };
  }
  export function handle(request: OutgoingRequest, options: undefined): FutureIncomingResponse;
}
