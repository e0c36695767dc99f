// The API's JSON, as engine/report writes it. Only the type checker reads this file.

export type State = "Running" | "Failing" | "Degraded" | "Loading" | "Standby" | "Suspended" | "Stopped" | "Blocked";
export type Tone = "good" | "warn" | "bad" | "info" | "quiet";

/** An empty name stands for a list. */
export interface Ref {
  apiVersion: string;
  kind: string;
  namespace: string | null;
  name: string;
}

export interface Usage {
  name: string;
  unit: "bytes" | "seconds" | "count";
  used: number;
  limit: number;
}

export interface Summary {
  name: string;
  module: string | null;
  version: string | null;
  state: State;
  reason: string | null;
  message: string | null;
  queued: number;
  running: number;
  runs: number;
  /** Of all its runs since the host started. */
  failures: number;
  failing: { objects: number; reason: string | null };
  /** What the module asks for and is not granted. */
  lacks: string[];
  usage: Usage[];
}

export interface Handlers {
  handlers: Summary[];
  namespace: string | null;
  unreachable: string[];
  viewer: string | null;
  missingRule: string | null;
}

export interface Controller {
  name: string;
  apiVersion: string;
  kind: string;
  selector: string;
  workers: number;
  queued: number;
  running: number;
}

export interface Webhook {
  name: string;
  type: string;
  for: { apiVersion: string; kind: string };
  operations: string[];
  failurePolicy: string;
}

export interface Handler extends Summary {
  digest: string | null;
  controllers: Controller[];
  webhooks: Webhook[];
  converters: { group: string; kind: string }[];
  problems: { reason: string; message: string }[];
  filter: string;
  objects: Primary[];
  objectCount: number;
  matchCount: number;
}

/** How a primary stands now. */
export interface Standing {
  failure?: { reason: string; message: string };
  ready?: { status: string; reason: string };
}

export interface Primary extends Standing {
  object: Ref;
  controller: string;
  runs: number;
  began?: string;
  end?: End;
}

export interface End {
  outcome: "succeeded" | "pending" | "failed";
  reason?: string;
  message?: string;
  text: string;
}

export interface Step {
  function: string;
  access: "read" | "write" | "http";
  object: Ref | null;
  detail: string;
  isChild: boolean;
  effect: string;
  text: string;
}

export interface Run {
  number: number;
  function: "reconcile" | "finalize";
  began: string;
  waitedSeconds: number;
  seconds: number;
  cpuSeconds: number;
  memoryBytes: number;
  wrote: boolean;
  causes: { type: string; text: string; object?: Ref }[];
  steps: Step[];
  stepsLeftOut: number;
  end: End;
}

export interface Recording {
  run: number;
  began: string;
  failed: boolean;
  bytes: number;
}

export interface Finding extends Standing {
  handler: string;
  role: "primary" | "child" | "written" | "read" | "unknown";
  idle: { reason: string; text: string } | null;
  controller?: string;
  object?: Ref;
  primary?: Ref;
  runs?: Run[];
  writtenBy?: Run | null;
  recordings?: Recording[];
  waitingOn?: { object: Ref; text: string }[];
  waitingOnMore?: number;
  next?: { state: string; at: string | null; failures: number; text: string };
}

export interface Why {
  findings: Finding[];
  leftOut: number;
  unreachable: string[];
}

/** What to ask for and how to show it. All of a page's state is in the address. */
export interface Page<Answer> {
  title(query: URLSearchParams): string;
  request(query: URLSearchParams): string;
  /** `first` is the answer that the page was opened with. */
  view(answer: Answer, query: URLSearchParams, first: Answer): import("./dom.js").Child;
}
