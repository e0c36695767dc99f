// `Request` and `Response`, with whole bodies: the host buffers them, so there are no streams.

import { Headers } from "headers-polyfill";
import { AbortSignal } from "./abort.js";
import { type Bytes, bytesOf, TextDecoder, TextEncoder } from "./encoding.js";

type Content = string | Bytes | URLSearchParams | null | undefined;
type HeadersInit = ConstructorParameters<typeof Headers>[0];

export interface RequestInit {
  method?: string;
  headers?: HeadersInit;
  body?: Content;
  signal?: AbortSignal | null;
}

interface ResponseInit {
  status?: number;
  statusText?: string;
  headers?: HeadersInit;
}

class Message {
  readonly headers: Headers;
  /** Libraries hand this back to a constructor, so it stands in for the stream. */
  readonly body: Uint8Array | null;
  bodyUsed = false;

  constructor(content: Content, headers: HeadersInit) {
    this.headers = new Headers(headers);
    const [body, type] = extract(content);
    this.body = body && Object.assign(body, { cancel: async () => {} });
    if (type && !this.headers.has("content-type")) this.headers.set("content-type", `${type};charset=UTF-8`);
  }

  async bytes(): Promise<Uint8Array> {
    if (this.bodyUsed) throw new TypeError("the body has been read already");
    this.bodyUsed = this.body !== null;
    return new Uint8Array(this.body ?? []);
  }

  async arrayBuffer(): Promise<ArrayBufferLike> {
    return (await this.bytes()).buffer;
  }

  async text(): Promise<string> {
    return new TextDecoder().decode(await this.bytes());
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }
}

function extract(content: Content): [body: Uint8Array | null, type?: string] {
  if (content === undefined || content === null) return [null];
  if (content instanceof ArrayBuffer || ArrayBuffer.isView(content)) return [bytesOf(content).slice()];
  const type = content instanceof URLSearchParams ? "application/x-www-form-urlencoded" : "text/plain";
  return [new TextEncoder().encode(String(content)), type];
}

export class Request extends Message {
  readonly url: string;
  readonly method: string;
  readonly signal: AbortSignal;
  readonly redirect = "manual";

  constructor(input: Request | URL | string, init: RequestInit = {}) {
    const base = input instanceof Request ? input : undefined;
    super(init.body ?? base?.body, init.headers ?? base?.headers);
    this.url = base?.url ?? new URL(String(input)).href;
    this.method = (init.method ?? base?.method ?? "GET").toUpperCase();
    this.signal = init.signal ?? base?.signal ?? new AbortSignal();
    if (this.body && ["GET", "HEAD"].includes(this.method)) throw new TypeError(`a ${this.method} cannot have a body`);
  }

  clone(): Request {
    return new Request(this);
  }
}

export class Response extends Message {
  readonly status: number;
  readonly statusText: string;
  readonly ok: boolean;
  readonly redirected = false;
  readonly type = "default";
  url = "";

  constructor(content?: Content, { status = 200, statusText = "", headers }: ResponseInit = {}) {
    super(content, headers);
    this.status = status;
    this.statusText = statusText;
    this.ok = status >= 200 && status < 300;
  }

  static json(value: unknown, init: ResponseInit = {}): Response {
    const response = new Response(new TextEncoder().encode(JSON.stringify(value)), init);
    if (!response.headers.has("content-type")) response.headers.set("content-type", "application/json");
    return response;
  }

  clone(): Response {
    return Object.assign(new Response(this.body, this), { url: this.url });
  }
}
