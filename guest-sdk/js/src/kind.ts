import type { IObjectMeta } from "@kubernetes-models/apimachinery/apis/meta/v1/ObjectMeta";
import type { TypeMeta } from "./contract.js";

export type ObjectMeta = IObjectMeta;

/** An object of a kind that you have no type for. */
export type Unstructured = Record<string, unknown>;

/** An object as it comes from the host. */
export type Stored<T> = Omit<T, "metadata"> & TypeMeta & { metadata: ObjectMeta & { name: string } };

/** An object as you write it: the kind that goes with it supplies `apiVersion` and `kind`. */
export type Manifest<T> = Omit<T, "apiVersion" | "kind" | "metadata"> & { metadata: ObjectMeta };

/** An object as a webhook or a conversion gets it: it may have no name yet. */
export type Admitted<T> = Omit<T, "metadata"> & TypeMeta & { metadata: ObjectMeta };

/** The type of a kind's objects, as in `ObjectOf<typeof Deployment>`. */
export type ObjectOf<K> = K extends Kind<infer T, never> ? Stored<T> : never;

export type StatusOf<T> = "status" extends keyof T ? NonNullable<T["status"]> : never;

export type DeepPartial<T> = T extends object ? { [Key in keyof T]?: DeepPartial<T[Key]> } : T;

export interface KindNames extends TypeMeta {
  /** The resource's name in RBAC rules. The default is the English plural of the kind, in lower case. */
  readonly plural?: string | undefined;
  /** The default is `"Namespaced"`. */
  readonly scope?: "Namespaced" | "Cluster" | undefined;
}

/** What `customResource` adds to a kind. */
export interface Definition {
  readonly crd: Unstructured;
  /** Whether the status has an `observedGeneration` to fill in. */
  readonly observesGeneration: boolean;
  /** Whether its conditions have one. */
  readonly conditionsObserveGeneration: boolean;
  /** Checks a parsed object, and gives its fields the types that the schema declares. */
  decode(object: Unstructured): void;
}

/** A kind whose objects are read as `T` and written as `Input`, in which defaults may be left out. */
export interface Kind<T = unknown, Input = never> extends TypeMeta {
  readonly group: string;
  readonly plural: string;
  readonly scope: "Namespaced" | "Cluster";
  readonly definition?: Definition;
  /** Never set: it only carries the types. */
  readonly types?: (input: Input) => T;
}

/** Names a kind that something else defines. `T` is taken on trust, and the module brings no CRD. */
export function kind<T = Unstructured>(names: KindNames): Kind<T, T> {
  return {
    apiVersion: names.apiVersion,
    kind: names.kind,
    group: groupOf(names.apiVersion),
    plural: names.plural ?? pluralOf(names.kind.toLowerCase()),
    scope: names.scope ?? "Namespaced",
  };
}

function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(apiVersion.indexOf("/"), 0));
}

function pluralOf(word: string): string {
  if (/[^aeiou]y$/.test(word)) return `${word.slice(0, -1)}ies`;
  return /(s|x|z|ch|sh)$/.test(word) ? `${word}es` : `${word}s`;
}
