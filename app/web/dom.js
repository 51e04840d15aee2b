// Builds elements, and brings the page up to date in place. Text only ever becomes a text node,
// so nothing from an event can be markup.

/** @typedef {(event: Event) => unknown} Handler */
/** @typedef {Record<string, string | number | boolean | null | undefined | Handler>} Attributes */

/** @type {WeakMap<EventTarget, Record<string, Handler>>} by the type of event */
const handlers = new WeakMap();

/** @param {Event} event @returns {void} */
function dispatch(event) {
  if (event.currentTarget) handlers.get(event.currentTarget)?.[event.type]?.(event);
}

/** @param {Element} element @param {Record<string, Handler>} byType @returns {void} */
function setHandlers(element, byType) {
  handlers.set(element, byType);
  for (const type of Object.keys(byType)) element.addEventListener(type, dispatch);
}

/** @param {Child} child @returns {Node[]} */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (!child) return [];
  return [typeof child === "string" ? new Text(child) : child];
}

/**
 * @template {Element} T
 * @param {T} element @param {Attributes} attributes @param {Child[]} children @returns {T}
 */
function dress(element, attributes, children) {
  /** @type {Record<string, Handler>} */
  const byType = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") byType[name.replace(/^on/, "")] = value;
    else if (value === true) element.setAttribute(name, "");
    else if (value || value === 0 || value === "") element.setAttribute(name, String(value));
  }
  setHandlers(element, byType);
  element.append(...flatten(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} [attributes] @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  return dress(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {...Child} children @returns {SVGElement} */
export function svg(tag, attributes, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id @returns {HTMLElement} */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** Siblings with the same identity are paired in order. @param {Node} node @returns {string} */
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const marks = [node.classList[0], node.getAttribute("name"), node.getAttribute("data-id")];
  return JSON.stringify([node.nodeName, ...marks]);
}

/** @param {Node} shown @param {Node} wanted @returns {void} */
function patch(shown, wanted) {
  if (!(shown instanceof Element && wanted instanceof Element)) {
    if (shown.nodeValue !== wanted.nodeValue) shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    // Whether details are open is the person's choice.
    if (!wanted.hasAttribute(name) && name !== "open") shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  if (shown instanceof HTMLInputElement) shown.checked = wanted.hasAttribute("checked");
  setHandlers(shown, handlers.get(wanted) ?? {});
  fill(shown, [...wanted.childNodes]);
}

/** Moving such a node would drop the focus or the selection. @param {Node} node @returns {boolean} */
function isInUse(node) {
  return node.contains(document.activeElement) || node.contains(getSelection()?.anchorNode ?? null);
}

/**
 * Makes the content look like `children`, and touches only what differs. So scrolling, focus,
 * selected and typed text, and a click that has begun all outlast it. The children are a
 * description: keep no reference to them, and give those of a changing list a `data-id`.
 * @param {Element} parent @param {...Child} children @returns {void}
 */
export function fill(parent, ...children) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const id = identity(node);
    if (!spare.has(id)) spare.set(id, []);
    spare.get(id)?.push(node);
  }
  const nodes = flatten(children).map((wanted) => {
    const shown = spare.get(identity(wanted))?.shift();
    if (shown) patch(shown, wanted);
    return shown ?? wanted;
  });
  for (const node of [...spare.values()].flat()) node.remove();

  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || (node.parentNode === parent && isInUse(node) && follows(node, next)))
      next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node @param {Node | null} sibling @returns {boolean} */
function follows(node, sibling) {
  return Boolean(
    sibling && sibling.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING,
  );
}
