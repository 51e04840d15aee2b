// The parts that pages are made of.
import { address } from "./api.js";
import { byId, fill, h } from "./dom.js";

const REFRESH_MS = 2000;
const TOAST_MS = 6000;
// Controls, and what changes the writing direction or takes no room.
const INVISIBLE = /([\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff])/u;

/** Text from events, with what is invisible spelled out. @param {string} text @param {string} [look] @returns {HTMLElement} */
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

/** @param {string} text @param {string} [tone] @returns {HTMLElement} */
export function badge(text, tone = text) {
  return h("span", { class: `badge ${tone}` }, text);
}

/** @param {string} tone @param {...Child} content @returns {HTMLElement} */
export function notice(tone, ...content) {
  return h("p", { class: `notice ${tone}` }, content);
}

/** @param {unknown} error @returns {HTMLElement} */
export function failure(error) {
  const text = error instanceof Error ? error.message : String(error);
  return h("p", { class: "notice bad", role: "alert" }, plain(text));
}

/** @param {Child} title @param {...Child} tools @returns {HTMLElement} */
export function heading(title, ...tools) {
  return h("div", { class: "bar" }, h("h1", {}, title), h("span", { class: "rest" }), tools);
}

/** @param {Child} title @param {Child} tools @param {...Child} content @returns {HTMLElement} */
export function card(title, tools, ...content) {
  const top = h("div", { class: "bar" }, h("h2", { class: "rest" }, title), tools);
  return h("section", { class: "card" }, top, content);
}

/** @param {string} title @param {string} text @returns {HTMLElement} */
export function empty(title, text) {
  return h("p", { class: "empty" }, h("strong", {}, title), text);
}

/**
 * @param {string} label @param {string} figure @param {string} remark
 * @param {{href?: string, tone?: string}} [options] @returns {HTMLElement}
 */
export function tile(label, figure, remark, { href, tone = "" } = {}) {
  const parts = [
    h("span", { class: "dim" }, label),
    h("strong", {}, plain(figure)),
    h("small", {}, plain(remark)),
  ];
  return h(href ? "a" : "div", { class: `tile ${tone}`, href }, parts);
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {[heading: Child, cell: (row: Row) => Child, look?: string][]} columns
 * @param {(row: Row) => string} [idOf] keeps the focus on a row through a refresh
 * @returns {HTMLElement}
 */
export function table(rows, columns, idOf) {
  const top = columns.map(([title, , look]) => h("th", { class: look, scope: "col" }, title));
  const body = rows.map((row) =>
    h(
      "tr",
      { "data-id": idOf?.(row) },
      columns.map(([, cell, look]) => h("td", { class: look }, cell(row))),
    ),
  );
  return h(
    "div",
    { class: "scroll" },
    h("table", {}, h("thead", {}, h("tr", {}, top)), h("tbody", {}, body)),
  );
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

/**
 * @param {(values: Record<string, string>) => unknown} submit @param {string} look
 * @param {...Child} content @returns {HTMLFormElement}
 */
export function form(submit, look, ...content) {
  const element = h("form", { class: look }, content);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submit(
      Object.fromEntries(
        [...new FormData(element)].map(([name, value]) => [name, String(value).trim()]),
      ),
    );
  });
  return element;
}

/**
 * A button that changes something, and so needs the token for acting.
 * @param {View} view @param {string} label @param {() => unknown} act
 * @param {import("./dom.js").Attributes} [attributes] @returns {HTMLButtonElement}
 */
export function actButton(view, label, act, attributes = {}) {
  const refusal = view.mayAct ? {} : { disabled: true, title: "This needs the token for acting" };
  return h(
    "button",
    { type: "button", onclick: () => reporting(act), ...attributes, ...refusal },
    label,
  );
}

/** @param {View} view @param {string} page @param {string | null} next @returns {Child} */
export function pager(view, page, next) {
  /** @param {string} after @param {string} text */
  const link = (after, text) =>
    h(
      "a",
      {
        class: "button",
        href: address(view.name, page, { ...Object.fromEntries(view.params), after }),
      },
      text,
    );
  const links = [
    view.params.has("after") && link("", "First page"),
    next && link(next, "Next page"),
  ];
  return links.some(Boolean) && h("div", { class: "bar" }, h("span", { class: "rest" }), links);
}

let toastTimer = 0;

/** @param {string} text @returns {void} */
export function toast(text) {
  fill(byId("toast"), plain(text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(byId("toast")), TOAST_MS);
}

/** @param {() => unknown} work @returns {Promise<void>} */
export async function reporting(work) {
  try {
    await work();
  } catch (error) {
    toast(error instanceof Error ? error.message : String(error));
  }
}

/**
 * Adds a part to the page and draws it again every few seconds. After a failure it keeps what it
 * last showed, under the reason.
 * @template Data
 * @param {View} view @param {() => Promise<Data>} load @param {(data: Data) => Child} draw
 * @returns {() => Promise<void>} loads and draws it now
 */
export function refreshing(view, load, draw) {
  const problem = h("div", { class: "stack" });
  const content = h(
    "div",
    { class: "stack", "aria-busy": "true" },
    h("p", { class: "dim" }, "Loading…"),
  );
  view.root.append(problem, content);
  let latest = 0;
  const refresh = async () => {
    const turn = ++latest;
    try {
      const data = await load();
      if (turn !== latest) return;
      fill(content, draw(data));
      fill(problem);
    } catch (error) {
      if (turn !== latest) return;
      if (content.ariaBusy) fill(content);
      const shown = failure(error);
      if (problem.textContent !== shown.textContent) fill(problem, shown);
    }
    content.ariaBusy = null;
  };
  const isInUse = () => document.querySelector("dialog[open]") || getSelection()?.type === "Range";
  (async () => {
    while (!view.signal.aborted) {
      if (latest === 0 || !(document.hidden || isInUse())) await refresh();
      await new Promise((wake) => setTimeout(wake, REFRESH_MS));
    }
  })();
  return refresh;
}
