// Turns declarations into the descriptor. No run comes here.

import type { IPolicyRule } from "kubernetes-models/rbac.authorization.k8s.io/v1/PolicyRule";
import { typeMeta } from "./context.js";
import type { Controller, Grant, Verb } from "./controller.js";
import type { Versions } from "./conversion.js";
import { ReconcileError } from "./error.js";
import { stringifyJson, valueAt } from "./json.js";
import type { Kind, Unstructured } from "./kind.js";
import { withVersions } from "./versions.js";
import type { Webhook } from "./webhook.js";

const READ: Verb[] = ["get", "list", "watch"];
const OWN: Verb[] = [...READ, "create", "patch", "delete"];

export interface Parts {
  controllers?: readonly Controller[];
  /** Validators and mutators. */
  webhooks?: readonly Webhook[];
  /** One for each custom resource that has several versions. */
  conversions?: readonly Versions[];
  /** Where `fetch` may go. The Handler and the host must allow it too. */
  egress?: readonly { host: string; port: number; protocol?: "http" | "tcp" }[];
  /** Rules that a controller cannot spell, such as those with `resourceNames`. */
  rules?: readonly IPolicyRule[];
  /** The same, for cluster-scoped kinds. */
  clusterRules?: readonly IPolicyRule[];
  /** More CRDs to bring: custom resources, or whole manifests. One here replaces a primary's of that name. */
  crds?: readonly (Kind | Unstructured)[];
}

export function descriptorOf(name: string, version: string | undefined, parts: Parts): Unstructured {
  const { controllers = [], webhooks = [], conversions = [] } = parts;
  const twice = controllers.find((one, index) => controllers.findIndex((other) => other.name === one.name) < index);
  if (twice) throw invalid(`two controllers are called "${twice.name}": give one of them a \`name\``);
  const grants = [...controllers.flatMap(grantsOf), ...webhooks.flatMap(webhookGrantsOf)];
  return {
    name,
    version,
    controllers: controllers.map(entryOf),
    webhooks: unlessEmpty(webhooks.map(webhookOf)),
    converters: unlessEmpty(conversions.map(converterOf)),
    rules: [...rulesOf(grants, "Namespaced"), ...(parts.rules ?? [])],
    clusterRules: unlessEmpty([...rulesOf(grants, "Cluster"), ...(parts.clusterRules ?? [])]),
    egress: unlessEmpty(parts.egress ?? []),
    crds: unlessEmpty(crdsOf(parts)),
  };
}

function entryOf({ name, declared }: Controller): Unstructured {
  const { labels, fields, failureCondition, workers, resync } = declared;
  return {
    name,
    for: { ...typeMeta(declared.for), labels, fields },
    finalizer: declared.finalizer?.name,
    ignoreStatusChanges: declared.ignoreStatusChanges || undefined,
    failureCondition,
    workers,
    resync,
  };
}

function grantsOf({ declared }: Controller): Grant[] {
  const { for: primary, finalizer, status, failureCondition, reads = [], owns = [], allows = [] } = declared;
  return [
    { kind: primary, verbs: finalizer ? [...READ, "patch"] : READ },
    { kind: primary, subresource: "status", verbs: status || failureCondition ? ["patch"] : [] },
    ...reads.map((kind) => ({ kind, verbs: READ })),
    ...owns.map((kind) => ({ kind, verbs: OWN })),
    ...allows,
  ];
}

function webhookOf({ name, type, declared }: Webhook, index: number, all: readonly Webhook[]): Unstructured {
  if (all.findIndex((other) => other.name === name && other.type === type) < index) {
    throw invalid(`two ${type} webhooks are called "${name}": give one of them a \`name\``);
  }
  const { for: kind, operations, failurePolicy } = declared;
  return { name, type, for: { ...typeMeta(kind), resource: kind.plural }, operations, failurePolicy };
}

/** Its reads are live, so it has no use for `watch`. */
function webhookGrantsOf({ declared: { reads = [], allows = [] } }: Webhook): Grant[] {
  return [...reads.map((kind): Grant => ({ kind, verbs: ["get", "list"] })), ...allows];
}

function converterOf({ hub: { group, kind } }: Versions, index: number, all: readonly Versions[]): Unstructured {
  if (all.findIndex(({ hub }) => hub.group === group && hub.kind === kind) < index) {
    throw invalid(`${kind}.${group} has two conversions: give one hub all the spokes`);
  }
  return { group, kind };
}

function rulesOf(grants: Grant[], scope: Kind["scope"]): IPolicyRule[] {
  const rules = new Map<string, IPolicyRule>();
  for (const { kind, subresource, verbs } of grants) {
    if (kind.scope !== scope || verbs.length === 0) continue;
    const resource = subresource ? `${kind.plural}/${subresource}` : kind.plural;
    const key = `${kind.group} ${resource}`;
    const merged = new Set([...(rules.get(key)?.verbs ?? []), ...verbs]);
    rules.set(key, { apiGroups: [kind.group], resources: [resource], verbs: [...merged] });
  }
  return [...rules].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, rule]) => rule);
}

function crdsOf({ controllers = [], conversions = [], crds = [] }: Parts): Unstructured[] {
  const nameOf = (crd: Unstructured): unknown => valueAt(crd, "metadata.name");
  const explicit = new Map(conversions.reduce(withVersions, crds.map(manifestOf)).map((crd) => [nameOf(crd), crd]));
  const derived = new Map<unknown, Unstructured>();
  for (const crd of controllers.map(({ declared }) => declared.for.definition?.crd)) {
    if (!crd) continue;
    const name = nameOf(crd);
    if (explicit.has(name)) continue;
    if (stringifyJson(derived.get(name) ?? crd) !== stringifyJson(crd)) {
      throw invalid(`two custom resources define the CRD ${name}: put one manifest with both versions in \`crds\``);
    }
    derived.set(name, crd);
  }
  return [...explicit.values(), ...derived.values()];
}

function manifestOf(source: Kind | Unstructured): Unstructured {
  const crd = valueAt(source, "definition.crd") ?? source;
  if (valueAt(crd, "spec") !== undefined) return crd as Unstructured;
  throw invalid(`${source.kind} is among \`crds\` but has no schema: define it with \`customResource\``);
}

function unlessEmpty<T>(list: readonly T[]): readonly T[] | undefined {
  return list.length > 0 ? list : undefined;
}

function invalid(message: string): ReconcileError {
  return new ReconcileError("InvalidModule", message, { retry: "on-change" });
}
