import type * as z from "zod";
import { readConfig } from "./context.js";
import type { Module } from "./contract.js";
import type { Controller } from "./controller.js";
import { descriptorOf, type Parts } from "./descriptor.js";
import { ReconcileError } from "./error.js";
import { stringifyJson } from "./json.js";

/** Each part is a list, or a function from the config to one. Every run calls that of `controllers`. */
export type ModuleOptions<Schema extends z.ZodType> = {
  [Part in keyof Parts]: Parts[Part] | ((config: z.output<Schema>) => Parts[Part]);
} & {
  /**
   * A lower-case DNS label of at most 48 characters. It is part of the field manager and of the mark
   * on children, so keep it once the module is in use.
   */
  name: string;
  /** The module refuses to load with a config that does not fit. */
  config?: Schema;
};

/** A set of controllers that is built, installed and granted access as one. Export it by default. */
export function defineModule<Schema extends z.ZodType = z.ZodUndefined>(options: ModuleOptions<Schema>): Module {
  const { name, config: schema, ...parts } = options;
  const parse = (config: string): z.output<Schema> => (schema && readConfig(schema, config)) as z.output<Schema>;

  function find(wanted: string, config: string): Controller {
    const { controllers } = options;
    const all = typeof controllers === "function" ? controllers(parse(config)) : controllers;
    const found = all.find((controller) => controller.name === wanted);
    if (found) return found;
    throw new ReconcileError("UnknownController", `module ${name} has no controller "${wanted}"`, {
      retry: "on-change",
    });
  }

  return {
    describe(_host, text, version) {
      const config = parse(text);
      const settled = Object.entries(parts).map(([key, part]) => [
        key,
        typeof part === "function" ? part(config) : part,
      ]);
      return stringifyJson(descriptorOf(name, version, Object.fromEntries(settled)));
    },
    reconcile: (host, controller, object, config) => find(controller, config).reconcile(host, object, config),
    finalize: (host, controller, object, config) => find(controller, config).finalize(host, object, config),
  };
}
