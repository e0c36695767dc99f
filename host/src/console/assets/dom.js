// Describes elements, and changes the document only where it differs, so a refresh keeps focus and selection.
// Invariant: a string only ever becomes a text node or an attribute's value.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => void)>} Props */
/** @typedef {{tag: string, props: Props, children: (View | string)[]}} View */
/** @typedef {View | string | number | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, View>} */
const shown = new WeakMap();

/** @param {Children} children @param {(View | string)[]} flat */
function flatten(children, flat = []) {
  for (const child of children) {
    if (Array.isArray(child)) flatten(child, flat);
    else if (typeof child === "number") flat.push(String(child));
    else if (child) flat.push(child);
  }
  return flat;
}

/**
 * `key` tells an element from its siblings, `onNAME` listens, and any other prop is an attribute.
 * @param {string} tag @param {Props} props @param {Children} children @returns {View}
 */
export function h(tag, props = {}, ...children) {
  return { tag, props, children: flatten(children) };
}

/** @param {View | string | undefined} view */
function identity(view) {
  return typeof view === "object" ? `${view.tag} ${view.props.key ?? ""}` : "";
}

/** @param {Event} event */
function dispatch(event) {
  const listener = shown.get(/** @type {Node} */ (event.currentTarget))?.props[`on${event.type}`];
  if (typeof listener === "function") listener(event);
}

/**
 * Compares with the last view and not with the element, so what the user has typed or opened stays.
 * @param {Element} element @param {View} view
 */
function update(element, view) {
  const before = shown.get(element)?.props ?? {};
  shown.set(element, view);
  for (const name in { ...before, ...view.props }) {
    const value = view.props[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), dispatch);
    else if (name === "value" && element instanceof HTMLInputElement) {
      if (element.value !== value) element.value = String(value ?? "");
    } else if (value === false || value === null || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  arrange(element, view.children);
}

/** A node that is moved loses focus and selection. Returns what gives them back. */
function holdPlace() {
  const [focused, selection] = [document.activeElement, getSelection()];
  const { anchorNode, anchorOffset = 0, focusNode, focusOffset = 0 } = selection?.isCollapsed ? {} : (selection ?? {});
  /** @param {Node} node @param {number} offset */
  const within = (node, offset) => Math.min(offset, node.nodeValue?.length ?? node.childNodes.length);
  return () => {
    const canFocus = focused instanceof HTMLElement || focused instanceof SVGElement;
    if (canFocus && focused !== document.activeElement) focused.focus({ preventScroll: true });
    if (!selection || !anchorNode?.isConnected || !focusNode?.isConnected) return;
    if (selection.anchorNode === anchorNode && selection.focusNode === focusNode && !selection.isCollapsed) return;
    selection.setBaseAndExtent(anchorNode, within(anchorNode, anchorOffset), focusNode, within(focusNode, focusOffset));
  };
}

/** @param {Element} parent @param {(View | string)[]} views */
function arrange(parent, views) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (let node = parent.lastChild; node; node = node.previousSibling) {
    const id = identity(shown.get(node));
    if (!spare.get(id)?.push(node)) spare.set(id, [node]);
  }
  const nodes = views.map((view) => {
    const old = spare.get(identity(view))?.pop();
    if (typeof view === "string") {
      if (old && old.nodeValue !== view) old.nodeValue = view;
      return old ?? document.createTextNode(view);
    }
    const isSvg = view.tag === "svg" || parent.namespaceURI === SVG;
    const element = old ?? (isSvg ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag));
    update(/** @type {Element} */ (element), view);
    return element;
  });
  for (const unused of spare.values()) for (const node of unused) node.remove();
  let cursor = parent.firstChild;
  for (const node of nodes) {
    if (node === cursor) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

/** @param {Element} parent @param {Children} children */
export function render(parent, ...children) {
  const restore = holdPlace();
  arrange(parent, flatten(children));
  restore();
}

/** A `submit` listener that gets the form's fields, trimmed. @param {(field: (name: string) => string) => void} use */
export function submitted(use) {
  return (/** @type {Event} */ event) => {
    event.preventDefault();
    const fields = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));
    use((name) => String(fields.get(name) ?? "").trim());
  };
}
