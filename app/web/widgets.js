// The parts that pages are made of.
import { address } from "./address.js";
import { byId, fill, h } from "./dom.js";
import { errorText, money } from "./format.js";

const KEYS_NAMED = 20;
const LONG_PAYLOAD = 4000;
const TOAST_MS = 6000;
// Controls, and what changes the writing direction or takes no room.
const INVISIBLE = /([\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff])/u;

/**
 * Text from events, with what is invisible spelled out.
 * @param {string} text @param {string} [look] a key or a value breaks only if no line can hold it
 * @returns {HTMLElement}
 */
export function plain(text, look = "text") {
  /** @param {string} character */
  const spelled = (character) =>
    character < " "
      ? JSON.stringify(character).slice(1, -1)
      : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const parts = text.split(INVISIBLE);
  return h(
    "bdi",
    { class: look },
    parts.map((part, index) => (index % 2 ? h("span", { class: "escape" }, spelled(part)) : part)),
  );
}

/** @param {string} name @param {string} key with its scope @param {string} [label] @returns {HTMLElement} */
export function keyLink(name, key, label = key) {
  return h("a", { href: address(name, "key", { key }) }, plain(label, "key"));
}

/** The first few. @param {string[]} keys @param {number} [all] @returns {Child} */
export function keyList(keys, all = keys.length) {
  const named = keys
    .slice(0, KEYS_NAMED)
    .map((key, index) => [index > 0 && ", ", plain(key, "key")]);
  return [named, named.length < all && ", …"];
}

/** @param {Risk[]} risks @returns {Child} */
export function amounts(risks) {
  return risks.map((risk, index) => [
    index > 0 && ", ",
    plain(money(risk.amount, risk.currency), "value"),
  ]);
}

/** The keyboard can scroll it. @param {string} text @param {boolean} [isCut] @returns {HTMLElement} */
export function payload(text, isCut) {
  // So a line ends between two values, not inside one.
  const parts = text.length > LONG_PAYLOAD ? [text] : text.split(/(?<=,)/);
  return h(
    "pre",
    { tabindex: 0 },
    parts.map((part) => [part, h("wbr")]),
    isCut && badge("cut", "warn"),
  );
}

/** @param {string} label @param {Child} content @param {() => void} remove @returns {HTMLElement} */
export function chip(label, content, remove) {
  return h("button", { "data-id": label, "aria-label": label, onclick: remove }, content, " ×");
}

/** @param {string} text @param {string} [tone] @returns {HTMLElement} */
export function badge(text, tone = text) {
  return h("span", { class: `badge ${tone}` }, text);
}

/** @param {string} tone @param {...Child} content @returns {HTMLElement} */
export function notice(tone, ...content) {
  return h("p", { class: `notice ${tone}` }, content);
}

/** @param {{partial: boolean, unanswered_shards: number[]}} list @returns {Child} */
export function partialNotice({ partial, unanswered_shards }) {
  return (
    partial &&
    notice("warn", `This list is partial: no answer from shard ${unanswered_shards.join(", ")}.`)
  );
}

/** @param {unknown} error @returns {HTMLElement} */
export function failure(error) {
  return h("p", { class: "notice bad", role: "alert" }, plain(errorText(error)));
}

/** @param {Child} title @param {...Child} tools @returns {HTMLElement} */
export function heading(title, ...tools) {
  return h("div", { class: "bar heading" }, h("h1", {}, title), h("div", { class: "bar" }, tools));
}

/**
 * @param {Child} title a string tells the card from its neighbours; give one that changes as a list
 * @param {Child} tools @param {...Child} content @returns {HTMLElement}
 */
export function card(title, tools, ...content) {
  const top = h("div", { class: "bar" }, h("h2", { class: "rest" }, title), tools);
  return h(
    "section",
    { class: "card", "data-id": typeof title === "string" && title },
    top,
    content,
  );
}

/** @param {string} title @param {string} text @returns {HTMLElement} */
export function empty(title, text) {
  return h("p", { class: "empty" }, h("strong", {}, title), text);
}

/** @param {string} label @param {HTMLElement} control @param {string} [look] @returns {HTMLElement} */
export function field(label, control, look = "") {
  return h("label", { class: `field ${look}` }, h("span", {}, label), control);
}

/** @param {string} name @param {string[][]} options value and text @param {string} chosen @returns {HTMLSelectElement} */
export function choice(name, options, chosen) {
  const all = options.some(([value]) => value === chosen)
    ? options
    : [...options, [chosen, chosen]];
  return h(
    "select",
    { name },
    all.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
}

/** @param {HTMLFormElement} element @returns {Record<string, string>} */
export function valuesOf(element) {
  return Object.fromEntries(
    [...new FormData(element)].map(([name, value]) => [name, String(value).trim()]),
  );
}

/**
 * @param {(values: Record<string, string>, element: HTMLFormElement) => unknown} submit
 * @param {string} look @param {...Child} content @returns {HTMLFormElement}
 */
export function form(submit, look, ...content) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const element = /** @type {HTMLFormElement} */ (event.currentTarget);
    submit(valuesOf(element), element);
  };
  return h("form", { class: look, onsubmit }, content);
}

/**
 * A button that changes something, for those who have one of the roles. A double click is one.
 * @param {View} view @param {string} label @param {() => unknown} act
 * @param {import("./dom.js").Attributes} [attributes] @param {Role[]} [roles] @returns {Child}
 */
export function actButton(view, label, act, attributes = {}, roles = ["act"]) {
  if (!roles.some((role) => view.roles.includes(role))) return null;
  /** @param {Event} event */
  const onclick = (event) => {
    const isRepeat = event instanceof MouseEvent && event.detail > 1;
    if (!isRepeat) reporting(act);
  };
  return h("button", { type: "button", onclick, ...attributes }, label);
}

let toastTimer = 0;

/** @param {string} text @returns {void} */
export function toast(text) {
  fill(byId("toast"), text && plain(text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(byId("toast")), TOAST_MS);
}

/** @param {() => unknown} work @returns {Promise<void>} */
export async function reporting(work) {
  try {
    await work();
  } catch (error) {
    toast(errorText(error));
  }
}
