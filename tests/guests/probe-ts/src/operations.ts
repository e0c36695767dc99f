// The steps that give a value.

import { getEnvironment } from "wasi:cli/environment@0.2.0";
import { getStderr } from "wasi:cli/stderr@0.2.0";
import { getStdout } from "wasi:cli/stdout@0.2.0";
import { getDirectories } from "wasi:filesystem/preopens@0.2.0";
import { type EventType, type Host, type Level, type ObjectRef, parseJson, type TypeMeta } from "@trimtab/sdk";
import { type Dict, text } from "./scope.js";

const MIB = 1 << 20;
const WRITE_SIZE = 4096;
let uses = 0;

export const OPERATIONS: Record<string, (step: Dict, host: Host) => unknown> = {
  get: (step, host) => parseJson(host.get(target(step), optional(step.options)) ?? "null"),
  list: (step, host) => host.list(kind(step), optional(step.options)).map(parseJson),
  apply: (step, host) => parseJson(host.apply(text(step.object), optional(step.options))),
  create: (step, host) => parseJson(host.create(text(step.object), optional(step.options))),
  patch: (step, host) => parseJson(host.patch(target(step), text(step.body), optional(step.options))),
  delete: (step, host) => host.delete(target(step), optional(step.options)),
  post: (step, host) => parseJson(host.post(target(step), text(step.subresource), text(step.body))),
  prune: (step, host) => host.prune(kind(step)).map(({ kind, namespace, name }) => ({ ...kind, namespace, name })),
  "set-status": (step, host) => host.setStatus(text(step.status)),
  "set-condition": (step, host) => host.setCondition(text(step.condition)),
  "remove-condition": (step, host) => host.removeCondition(text(step.type)),
  "requeue-after": (step, host) => host.requeueAfter(Number(step.ms)),
  event: (step, host) => host.event(step.type as EventType, text(step.reason), text(step.message)),
  log: (step, host) => host.log((step.level ?? "info") as Level, text(step.message), pairs(step.fields)),
  count: (step, host) => host.count(text(step.name), pairs(step.labels), float(step.value)),
  gauge: (step, host) => host.gauge(text(step.name), pairs(step.labels), float(step.value)),
  http,
  exec(step, host) {
    const command = (step.command as unknown[]).map(text);
    const { exitCode, stdout, stderr } = host.exec(text(step.pod), command, encode(step.stdin), optional(step.options));
    return { exitCode, stdout: decode(stdout), stderr: decode(stderr) };
  },
  logs: (step, host) => host.logs(text(step.pod), optional(step.options)),
  connect: (step, host) => host.connect(text(step.host), Number(step.port), optional(step.options)),
  "start-tls": (step, host) => host.startTls(Number(step.connection), optional(step.options)).length,
  send: (step, host) => host.send(Number(step.connection), encode(step.data)),
  receive: ({ connection, most = 4096, timeout }, host) =>
    decode(host.receive(Number(connection), Number(most), timeout as number | undefined)),
  close: (step, host) => host.close(Number(step.connection)),

  echo: ({ value }) => value,
  length: ({ value }) => (Array.isArray(value) ? value : new TextEncoder().encode(text(value))).length,
  text: ({ value, times = 1 }) => text(value).repeat(Number(times)),
  random: () => String(Math.random()),
  now: () => Date.now(),
  instance: () => ++uses,
  ambient: () => ({ variables: getEnvironment().length, files: getDirectories().length }),

  panic(step) {
    throw new Error(text(step.message));
  },
  print(step) {
    const stream = step.stream === "stderr" ? getStderr() : getStdout();
    const bytes = new TextEncoder().encode(text(step.text));
    for (let at = 0; at < bytes.length; at += WRITE_SIZE)
      stream.blockingWriteAndFlush(bytes.slice(at, at + WRITE_SIZE));
  },
  sleep: ({ ms }) => new Promise((resolve) => setTimeout(resolve, Number(ms))),
  spin({ ms = Number.POSITIVE_INFINITY }) {
    const end = Date.now() + Number(ms);
    while (Date.now() < end) Math.hypot(...Array(1000).keys());
  },
  allocate({ mib = Number.POSITIVE_INFINITY }) {
    const held: Uint8Array[] = [];
    while (held.length < Number(mib)) held.push(new Uint8Array(MIB).fill(1));
  },
  recurse: function recurse(): number {
    return recurse() + 1;
  },
};

async function http(step: Dict): Promise<Dict> {
  const request = { method: optional(step.method), headers: pairs(step.headers), body: optional(step.body) };
  const response = await fetch(text(step.url), { ...request, redirect: "manual" });
  return { status: response.status, headers: Object.fromEntries(response.headers), body: await response.text() };
}

function encode(value: unknown): Uint8Array {
  return new TextEncoder().encode(text(value ?? ""));
}

function decode(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes);
}

function kind(step: Dict): TypeMeta {
  return { apiVersion: text(step.apiVersion), kind: text(step.kind) };
}

function target(step: Dict): ObjectRef {
  return { kind: kind(step), namespace: optional(step.namespace), name: text(step.name) };
}

function optional(value: unknown): string | undefined {
  return value === undefined || value === null ? undefined : text(value);
}

function pairs(fields: unknown): [string, string][] {
  return Object.entries(fields ?? {}).map(([name, value]) => [name, text(value)]);
}

function float(value: unknown): number {
  return Number(String(value).replace("inf", "Infinity"));
}
