import type * as z from "zod";
import { decode, fitNumbers } from "./decode.js";
import { valueAt } from "./json.js";
import { type Kind, type KindNames, kind, type ObjectMeta, type Unstructured } from "./kind.js";
import { openApiSchema } from "./openapi.js";

/** A column of `kubectl get`. */
export interface Column {
  name: string;
  type: "string" | "integer" | "number" | "boolean" | "date";
  jsonPath: string;
  description?: string;
  priority?: number;
}

export interface CustomResourceOptions<Spec, Status> extends KindNames {
  description?: string;
  shortNames?: string[];
  categories?: string[];
  columns?: Column[];
  /** Parses the spec of every object that a run is given or reads. */
  spec: Spec;
  /** Not checked in a run, so that a controller can mend a status that does not fit. */
  status?: Status;
}

interface CustomObject<Spec, Status> {
  metadata: ObjectMeta;
  spec: Spec;
  status?: Status;
}

/**
 * Defines a kind: its TypeScript type, its checks and its CRD, from one declaration.
 * A module brings the CRD if the kind is a controller's primary, or is among its `crds`.
 */
export function customResource<Spec extends z.ZodType, Status extends z.ZodObject = never>(
  options: CustomResourceOptions<Spec, Status>,
): Kind<CustomObject<z.output<Spec>, z.input<Status>>, CustomObject<z.input<Spec>, z.input<Status>>> {
  const names: Omit<Kind, "types"> = kind(options);
  if (!names.group.includes(".")) {
    throw new TypeError(`the apiVersion of ${names.kind} needs a group with a dot, as in example.com/v1`);
  }
  const { spec, status } = options;
  const schemas = {
    spec: openApiSchema(spec, `${names.kind}.spec`),
    status: status && openApiSchema(status, `${names.kind}.status`),
  };
  const declares = (path: string): boolean => valueAt(schemas.status, path) !== undefined;
  const definition = {
    crd: crdOf(names, options, schemas),
    observesGeneration: declares("properties.observedGeneration"),
    conditionsObserveGeneration: declares("properties.conditions.items.properties.observedGeneration"),
    decode(object: Unstructured): void {
      const { generateName = "", name = generateName } = (object.metadata ?? {}) as ObjectMeta;
      object.spec = decode(spec, object.spec, "InvalidObject", `${names.kind} ${name}: spec`);
      fitNumbers(status, object.status);
    },
  };
  return { ...names, definition };
}

function crdOf(names: Kind, options: CustomResourceOptions<z.ZodType, z.ZodType>, properties: object): Unstructured {
  const { group, plural, scope } = names;
  const { spec, status, description, shortNames, categories, columns } = options;
  const required = spec._zod.optin === undefined ? ["spec"] : undefined;
  const version = {
    name: names.apiVersion.slice(group.length + 1),
    served: true,
    storage: true,
    additionalPrinterColumns: columns,
    subresources: status && { status: {} },
    schema: { openAPIV3Schema: { type: "object", description, required, properties } },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind: names.kind, plural, singular: names.kind.toLowerCase(), shortNames, categories },
      versions: [version],
    },
  };
}
