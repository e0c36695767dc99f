// The part of the URL after `#`, which holds all that is needed to show the same page to someone else.

/** @import { Ref } from "./types.js" */
/** @typedef {Record<string, string | number | null | undefined>} Fields */

export function here() {
  const [path = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { path, query: new URLSearchParams(query.join("?")) };
}

/** Leaves out fields that are empty. @param {string} path @param {Fields} fields */
export function withQuery(path, fields) {
  const pairs = Object.entries(fields).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  const query = new URLSearchParams(pairs).toString().replaceAll("%2F", "/");
  return query ? `${path}?${query}` : path;
}

/** This page, with some fields changed. @param {Fields} fields */
export function amended(fields) {
  const { path, query } = here();
  return withQuery(`#/${path}`, { ...Object.fromEntries(query), ...fields });
}

/** Goes there with no new entry in the browser's history. @param {Fields} fields */
export function amend(fields) {
  history.replaceState(null, "", amended(fields));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** @param {string} name */
export function handlerAddress(name) {
  return withQuery("#/handler", { name });
}

/** @param {Ref} object */
export function groupOf({ apiVersion }) {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

/** The core group is named too, by a bare dot: other groups have a Service as well. @param {Ref} object @param {string} [handler] */
export function objectAddress(object, handler) {
  const { kind, namespace, name } = object;
  return withQuery("#/object", { kind: `${kind}.${groupOf(object)}`, namespace, name, handler });
}
