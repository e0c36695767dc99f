// Takes an object from one version of its kind to another, by way of the hub.

import { typeMeta } from "./context.js";
import type { Awaitable } from "./contract.js";
import { Mismatch } from "./decode.js";
import { ReconcileError } from "./error.js";
import { isObject, parseJson, stringifyJson } from "./json.js";
import type { Admitted, Kind, Manifest, ObjectMeta, Unstructured } from "./kind.js";

/** With no `metadata`, the result gets that of the argument. All else, the status too, is yours to carry over. */
type Step<From, To> = (object: Admitted<From>) => Awaitable<Omit<Manifest<To>, "metadata"> & { metadata?: ObjectMeta }>;

interface Spoke {
  readonly kind: Kind;
  readonly toHub: (object: never) => unknown;
  readonly fromHub: (object: never) => unknown;
}

/** The versions of one custom resource, for `defineModule` and for tests. */
export interface Versions {
  readonly hub: Kind;
  readonly spokes: readonly Spoke[];
}

export interface Conversion<Hub, HubInput> extends Versions {
  /** A conversion that serves this version too. The functions can read nothing, and should lose nothing. */
  spoke<T, Input>(
    kind: Kind<T, Input>,
    steps: { toHub: NoInfer<Step<T, HubInput>>; fromHub: NoInfer<Step<Hub, Input>> },
  ): Conversion<Hub, HubInput>;
}

/** Starts with the hub, the version that is stored. It and its spokes become one CRD. */
export function conversion<Hub, HubInput>(hub: Kind<Hub, HubInput>): Conversion<Hub, HubInput> {
  const of = (spokes: readonly Spoke[]): Conversion<Hub, HubInput> => ({
    hub,
    spokes,
    spoke: (kind, { toHub, fromHub }) => of([...spokes, { kind, toHub, fromHub }]),
  });
  return of([]);
}

export async function convertWith(all: readonly Versions[], text: string, apiVersion: string): Promise<string> {
  const { apiVersion: from, kind } = parseJson(text) as Admitted<unknown>;
  const versions = all.find(({ hub }) => hub.kind === kind && from.startsWith(`${hub.group}/`));
  if (!versions) throw new ReconcileError("UnknownKind", `the module does not convert the ${kind} of ${from}`);
  const [source, target] = [spokeOf(versions, from), spokeOf(versions, apiVersion)];
  if (from === apiVersion) return text;
  const hub = source ? await take(source.toHub, source.kind, versions.hub, text) : text;
  return target ? take(target.fromHub, versions.hub, target.kind, hub) : hub;
}

/** Nothing for the hub. */
function spokeOf({ hub, spokes }: Versions, apiVersion: string): Spoke | undefined {
  const spoke = spokes.find(({ kind }) => kind.apiVersion === apiVersion);
  if (spoke || apiVersion === hub.apiVersion) return spoke;
  throw new ReconcileError("UnknownKind", `${hub.kind} has no version ${apiVersion}`);
}

async function take(step: Spoke["toHub"], from: Kind, to: Kind, text: string): Promise<string> {
  const object = parseJson(text) as Unstructured;
  try {
    from.definition?.decode(object);
  } catch (error) {
    // To work out who owns what, server-side apply converts an object less the applier's fields.
    if (error instanceof Mismatch && object.spec === undefined) return stringifyJson({ ...object, ...typeMeta(to) });
    throw error;
  }
  const result = await step(object as never);
  if (!isObject(result)) throw new TypeError(`the conversion to ${to.apiVersion} must return an object`);
  return stringifyJson({ ...result, ...typeMeta(to), metadata: result.metadata ?? object.metadata });
}
