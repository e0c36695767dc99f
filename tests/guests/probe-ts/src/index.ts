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
import { type Dict, isDue, substitute, text } from "./scope.js";

interface Outcome {
  ok?: unknown;
  error?: { reason: string; message: string; status: unknown };
}

/** Adds what is to be reported of each step to `reported`, and says how the script ended. */
async function play(host: Host, script: unknown, given: Dict, reported: unknown[]): Promise<Cleanup> {
  const results: (Outcome | null)[] = [];
  const scope = { ...given, results };
  for (const step of (script ?? []) as Dict[]) {
    let outcome: Outcome | null = null;
    const turns = isDue(step, scope) ? Number(substitute(step.repeat ?? 1, scope)) : 0;
    for (let i = 0; i < turns && !outcome?.error; i++) {
      const filled = substitute(step, { ...scope, i }) as Dict;
      if (filled.op === "return") return "done";
      if (filled.op === "pending") return "pending";
      if (filled.op === "fail") throw failure(filled);
      outcome = await perform(host, filled);
    }
    results.push(outcome);
    reported.push(step.quiet && outcome && !outcome.error ? { ok: null } : outcome);
    if (step.must && outcome?.error) throw new ReconcileError(outcome.error.reason, outcome.error.message);
  }
  return "done";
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

async function run(call: "reconcile" | "finalize", ...given: Parameters<Module["finalize"]>): Promise<Cleanup> {
  const [host, controller, objectText, configText] = given;
  const object = parseJson(objectText) as { metadata: ObjectMeta };
  const config = parseJson(configText) as Dict;
  const { uid, resourceVersion, generation = null, annotations } = object.metadata;
  if (!config.quiet) host.log("info", `probe:begin ${stringifyJson({ call, uid, resourceVersion, generation })}`, []);
  const own = annotations?.[`probe/${call}`];
  const reported: unknown[] = [];
  let killed = false;
  try {
    return await play(
      host,
      own === undefined ? config[call] : parseJson(own),
      { controller, object, config },
      reported,
    );
  } catch (error) {
    killed = !(error instanceof ReconcileError);
    throw error;
  } finally {
    if (!config.quiet && !killed) report(host, reported);
  }
}

export default {
  async describe(host, configText) {
    const config = parseJson(configText) as Dict;
    await play(host, config.describe, { config }, []);
    if (config.descriptor === undefined) throw new ReconcileError("InvalidConfig", "the config has no descriptor");
    return text(config.descriptor);
  },
  reconcile: async (...given) => void (await run("reconcile", ...given)),
  finalize: (...given) => run("finalize", ...given),
} satisfies Module;
