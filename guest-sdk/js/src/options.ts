// The options of reads and writes.

import type { IDeleteOptions } from "@kubernetes-models/apimachinery/apis/meta/v1/DeleteOptions";

export interface InNamespace {
  /** The default is the primary's. Cluster-scoped kinds ignore it. */
  namespace?: string | undefined;
}

export interface GetOptions extends InNamespace {
  /** Asks the API server in place of the cache, and keeps `managedFields`. */
  live?: boolean;
  /** With `false`, a change to the answer does not repeat the run. */
  subscribe?: boolean;
}

export interface ListOptions extends GetOptions {
  /** The default is the primary's; `"*"` is all that the Handler may see. */
  namespace?: string | undefined;
  /** In kubectl's syntax: `app=web,tier in (a,b),!legacy`. */
  labels?: string;
  /** In kubectl's syntax, on any dotted path: `spec.database=main`. */
  fields?: string;
  /** Only the primary's children, wherever they are. */
  children?: boolean;
}

export interface CreateOptions {
  /**
   * - `"owned"`, the default: a child that Kubernetes deletes with the primary
   * - `"tracked"`: a child with no owner reference, in any namespace, which `prune` removes
   * - `"none"`: someone else's object
   */
  ownership?: "owned" | "tracked" | "none";
}

export interface ApplyOptions extends CreateOptions {
  /** Takes over an existing object that has no controller, which is otherwise `AlreadyOwned`. */
  adopt?: boolean;
  /** Whether to take fields from other managers. The default is yes for children, and no for others. */
  force?: boolean;
  /** Fails with `NotFound` in place of creating the object. */
  mustExist?: boolean;
  /**
   * Deletes the child and makes it anew if it cannot be changed in place, as with a Job's template. What the old
   * one held is lost.
   */
  replace?: boolean;
  subresource?: string;
}

export interface PatchOptions extends InNamespace {
  /** The default is `"merge"`. */
  type?: "merge" | "json" | "strategic";
  subresource?: string;
}

/** Kubernetes' DeleteOptions. `propagationPolicy` is `Background` by default. */
export interface DeleteOptions extends InNamespace, Omit<IDeleteOptions, "apiVersion" | "kind"> {}

/** A log line's fields, or a metric's labels. */
export type Fields = Record<string, string | number | bigint | boolean>;

export interface InContainer extends InNamespace {
  /** Says which, if the Pod has several. */
  container?: string;
}

export interface ExecOptions extends InContainer {
  /** The command's whole input. */
  stdin?: string | Uint8Array;
  /** After so long the call throws, with the reason `Timeout`. The command may run on. */
  timeoutMs?: number;
}

export interface LogsOptions extends InContainer {
  tailLines?: number;
  sinceSeconds?: number;
  /** The log from before the container's last restart. */
  previous?: boolean;
  timestamps?: boolean;
}

/** The host always verifies the server. */
export interface TlsOptions {
  /** What the server's certificate must name, if not the host. */
  serverName?: string;
  /** PEM certificates to trust, in place of the system's and the Handler's. */
  ca?: string;
  /** A Secret with `tls.crt` and `tls.key`, which the module must be allowed to get. */
  clientCertificate?: string;
}
