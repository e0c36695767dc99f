import * as z from "zod";

const Condition = z
  .object({
    type: z.string().describe("Which aspect this is, in CamelCase, such as Ready."),
    status: z.enum(["True", "False", "Unknown"]).describe("Whether it holds: True, False or Unknown."),
    reason: z.string().default("").describe("Why, as one CamelCase word for programs."),
    message: z.string().default("").describe("Why, for people."),
    observedGeneration: z.int().optional().describe("The generation of the object that this was judged from."),
    lastTransitionTime: z.string().meta({ format: "date-time" }).optional().describe("When the status last changed."),
  })
  .describe("One aspect of an object's state.");

/** When one is written, the SDK fills in `observedGeneration` and the host `lastTransitionTime`. */
export type Condition = z.input<typeof Condition>;

/** The schema of `status.conditions`. It is keyed by type, or one writer would erase another's. */
export const Conditions = z
  .array(Condition)
  .optional()
  .meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"] });

/** `Ready=True`. */
export function ready(reason: string, message: string): Condition {
  return { type: "Ready", status: "True", reason, message };
}

/** `Ready=False`. */
export function notReady(reason: string, message: string): Condition {
  return { type: "Ready", status: "False", reason, message };
}

interface HasConditions {
  status?: { conditions?: readonly { type: string; status: string }[] | undefined } | undefined;
}

/** Whether the object is there, and its condition of this type holds. */
export function isConditionTrue(object: HasConditions | undefined, type: string): boolean {
  return object?.status?.conditions?.some((found) => found.type === type && found.status === "True") ?? false;
}
