import { address, setParams } from "./address.js";
import { h } from "./dom.js";

const MOST_COLUMNS_ON_A_PHONE = 3;

/**
 * A column's look is any of: number, narrow, dim; and for a phone, where the rows of a wide table
 * become blocks, wide (a line of its own), bare (without its heading) and lead (the first line).
 * @template Row
 * @param {Row[]} rows
 * @param {[heading: Child, cell: (row: Row) => Child, look?: string][]} columns
 * @param {(row: Row) => string} [idOf] keeps a row's elements when other rows come and go
 * @returns {HTMLElement}
 */
export function table(rows, columns, idOf) {
  const top = columns.map(([title, , look]) => h("th", { class: look, scope: "col" }, title));
  const body = rows.map((row) =>
    h(
      "tr",
      { "data-id": idOf?.(row) },
      columns.map(([, cell, look], index) =>
        h("td", { class: look, "data-label": top[index].textContent }, cell(row)),
      ),
    ),
  );
  const isWide =
    columns.length > MOST_COLUMNS_ON_A_PHONE ||
    columns.some(([, , look]) => look?.includes("wide"));
  return h(
    "div",
    { class: "scroll", tabindex: 0 },
    h(
      "table",
      { class: isWide && "stacking" },
      h("thead", {}, h("tr", {}, top)),
      h("tbody", {}, body),
    ),
  );
}

/** @param {string} text @returns {HTMLElement} a heading that only a screen reader needs */
export function unseen(text) {
  return h("span", { class: "unseen" }, text);
}

/**
 * Loads the page of a list that the address names, or the first if that one has been emptied.
 * @template {{next: string | null}} Page
 * @param {View} view @param {(after: string) => Promise<Page>} load
 * @param {(page: Page) => boolean} isEmpty @returns {Promise<Page>}
 */
export async function loadPage(view, load, isEmpty) {
  const after = view.params.get("after") ?? "";
  const page = await load(after);
  if (!after || page.next || !isEmpty(page)) return page;
  setParams(view, { ...Object.fromEntries(view.params), after: "" });
  return load("");
}

/** @param {View} view @param {string | null} next @returns {Child} */
export function pager({ name, page, params }, next) {
  /** @param {string} after @param {string} text */
  const link = (after, text) =>
    h(
      "a",
      {
        class: "button",
        "data-id": text,
        href: address(name, page, { ...Object.fromEntries(params), after }),
      },
      text,
    );
  const links = [params.has("after") && link("", "First page"), next && link(next, "Next page")];
  return links.some(Boolean) && h("div", { class: "pager" }, links);
}
