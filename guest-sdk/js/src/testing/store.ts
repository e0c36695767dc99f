// The objects that a test serves, and selection among them.

import type { TypeMeta } from "../contract.js";
import { valueAt } from "../json.js";
import type { Stored, Unstructured } from "../kind.js";
import type { ListOptions } from "../options.js";

export type AnyObject = Stored<unknown> & Unstructured;

export function isKind(object: TypeMeta, kind: TypeMeta): boolean {
  return object.apiVersion === kind.apiVersion && object.kind === kind.kind;
}

export class Store {
  readonly #objects: AnyObject[];
  readonly #children: Set<Stored<unknown>>;
  readonly #home: string | undefined;

  /** `home` is the primary's namespace. */
  constructor(objects: readonly Stored<unknown>[], children: readonly Stored<unknown>[], home: string | undefined) {
    const place = ({ metadata }: Stored<unknown>): string => `${metadata.namespace ?? ""} ${metadata.name}`;
    this.#objects = [...objects, ...children].sort((a, b) => (place(a) < place(b) ? -1 : 1)) as AnyObject[];
    this.#children = new Set(children);
    this.#home = home;
  }

  get(kind: TypeMeta, name: string | undefined, namespace: string | undefined): AnyObject | undefined {
    return this.list(kind, { namespace }).find((object) => object.metadata.name === name);
  }

  list(kind: TypeMeta, { namespace, children, labels = "", fields = "" }: ListOptions): AnyObject[] {
    const wanted = namespace ?? (children ? "*" : (this.#home ?? "*"));
    return this.#objects.filter(
      (object) =>
        isKind(object, kind) &&
        (wanted === "*" || (object.metadata.namespace ?? wanted) === wanted) &&
        (!children || this.#children.has(object)) &&
        selects(labels, (key) => object.metadata.labels?.[key]) &&
        selects(fields, (path) => String(valueAt(object, path) ?? "")),
    );
  }
}

const TERM = /^(!?)\s*([^\s!=(]+)\s*(?:(!=|==?)\s*(.*)|\s(in|notin)\s*\((.*)\))?$/;

function selects(selector: string, read: (key: string) => string | undefined): boolean {
  const terms = selector.split(/,(?![^(]*\))/).map((term) => term.trim());
  return terms.filter(Boolean).every((term) => {
    const [, not, key, equality, single, membership, several] = TERM.exec(term) ?? [];
    if (key === undefined) throw new SyntaxError(`"${term}" is not a selector: write key=value, key in (a,b) or !key`);
    const own = read(key);
    const values = (single ?? several)?.split(",").map((value) => value.trim());
    const matches = own !== undefined && (values?.includes(own) ?? true);
    return not || equality === "!=" || membership === "notin" ? !matches : matches;
  });
}
