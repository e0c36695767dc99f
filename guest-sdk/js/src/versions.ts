// Merges a conversion's versions into one CRD. No run comes here.

import type { Versions } from "./conversion.js";
import { ReconcileError } from "./error.js";
import { valueAt } from "./json.js";
import type { Unstructured } from "./kind.js";

type Schema = Unstructured & { name: string };

/** Puts one CRD in place of those of its kind. Of two schemas of a version, the first counts. */
export function withVersions(crds: Unstructured[], { hub, spokes }: Versions): Unstructured[] {
  function refuse(problem: string): never {
    const message = `the conversion of ${hub.kind}.${hub.group} ${problem}`;
    throw new ReconcileError("InvalidModule", message, { retry: "on-change" });
  }
  const kinds = [hub, ...spokes.map(({ kind }) => kind)];
  const names = kinds.map(({ apiVersion, group }) => apiVersion.slice(group.length + 1));
  for (const [index, kind] of kinds.entries()) {
    for (const key of ["group", "kind", "plural", "scope"] as const) {
      if (kind[key] !== hub[key]) refuse(`has a spoke of another ${key}, ${kind[key]}`);
    }
    if (names.indexOf(names[index] as string) < index) refuse(`has the version ${names[index]} twice`);
  }

  const isOwn = (crd: Unstructured): boolean =>
    valueAt(crd, "spec.group") === hub.group && valueAt(crd, "spec.names.kind") === hub.kind;
  const defined = [...crds.filter(isOwn), ...kinds.flatMap(({ definition }) => (definition ? [definition.crd] : []))];
  const schemas = defined.flatMap((crd) => (valueAt(crd, "spec.versions") ?? []) as Schema[]);
  const extra = schemas.find(({ name }) => !names.includes(name));
  if (extra) refuse(`has no spoke for the CRD's version ${extra.name}`);
  const versions = names.map((name, index) => ({
    ...(schemas.find((schema) => schema.name === name) ?? refuse(`has no CRD for ${name}: put one in \`crds\``)),
    storage: index === 0,
  }));
  const [first] = defined;
  return [...crds.filter((crd) => !isOwn(crd)), { ...first, spec: { ...(first?.spec as object), versions } }];
}
