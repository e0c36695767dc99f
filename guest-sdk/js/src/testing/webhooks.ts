// Runs validators, mutators and conversions.

import { typeMeta } from "../context.js";
import type { Host, Verdict } from "../contract.js";
import { convertWith, type Versions } from "../conversion.js";
import { ReconcileError } from "../error.js";
import { parseJson, stringifyJson } from "../json.js";
import type { Admitted, DeepPartial, Kind, Manifest } from "../kind.js";
import type { AdmissionRequest, Mutator, Validator } from "../webhook.js";
import { Run } from "./run.js";
import { runIn, type World } from "./world.js";

/** With only `object` it is a create, with only `oldObject` a delete, and with both an update. */
export interface SampleRequest<Input> extends Partial<Pick<AdmissionRequest, "userInfo" | "dryRun">> {
  object?: Manifest<DeepPartial<Input>>;
  oldObject?: Manifest<DeepPartial<Input>>;
}

type WebhookWorld = Pick<World, "objects" | "config" | "fail">;

/** Runs `validate` once. It rejects with what that throws. */
export function validate<Input>(
  validator: Validator<Input>,
  request: NoInfer<SampleRequest<Input>>,
  world: WebhookWorld = {},
): Promise<Run<Verdict>> {
  return admit(validator.run, validator.declared.for, request, world);
}

/** Runs `mutate` once, on a copy of the object. It rejects with what that throws. */
export async function mutate<Input>(
  mutator: Mutator<Input>,
  request: NoInfer<SampleRequest<Input>>,
  world: WebhookWorld = {},
): Promise<Run<{ object: Admitted<Input>; warnings: readonly string[] }>> {
  const kind = mutator.declared.for;
  const { result, calls } = await admit(mutator.run, kind, request, world);
  const object = parseJson(result.after) as Admitted<Input>;
  kind.definition?.decode({ ...object });
  return new Run({ object, warnings: result.warnings }, calls);
}

/** Takes an object, such as `object` makes, to another version of its kind. */
export async function convert<T>(conversion: Versions, from: Admitted<unknown>, to: Kind<T>): Promise<Admitted<T>> {
  const object = parseJson(await convertWith([conversion], stringifyJson(from), to.apiVersion)) as Admitted<T>;
  if ("spec" in object) to.definition?.decode(object);
  return object;
}

function admit<Input, Result>(
  entry: (host: Host, request: string, config: string) => Promise<Result>,
  kind: Kind,
  sample: SampleRequest<Input>,
  world: WebhookWorld,
): Promise<Run<Result>> {
  const [object, oldObject] = [sample.object, sample.oldObject].map((one) => one && { ...one, ...typeMeta(kind) });
  const { name, namespace } = (object ?? oldObject)?.metadata ?? {};
  const operation = !oldObject ? "CREATE" : object ? "UPDATE" : "DELETE";
  return runIn({ ...world, fetch }, namespace, entry, { ...sample, operation, object, oldObject, name, namespace });
}

function fetch(): never {
  throw new ReconcileError("Forbidden", "a webhook cannot use fetch");
}
