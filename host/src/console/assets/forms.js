// What the console asks of its user: an object, a namespace, a token.

import { amended, withQuery } from "./address.js";
import { hasToken } from "./api.js";
import { h, submitted } from "./dom.js";
import { capital } from "./format.js";
import { notice } from "./parts.js";

const PLAIN = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
const NAMESPACE = {
  ...PLAIN,
  name: "namespace",
  pattern: "\\s*[a-z0-9]([a-z0-9\\-]{0,61}[a-z0-9])?\\s*",
  title: "Lower-case letters, digits and -",
};

export function askForm() {
  const onsubmit = submitted((field) => {
    // KIND/NAME, or KIND NAMESPACE/NAME as the console itself writes it.
    const [kind, ...rest] = field("object").split(/[\s/]+/);
    location.hash = withQuery("#/object", { kind, namespace: rest.at(-2) ?? field("namespace"), name: rest.at(-1) });
  });
  return h(
    "form",
    { class: "ask", role: "search", onsubmit },
    h("input", {
      ...PLAIN,
      id: "ask",
      name: "object",
      required: true,
      pattern: "\\s*[^\\s\\/]+([\\s\\/]+[^\\s\\/]+){1,2}\\s*",
      title: "KIND/NAME, such as deployment/web",
      placeholder: "Ask about KIND/NAME",
      "aria-label": "Ask about KIND/NAME",
      "aria-keyshortcuts": "?",
    }),
    h("input", { ...NAMESPACE, placeholder: "any namespace", "aria-label": "The object's namespace" }),
    h("button", { type: "submit" }, "Why?"),
  );
}

/** @param {string | null} namespace @param {boolean} [required] */
export function namespaceForm(namespace, required) {
  const onsubmit = submitted((field) => {
    location.hash = amended({ namespace: field("namespace"), page: null });
  });
  const props = { ...NAMESPACE, required, "data-first": required, placeholder: !required && "all", value: namespace };
  const label = h("label", {}, "Namespace", h("input", props));
  return h("form", { class: "inline", onsubmit }, label, h("button", { type: "submit" }, "Show"));
}

/** @param {string} why @param {string | null} namespace */
export function namespacePrompt(why, namespace) {
  const body = [h("h1", {}, "Choose a namespace"), h("p", {}, why), namespaceForm(namespace, true)];
  return h("div", { key: "namespace", class: "card prompt" }, body);
}

/** @param {string} why */
const withRemedy = (why) => `${capital(why)}. It may have expired.`;

/** @type {["p" | "pre", string][]} */
const CLUSTER_HELP = [
  ["p", "The console shows the Handlers that your Kubernetes token may get. This prints one:"],
  ["pre", "kubectl create token ACCOUNT -n NAMESPACE"],
];
/** @type {["p" | "pre", string][]} */
const LOCAL_HELP = [["p", "Open the whole address that trimtab printed as it started. It ends in the token."]];

/** @param {string} why @param {(token: string) => void} use */
export function tokenPrompt(why, use) {
  const input = h("input", {
    ...PLAIN,
    name: "token",
    type: "password",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    title: "One word of ASCII",
    "data-first": true,
  });
  return h(
    "div",
    { key: "token", class: "card prompt" },
    h("h1", {}, "Sign in"),
    ...(why.includes("trimtab dev") ? LOCAL_HELP : CLUSTER_HELP).map(([tag, text]) => h(tag, {}, text)),
    hasToken() && h("div", { role: "alert" }, notice("bad", "The token was refused", withRemedy(why))),
    h(
      "form",
      { class: "inline", onsubmit: submitted((field) => use(field("token"))) },
      h("label", {}, "Token", input),
      h("button", { type: "submit", class: "primary" }, "Sign in"),
    ),
    h("p", { class: "muted" }, "The browser keeps it in this tab only, until you close it."),
  );
}
