import { type Condition, Conditions, customResource, kind, type ObjectOf, z } from "@trimtab/sdk";

export const MyApp = customResource({
  apiVersion: "myapp.mycompany.com/v1",
  kind: "MyApp",
  description: "A web server that answers every request with one message.",
  spec: z.object({
    message: z.string().describe("The text to serve."),
    replicas: z.int32().min(0).describe("How many Pods serve it."),
    database: z
      .string()
      .nullish()
      .describe("A Database in the same namespace. Nothing is created or changed while it is not Ready."),
  }),
  status: z.object({
    observedGeneration: z.int().optional().describe("The generation that this status describes."),
    readyReplicas: z.int32().optional().describe("How many Pods are ready."),
    conditions: Conditions,
  }),
  columns: [
    { name: "Ready", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
    { name: "Reason", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
    { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
  ],
});
export type MyApp = ObjectOf<typeof MyApp>;

/** The little that we need of another module's kind. We only read it, so we bring no CRD for it. */
export const Database = kind<{ status?: { conditions?: Condition[] } }>({
  apiVersion: "acme.io/v1alpha1",
  kind: "Database",
});
