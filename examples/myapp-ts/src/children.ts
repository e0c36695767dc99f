// What a MyApp is made of. The host adds the namespace and the owner reference.

import type { Manifest } from "@trimtab/sdk";
import type { apps, core } from "@trimtab/sdk/kinds";
import type { MyApp } from "./kinds.js";

const PORT = 5678;

function labelsFor(app: MyApp): Record<string, string> {
  return { "app.kubernetes.io/name": "myapp", "app.kubernetes.io/instance": app.metadata.name };
}

export function deploymentFor(app: MyApp): Manifest<apps.IDeployment> {
  const labels = labelsFor(app);
  // The kubelet would expand `$(NAME)` in an argument.
  const text = app.spec.message.split("$").join("$$");
  const container = {
    name: "web",
    image: "hashicorp/http-echo:1.0.0",
    args: [`-listen=:${PORT}`, `-text=${text}`],
    ports: [{ containerPort: PORT }],
  };
  return {
    metadata: { name: app.metadata.name, labels },
    spec: {
      replicas: app.spec.replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container] } },
    },
  };
}

export function serviceFor(app: MyApp): Manifest<core.IService> {
  const labels = labelsFor(app);
  return {
    metadata: { name: app.metadata.name, labels },
    spec: { selector: labels, ports: [{ port: 80, targetPort: PORT }] },
  };
}
