// Single-key shortcuts. Everything they do can also be reached with Tab.
import { byId } from "./dom.js";

/** @param {Element | null | undefined} parent @param {string} selector @returns {HTMLElement | null} */
function find(parent, selector) {
  return parent?.querySelector(selector) ?? null;
}

/** @param {number} step @returns {void} */
function moveRow(step) {
  const rows = [...byId("page").querySelectorAll("tr[data-id]")];
  const present = rows.findIndex((row) => row.contains(document.activeElement));
  find(rows[Math.max(present + step, 0)], "a, summary, button")?.focus();
}

/** @param {string} selector @returns {void} */
function clickInRow(selector) {
  find(document.activeElement?.closest("tr"), selector)?.click();
}

/** @type {Record<string, (() => void) | undefined>} */
const SHORTCUTS = {
  "/": () => find(byId("find"), "input")?.focus(),
  j: () => moveRow(1),
  k: () => moveRow(-1),
  x: () => clickInRow("input"),
  a: () => clickInRow("[data-key=a]"),
  d: () => clickInRow("[data-key=d]"),
  l: () => find(byId("page"), "[data-key=l]")?.click(),
  r: () => find(byId("page"), "[data-key=r]")?.click(),
};

/** @param {KeyboardEvent} event @returns {void} */
export function onKey(event) {
  const isTyping = document.activeElement?.matches("input:not([type=checkbox]), textarea, select");
  if (
    isTyping ||
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    document.querySelector("dialog[open]")
  )
    return;
  const shortcut = SHORTCUTS[event.key];
  if (!shortcut) return;
  event.preventDefault();
  shortcut();
}
