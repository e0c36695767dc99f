import { Conditions, type Context, controller, customResource, type ObjectOf, z } from "@trimtab/sdk";
import { type Run, reconcile, type World } from "@trimtab/sdk/testing";

export const Widget = customResource({
  apiVersion: "example.com/v1",
  kind: "Widget",
  spec: z.object({ size: z.int32().min(1).default(1), bytes: z.int64().optional(), ratio: z.number().optional() }),
  status: z.object({ observedGeneration: z.int().optional(), used: z.int64().optional(), conditions: Conditions }),
});
export type Widget = ObjectOf<typeof Widget>;

export const metadata = { name: "w", namespace: "home", generation: 3 };

/** Runs a function as the `reconcile` of one Widget. */
export function within(body: (cx: Context<Widget>) => void | Promise<void>, world?: World): Promise<Run> {
  return reconcile(controller({ for: Widget, reconcile: body }), { metadata, spec: {} }, world);
}
