// Keyboard shortcuts. Tab and Enter reach everything without them.

const ROWS = "tbody th a, .timeline summary";

/** @param {KeyboardEvent} event @returns {HTMLElement | null | undefined} */
function destination({ key, target }) {
  const filter = document.getElementById("filter");
  const rows = () => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(ROWS)]);
  if (target instanceof HTMLInputElement) {
    return target === filter && (key === "ArrowDown" || key === "Enter") ? rows()[0] : null;
  }
  if (key === "/") return filter ?? document.getElementById("ask");
  if (key === "?") return document.getElementById("ask");
  if (!(target instanceof HTMLElement) || !target.matches(ROWS)) return null;
  const all = rows();
  const at = all.indexOf(target);
  return { ArrowDown: all[at + 1], ArrowUp: all[at - 1] ?? filter, Home: all[0], End: all.at(-1) }[key];
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const to = event.ctrlKey || event.metaKey || event.altKey || event.isComposing ? null : destination(event);
  if (!to) return;
  event.preventDefault();
  to.focus();
  if (to instanceof HTMLInputElement) to.select();
}
