// `fetch` on wasi:http. Its errors never quote a header, a query or a body.
//
// The host traps if a resource is dropped before its children, hence `using` throughout.

import { handle } from "wasi:http/outgoing-handler@0.2.0";
import {
  Fields,
  type FutureIncomingResponse,
  type IncomingResponse,
  OutgoingBody,
  OutgoingRequest,
  type Variant,
} from "wasi:http/types@0.2.0";
import { ReconcileError } from "../error.js";
import { valueAt } from "../json.js";
import { writeAll } from "./console.js";
import { fromLatin1, toLatin1 } from "./encoding.js";
import { readiness, running } from "./loop.js";
import { Request, type RequestInit, Response } from "./messages.js";

const READ_SIZE = 1n << 20n;
const NAMED_METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "PATCH"];
/** The host writes these itself. */
const FRAMING_HEADERS = ["connection", "content-length", "host", "keep-alive", "transfer-encoding"];

export async function fetch(input: Request | URL | string, init?: RequestInit): Promise<Response> {
  if (!running) throw new Error("top-level code runs at build time, and cannot fetch: do that in a run");
  const request = new Request(input, init);
  request.signal.throwIfAborted();
  using reply = send(request, request.body ?? new Uint8Array());
  using arrival = reply.subscribe();
  await readiness(arrival, request.signal);
  const outcome = reply.get();
  if (outcome?.tag !== "ok") throw failure();
  if (outcome.val.tag === "err") throw failure(outcome.val.val);
  using incoming = outcome.val.val;
  using fields = incoming.headers();
  const headers = fields.entries().map(([name, value]): [string, string] => [name, toLatin1(value)]);
  return Object.assign(new Response(read(incoming), { status: incoming.status(), headers }), { url: request.url });
}

function send(request: Request, content: Uint8Array): FutureIncomingResponse {
  const outgoing = headOf(request, content.length);
  const body = outgoing.body();
  let reply: FutureIncomingResponse;
  try {
    reply = handle(outgoing, undefined);
  } catch (thrown) {
    throw failure(valueAt(thrown, "payload") as Variant);
  }
  try {
    writeAll(body.write(), content);
    OutgoingBody.finish(body, undefined);
  } catch {
    // A refusal closes the body early, and the reply says why.
  }
  return reply;
}

function headOf({ method, headers, url }: Request, length: number): OutgoingRequest {
  const { protocol, host, pathname, search } = new URL(url);
  if (protocol !== "http:" && protocol !== "https:") {
    throw new ReconcileError("Invalid", `fetch takes an http or https URL, not ${protocol}`);
  }
  const fields = new Fields();
  const given = [...headers].filter(([name]) => !FRAMING_HEADERS.includes(name));
  if (length > 0) given.push(["content-length", String(length)]);
  for (const [name, value] of given) {
    orInvalid(`the header ${name}`, () => fields.append(name, fromLatin1(value)));
  }
  const outgoing = new OutgoingRequest(fields);
  orInvalid("this method or URL", () => {
    outgoing.setMethod(NAMED_METHODS.includes(method) ? { tag: method.toLowerCase() } : { tag: "other", val: method });
    outgoing.setScheme({ tag: protocol === "http:" ? "HTTP" : "HTTPS" });
    outgoing.setAuthority(host);
    outgoing.setPathWithQuery(pathname + search);
  });
  return outgoing;
}

function orInvalid(what: string, set: () => void): void {
  try {
    set();
  } catch {
    throw new ReconcileError("Invalid", `the host does not let a module send ${what}`);
  }
}

function read(incoming: IncomingResponse): Uint8Array {
  using body = incoming.consume();
  using stream = body.stream();
  const chunks: Uint8Array[] = [];
  try {
    for (;;) chunks.push(stream.blockingRead(READ_SIZE));
  } catch (thrown) {
    if (valueAt(thrown, "payload.tag") !== "closed") throw failure();
  }
  const whole = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}

/** The host words a refusal as `Reason: message`. */
function failure(code?: Variant): ReconcileError {
  const text = typeof code?.val === "string" ? code.val : (code?.tag ?? "the exchange ended early");
  const [, reason = "HttpError", message = text] = /^([A-Z][A-Za-z]*): (.*)$/s.exec(text) ?? [];
  return new ReconcileError(reason, message);
}
