// The probe in TypeScript. tests/guests/probe/README.md is its protocol.

import {
  type Cleanup,
  type Host,
  type Module,
  type ObjectMeta,
  parseJson,
  ReconcileError,
  type Retry,
  stringifyJson,
} from "@trimtab/sdk";
import { OPERATIONS } from "./operations.js";
import { report } from "./report.js";
import { type Dict, isDue, isObject, lookUp, substitute, text } from "./scope.js";

interface Outcome {
  ok?: unknown;
  error?: { reason: string; message: string; status: unknown };
}

interface Ending {
  cleanup: Cleanup;
  /** The value of the last result, if that is an object. */
  answer: Dict;
}

/** Adds what is to be reported of each step to `reported`, and says how the script ended. */
async function play(host: Host, script: unknown, given: Dict, reported: unknown[]): Promise<Ending> {
  const results: (Outcome | null)[] = [];
  const scope = { ...given, results };
  const ending = (cleanup: Cleanup): Ending => {
    const value = results.at(-1)?.ok;
    return { cleanup, answer: isObject(value) ? value : {} };
  };
  for (const step of (script ?? []) as Dict[]) {
    let outcome: Outcome | null = null;
    const turns = isDue(step, scope) ? Number(substitute(step.repeat ?? 1, scope)) : 0;
    for (let i = 0; i < turns && !outcome?.error; i++) {
      const filled = substitute(step, { ...scope, i }) as Dict;
      if (filled.op === "return") return ending("done");
      if (filled.op === "pending") return ending("pending");
      if (filled.op === "fail") throw failure(filled);
      outcome = await perform(host, filled);
    }
    results.push(outcome);
    reported.push(step.quiet && outcome && !outcome.error ? { ok: null } : outcome);
    if (step.must && outcome?.error) throw new ReconcileError(outcome.error.reason, outcome.error.message);
  }
  return ending("done");
}

async function perform(host: Host, step: Dict): Promise<Outcome> {
  const operation = OPERATIONS[text(step.op)];
  if (!operation) throw new Error(`unknown op ${text(step.op)}`);
  try {
    return { ok: (await operation(step, host)) ?? null };
  } catch (error) {
    if (!(error instanceof ReconcileError)) throw error;
    return { error: { reason: error.reason, message: error.message, status: error.status ?? null } };
  }
}

function failure({ reason = "", message = "", retry }: Dict): ReconcileError {
  const when = typeof retry === "bigint" ? Number(retry) : (retry as Retry | undefined);
  return new ReconcileError(text(reason), text(message), { retry: when });
}

async function run(call: string, host: Host, given: Dict, configText: string): Promise<Ending> {
  const config = parseJson(configText) as Dict;
  const metadata = (lookUp(given, "/object/metadata") ?? {}) as ObjectMeta;
  const { uid = null, resourceVersion = null, generation = null, annotations } = metadata;
  if (!config.quiet) host.log("info", `probe:begin ${stringifyJson({ call, uid, resourceVersion, generation })}`, []);
  const own = annotations?.[`probe/${call}`];
  const reported: unknown[] = [];
  let killed = false;
  try {
    return await play(host, own === undefined ? config[call] : parseJson(own), { ...given, config }, reported);
  } catch (error) {
    killed = !(error instanceof ReconcileError);
    throw error;
  } finally {
    if (!config.quiet && !killed) report(host, reported);
  }
}

function admission(webhook: string, requestText: string): Dict {
  const request = parseJson(requestText) as Dict;
  return { webhook, request, object: request.object ?? request.oldObject ?? null };
}

function listOf<T>(value: unknown): T[] {
  return Array.isArray(value) ? value : [];
}

export default {
  async describe(host, configText) {
    const config = parseJson(configText) as Dict;
    await play(host, config.describe, { config }, []);
    if (config.descriptor === undefined) throw new ReconcileError("InvalidConfig", "the config has no descriptor");
    return text(config.descriptor);
  },
  async reconcile(host, controller, object, config) {
    await run("reconcile", host, { controller, object: parseJson(object) }, config);
  },
  async finalize(host, controller, object, config) {
    return (await run("finalize", host, { controller, object: parseJson(object) }, config)).cleanup;
  },
  async validate(host, webhook, request, config) {
    const { answer } = await run("validate", host, admission(webhook, request), config);
    const violations = listOf<Dict>(answer.violations).map(({ field, message }) => ({
      field: text(field ?? ""),
      message: text(message ?? ""),
    }));
    return { violations, warnings: listOf(answer.warnings).map(text) };
  },
  async mutate(host, webhook, request, config) {
    const scope = admission(webhook, request);
    const { before, after, warnings } = (await run("mutate", host, scope, config)).answer;
    return {
      before: before == null ? undefined : text(before),
      after: text(after ?? scope.object),
      warnings: listOf(warnings).map(text),
    };
  },
  async convert(host, object, apiVersion, config) {
    const { answer } = await run("convert", host, { apiVersion, object: parseJson(object) }, config);
    return text(answer.converted ?? object);
  },
} satisfies Module;
