import type * as z from "zod";
import { readConfig } from "./context.js";
import type { Module } from "./contract.js";
import type { Controller } from "./controller.js";
import { convertWith } from "./conversion.js";
import { descriptorOf, type Parts } from "./descriptor.js";
import { ReconcileError } from "./error.js";
import { stringifyJson } from "./json.js";
import type { Webhook } from "./webhook.js";

type Given<Schema extends z.ZodType, List> = List | ((config: z.output<Schema>) => List);

/** Each part is a list, or a function from the config to one. Every run calls the one that holds its function. */
type Options<Schema extends z.ZodType> = {
  [Part in keyof Parts]: Given<Schema, Parts[Part]>;
} & {
  /**
   * A lower-case DNS label of at most 48 characters. It is part of the field manager and of the mark
   * on children, so keep it once the module is in use.
   */
  name: string;
  /** The module refuses to load with a config that does not fit. */
  config?: Schema;
};

/** The options of a module that has controllers. */
export type ModuleOptions<Schema extends z.ZodType> = Options<Schema> & {
  controllers: Given<Schema, readonly Controller[]>;
};

/** A set of controllers and webhooks that is built, installed and granted access as one. Export it by default. */
export function defineModule<Schema extends z.ZodType = z.ZodUndefined>(options: Options<Schema>): Module {
  const { name, config: schema, ...parts } = options;
  const parse = (config: string): z.output<Schema> => (schema && readConfig(schema, config)) as z.output<Schema>;

  function listOf<T>(part: Given<Schema, readonly T[] | undefined>, config: string): readonly T[] {
    return (typeof part === "function" ? part(parse(config)) : part) ?? [];
  }

  function webhook<Type extends Webhook["type"]>(
    type: Type,
    wanted: string,
    config: string,
  ): Extract<Webhook, { type: Type }> {
    const found = listOf(options.webhooks, config).find((one) => one.type === type && one.name === wanted);
    if (found) return found as Extract<Webhook, { type: Type }>;
    throw new ReconcileError("UnknownWebhook", `module ${name} has no ${type} webhook "${wanted}"`);
  }

  function find(wanted: string, config: string): Controller {
    const found = listOf(options.controllers, config).find((controller) => controller.name === wanted);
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
    validate: (host, wanted, request, config) => webhook("validating", wanted, config).run(host, request, config),
    mutate: (host, wanted, request, config) => webhook("mutating", wanted, config).run(host, request, config),
    convert: (_host, object, apiVersion, config) =>
      convertWith(listOf(options.conversions, config), object, apiVersion),
  };
}
