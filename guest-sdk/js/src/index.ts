// Write Kubernetes controllers that trimtab runs as WebAssembly components.
// Built-in kinds are in `@trimtab/sdk/kinds`, and the test kit is in `@trimtab/sdk/testing`.

export * as z from "zod";
export { type Condition, Conditions, isConditionTrue, notReady, ready } from "./condition.js";
export type { Connection } from "./connection.js";
export type { Context } from "./context.js";
export type {
  Cleanup,
  EventType,
  Host,
  Level,
  Module,
  Mutation,
  ObjectRef,
  Output,
  TypeMeta,
  Verdict,
  Violation,
} from "./contract.js";
export { type Controller, type ControllerOptions, controller, type Grant, type Verb } from "./controller.js";
export { type Conversion, conversion } from "./conversion.js";
export { type Column, type CustomResourceOptions, customResource } from "./custom-resource.js";
export { ReconcileError, type ReconcileErrorOptions, type Retry } from "./error.js";
export { parseJson, stringifyJson } from "./json.js";
export {
  type Admitted,
  type Kind,
  kind,
  type Manifest,
  type ObjectMeta,
  type ObjectOf,
  type Unstructured,
} from "./kind.js";
export { defineModule, type ModuleOptions } from "./module.js";
export type * from "./options.js";
export {
  type AdmissionRequest,
  type Mutator,
  mutator,
  type Validator,
  validator,
  type Webhook,
  type WebhookContext,
} from "./webhook.js";
