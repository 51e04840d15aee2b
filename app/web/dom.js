// Builds elements. Text only ever becomes a text node, so nothing from an event can be markup.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => void)>} Attributes */

/** @param {Child} child @returns {(Node | string)[]} */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  return child ? [child] : [];
}

/**
 * @template {Element} T
 * @param {T} element @param {Attributes} attributes @param {Child[]} children @returns {T}
 */
function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value || value === 0 || value === "") element.setAttribute(name, String(value));
  }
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

const CONTROLS = "a, button, input, select, summary";

/** @param {Element} control @returns {string} */
function identity(control) {
  const row = control.closest("tr")?.dataset.id;
  const label =
    control.getAttribute("href") ?? (row ? "" : control.textContent?.replace(/[\d,]/g, ""));
  return JSON.stringify([row, control.tagName, control.getAttribute("name"), label]);
}

/**
 * Replaces the content, and keeps the keyboard's place and the open details.
 * @param {Element} parent @param {...Child} children @returns {void}
 */
export function fill(parent, ...children) {
  const active = document.activeElement;
  const focused = active && active !== parent && parent.contains(active) ? identity(active) : null;
  const opened = new Set([...parent.querySelectorAll("details[open] > summary")].map(identity));
  parent.replaceChildren(...flatten(children));
  for (const control of parent.querySelectorAll(CONTROLS)) {
    if (opened.has(identity(control))) control.parentElement?.setAttribute("open", "");
    if (identity(control) === focused && control instanceof HTMLElement) {
      control.focus({ preventScroll: true });
    }
  }
}
