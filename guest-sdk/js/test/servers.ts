// A module of webhooks alone. The manual quotes it.

import { conversion, customResource, defineModule, mutator, type Violation, validator, z } from "@trimtab/sdk";
import { Secret } from "@trimtab/sdk/kinds";

const shared = { secret: z.string().optional(), quota: z.int64().optional() };

export const Server = customResource({
  apiVersion: "example.com/v2",
  kind: "Server",
  shortNames: ["srv"],
  spec: z.object({ host: z.string(), port: z.int32().optional(), ...shared }),
});

export const ServerV1 = customResource({
  apiVersion: "example.com/v1",
  kind: "Server",
  spec: z.object({ address: z.string(), ...shared }),
});

export const defaults = mutator({
  for: Server,
  mutate(_cx, server) {
    server.spec.port ??= 443;
  },
});

export const checks = validator({
  for: Server,
  reads: [Secret],
  validate(cx, { spec }) {
    const violations: Violation[] = [];
    const { oldObject } = cx.request;
    if (oldObject && oldObject.spec.host !== spec.host) {
      violations.push({ field: "spec.host", message: "cannot be changed" });
    }
    if (spec.secret !== undefined && !cx.get(Secret, spec.secret)) {
      violations.push({ field: "spec.secret", message: `there is no Secret ${spec.secret}` });
    }
    if (spec.port === 80) cx.warn("port 80 is not encrypted");
    return violations;
  },
});

export const versions = conversion(Server).spoke(ServerV1, {
  toHub({ spec: { address, ...rest } }) {
    const [host = "", port] = address.split(":");
    return { spec: { ...rest, host, port: port ? Number(port) : undefined } };
  },
  fromHub({ spec: { host, port, ...rest } }) {
    return { spec: { ...rest, address: port === undefined ? host : `${host}:${port}` } };
  },
});

export default defineModule({ name: "servers", webhooks: [defaults, checks], conversions: [versions] });
