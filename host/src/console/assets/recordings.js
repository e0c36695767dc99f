// Saves the recording of a run.

import { withQuery } from "./address.js";
import { asRefusal, download } from "./api.js";
import { h, render } from "./dom.js";
import { bytes, fullName } from "./format.js";

/** @import { Finding, Recording } from "./types.js" */

/** How the last download went, kept here so that a refresh shows it again. */
let last = { request: "", outcome: "" };

/** @param {Finding} finding @param {Recording} recording */
export function saveButton({ handler, primary }, { run, began, bytes: size }) {
  const request = withQuery("recording", { handler, run, began });
  const file = `${primary ? fullName(primary) : handler}-run-${run}.json.gz`.replaceAll("/", "-");
  /** @param {Event} event */
  const onclick = async (event) => {
    const output = /** @type {Element} */ (event.currentTarget).nextElementSibling;
    const outcome = await download(request, file).then(
      () => `trimtab replay ${file} MODULE`,
      (error) => `Not saved: ${asRefusal(error).message}`,
    );
    last = { request, outcome };
    if (output) render(output, outcome);
  };
  const button = h("button", { type: "button", onclick }, `Download run ${run} (${bytes(size)})`);
  return h("div", { key: run, class: "save" }, button, h("output", {}, last.request === request && last.outcome));
}
