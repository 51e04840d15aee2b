// Both sources' open records, for a person to link what the passes have left.
import { address, setParams } from "./address.js";
import { get } from "./api.js";
import { total } from "./decimal.js";
import { byId, fill, h } from "./dom.js";
import { count, counted, heldKey, keyText, money, scopeText, valueText } from "./format.js";
import { linkDialog } from "./link_dialog.js";
import { suggestionReasons, unfinishedText } from "./pairing.js";
import { refreshing } from "./refresh.js";
import { table, unseen } from "./table.js";
import {
  actButton,
  badge,
  card,
  chip,
  empty,
  field,
  form,
  heading,
  keyLink,
  notice,
  partialNotice,
  plain,
} from "./widgets.js";

const RECORDS_SHOWN = "100";

/** @typedef {import("./link_dialog.js").LinkDeed} LinkDeed */
/** @typedef {Api.OpenRecords["sources"][number]} Side */
/** @typedef {Side["records"][number] & {id: string, source: string}} Row */
/** @typedef {{id: string, keys: string[], suggestion: Api.Suggestions[number]}} Offer */

/** @param {Side} side @returns {Row[]} */
function rowsOf({ name, records }) {
  return records.map((record) => ({ ...record, id: heldKey(record.state), source: name }));
}

/** @param {Row} row @returns {Api.Fields} */
function fieldsOf({ state, source }) {
  return state.sources[source]?.fields ?? {};
}

/** Each of its keys has the suggestion, and it is offered once. @param {Row[]} rows @returns {Offer[]} */
function offersOf(rows) {
  /** @type {Map<string, Offer>} */
  const offers = new Map();
  for (const { id: own, state } of rows) {
    for (const suggestion of state.suggestions ?? []) {
      const keys = [own, ...suggestion.keys.map((key) => heldKey({ key, scope: state.scope }))];
      const id = JSON.stringify([...keys].sort());
      if (!offers.has(id)) offers.set(id, { id, keys, suggestion });
    }
  }
  return [...offers.values()];
}

/** One line, or one for each currency if there are several. @param {Row[]} rows @param {string[]} sources @returns {Child} */
function differenceOf(rows, sources) {
  const valued = rows.filter((row) => row.amount !== null);
  const currencies = [...new Set(valued.map((row) => row.currency))];
  const named = currencies.filter(Boolean);
  const lines = (named.length > 1 ? currencies : [named[0] ?? null]).map((currency) => {
    const [first, second] = sources.map((source) =>
      valued
        .filter((row) => row.source === source && (named.length < 2 || row.currency === currency))
        .map((row) => row.amount ?? "0"),
    );
    return h(
      "p",
      {},
      `${sources[0]} ${money(total(first), null)} − ${sources[1]} ${money(total(second), null)} = `,
      h("b", {}, plain(money(total(first, second), currency), "value")),
    );
  });
  const unvalued = rows.length - valued.length;
  return [
    valued.length > 0 && lines,
    unvalued > 0 && h("p", { class: "dim" }, `${counted(unvalued, "record")} without an amount`),
  ];
}

/**
 * @param {View} view @param {Offer[]} offers @param {Row[]} rows
 * @param {(deed: LinkDeed, keys: string[]) => Promise<void>} act @returns {HTMLElement}
 */
function offersCard(view, offers, rows, act) {
  /** @param {string} key */
  const member = (key) => {
    const row = rows.find(({ id }) => id === key);
    const values = row ? Object.values(fieldsOf(row)).map(valueText).join(" · ") : "";
    return h("div", {}, keyLink(view.name, key), " ", h("span", { class: "dim" }, plain(values)));
  };
  /** @param {Offer} offer @param {LinkDeed} deed @param {string} label @param {string} key */
  const button = ({ keys }, deed, label, key) =>
    actButton(view, label, () => act(deed, keys), { name: deed, "data-key": key });
  return card(
    [counted(offers.length, "suggestion")],
    null,
    table(
      offers,
      [
        ["Records", (offer) => offer.keys.map(member), "wide bare"],
        ["Why", (offer) => suggestionReasons(offer.suggestion), "wide bare"],
        [
          unseen("Action"),
          (offer) => [
            button(offer, "linked", "Accept", "a"),
            " ",
            button(offer, "dismissed", "Dismiss", "d"),
          ],
          "narrow bare",
        ],
      ],
      (offer) => offer.id,
    ),
  );
}

/**
 * @param {View} view @param {Side} side @param {string | null} amountField
 * @param {(row: Row) => HTMLElement} checkbox @returns {HTMLElement}
 */
function sideCard({ name }, side, amountField, checkbox) {
  /** @param {Row} row */
  const keyCell = ({ id, state }) => [
    keyLink(name, id, keyText(state.key)),
    state.scope && [
      " in ",
      h(
        "a",
        { href: address(name, "link", { scope: scopeText(state.scope) }) },
        plain(state.scope.join(", ")),
      ),
    ],
    " ",
    badge(state.status),
    state.proposal && [" ", badge("needs approval", "accent")],
    state.unfinished && h("p", { class: "dim" }, unfinishedText(state.unfinished)),
  ];
  /** @type {[Child, (row: Row) => Child, string?][]} */
  const fields = side.fields.map((title) => [
    plain(title, ""),
    (row) => plain(valueText(fieldsOf(row)[title]), title === amountField ? "" : "value"),
    title === amountField ? "number" : "",
  ]);
  const shown = side.records.length;
  return card(
    [`${side.name}: ${count(side.count)} open`],
    shown < side.count && h("small", { class: "dim" }, `The first ${shown}; search for the rest`),
    shown > 0
      ? table(
          rowsOf(side),
          [[unseen("Select"), checkbox, "narrow lead"], ["Key", keyCell, "lead"], ...fields],
          (row) => row.id,
        )
      : empty("No open record", "None that fits is waiting for a link."),
  );
}

/** @param {View} view @returns {void} */
export function showLink(view) {
  const { name, params } = view;
  const scope = params.get("scope") ?? "";
  let text = params.get("text") ?? "";
  /** @type {Map<string, Row>} it outlasts a search, so that each side can be searched in turn */
  const selected = new Map();
  /** @type {Row[]} */
  let shown = [];
  /** @type {string[]} */
  let sources = [];

  /** @param {LinkDeed} deed @param {string[]} keys */
  const act = async (deed, keys) => {
    const rows = keys.flatMap((key) => selected.get(key) ?? shown.filter(({ id }) => id === key));
    const seen = rows.map((row) => row.seen).join("");
    const sums = deed === "linked" && rows.length === keys.length && differenceOf(rows, sources);
    if (await linkDialog(view, deed, { keys, seen }, sums))
      keys.forEach((key) => selected.delete(key));
    await list.refresh();
  };
  /** @param {Row} row */
  const toggle = (row) => {
    if (!selected.delete(row.id)) selected.set(row.id, row);
    drawSelection();
    list.redraw();
  };
  const selection = h("section", { class: "card selection" });
  const drawSelection = () => {
    const rows = [...selected.values()];
    const isSplit = new Set(rows.map(({ state }) => JSON.stringify(state.scope))).size > 1;
    const tally = h(
      "div",
      { class: "rest", role: "status", "aria-label": "Difference" },
      rows.length > 0 ? differenceOf(rows, sources) : "Select records of both sources.",
      isSplit && notice("warn", "These are in different scopes, so they cannot be linked."),
    );
    const chips = rows.map((row) =>
      chip(`Deselect ${row.id}`, plain(keyText(row.state.key), "key"), () => toggle(row)),
    );
    const link = actButton(view, "Link selected", () => act("linked", [...selected.keys()]), {
      class: "primary",
      "data-key": "l",
      disabled: isSplit || new Set(rows.map((row) => row.source)).size < 2,
    });
    fill(selection, h("div", { class: "bar" }, tally, chips, link));
  };
  /** @param {Row} row */
  const checkbox = (row) =>
    h("input", {
      type: "checkbox",
      "aria-label": `Select ${row.id}`,
      checked: selected.has(row.id),
      onchange: () => toggle(row),
    });
  /** @param {Record<string, string>} values */
  const search = (values) => {
    text = values.text;
    setParams(view, { scope, text });
    byId("page").focus({ preventScroll: true });
    return list.refresh();
  };

  view.root.append(
    heading(
      ["Link by hand", scope && [" in ", plain(scope)]],
      scope && h("a", { class: "button", href: address(name, "link") }, "All scopes"),
    ),
    form(
      search,
      "fields",
      field("Key or value", h("input", { name: "text", value: text }), "wide"),
      h("button", {}, "Search"),
    ),
    selection,
  );
  drawSelection();
  const load = async () => {
    const searched = text;
    /** @type {Api.OpenRecords} */
    const page = await get(`${name}/open`, { scope, text, limit: RECORDS_SHOWN });
    return { ...page, searched };
  };
  const list = refreshing(view, load, (page) => {
    sources = page.sources.map((side) => side.name);
    shown = page.sources.flatMap(rowsOf);
    const isAll =
      !page.searched &&
      !page.partial &&
      page.sources.every((side) => side.records.length === side.count);
    for (const [id, { seen }] of selected) {
      const present = shown.find((row) => row.id === id);
      if (present ? present.seen !== seen : isAll) selected.delete(id);
    }
    drawSelection();
    const offers = offersOf(shown);
    return [
      partialNotice(page),
      offers.length > 0 && offersCard(view, offers, shown, act),
      h(
        "div",
        { class: "grid sides" },
        page.sources.map((side) => sideCard(view, side, page.amount_field, checkbox)),
      ),
    ];
  });
}
