// A MyApp gets a Deployment and a Service that serve its message, once its Database is ready.

import { controller, defineModule, isConditionTrue, notReady, ready } from "@trimtab/sdk";
import { type apps, Deployment, Service } from "@trimtab/sdk/kinds";
import { deploymentFor, serviceFor } from "./children.js";
import { Database, MyApp } from "./kinds.js";

export const myApps = controller({
  for: MyApp,
  failureCondition: "Ready",
  reads: [Database],
  owns: [Deployment, Service],
  reconcile(cx, app) {
    const { database } = app.spec;
    // No watch to set up: this read brings us back when the Database appears or changes.
    if (database != null && !isConditionTrue(cx.get(Database, database), "Ready")) {
      const message = `Database ${database} is missing or not Ready`;
      return cx.setStatus({ conditions: [notReady("WaitingForDatabase", message)] });
    }
    const deployment = cx.apply(Deployment, deploymentFor(app));
    cx.apply(Service, serviceFor(app));
    cx.setStatus(statusOf(app, deployment));
  },
});

export default defineModule({ name: "myapp", controllers: [myApps] });

/** `setStatus` fills in `observedGeneration`. */
function statusOf(app: MyApp, { metadata, status = {} }: apps.IDeployment): NonNullable<MyApp["status"]> {
  const readyReplicas = status.readyReplicas ?? 0;
  // Pods of an older template are ready too, but serve the old message.
  const rolledOut = status.observedGeneration === metadata?.generation && status.updatedReplicas === status.replicas;
  const message = `${readyReplicas} of ${app.spec.replicas} Pods are ready`;
  const available = rolledOut && readyReplicas >= app.spec.replicas;
  return { readyReplicas, conditions: [available ? ready("Available", message) : notReady("Progressing", message)] };
}
