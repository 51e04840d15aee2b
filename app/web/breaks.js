import { setParams } from "./address.js";
import { download, get } from "./api.js";
import { filterForm, filterOf, filterText, isApplied, personalFilters } from "./break_filter.js";
import { answerButtons, deedButton, requestLine } from "./casework.js";
import { conflictsOf } from "./conflicts.js";
import { deedDialog } from "./deed_dialog.js";
import { fill, h } from "./dom.js";
import { between, count, counted, heldKey, instant, money, trouble } from "./format.js";
import { refreshing } from "./refresh.js";
import { loadPage, pager, table } from "./table.js";
import {
  amounts,
  badge,
  card,
  empty,
  heading,
  keyLink,
  partialNotice,
  plain,
  reporting,
  toast,
  valuesOf,
} from "./widgets.js";

/** @typedef {import("./deed_dialog.js").Deed} Deed */

/**
 * @param {View} view @param {Api.Breaks} page
 * @param {(label: string, rows: Api.Break[]) => HTMLElement} checkbox
 * @param {(row: Api.Break) => string[]} conflicting @returns {HTMLElement}
 */
function breaksTable({ name }, { breaks, clock }, checkbox, conflicting) {
  /** @param {Api.Break} row */
  const wrong = (row) => [
    trouble(row.status, row.missing, row.differences, conflicting(row)),
    row.link && ` · in a link of ${counted(row.link.size, "key")} (${row.link.pass})`,
    row.suggested !== undefined && ` · ${counted(row.suggested, "suggestion")}`,
    row.unfinished && [" ", badge("search unfinished", "warn")],
    row.uncertain && [" ", badge("uncertain", "warn")],
    requestLine(row.proposal),
  ];
  /** @param {Api.Break} row */
  const age = ({ first_seen }) =>
    h("time", { title: `${instant(first_seen)} UTC` }, between(first_seen, clock));
  /** @type {[string, (row: Api.Break) => Child][]} */
  const owners = breaks.some((row) => row.owner)
    ? [["Owner", (row) => row.owner && plain(row.owner, "value")]]
    : [];
  return table(
    breaks,
    [
      [
        checkbox("Select this page", breaks),
        (row) => checkbox(`Select ${heldKey(row)}`, [row]),
        "narrow lead",
      ],
      ["Key", (row) => keyLink(name, heldKey(row)), "lead"],
      ["Status", (row) => badge(row.status), "narrow lead"],
      ["What is wrong", wrong, "wide bare"],
      ["Amount", (row) => plain(money(row.amount, row.currency), ""), "number"],
      ["At risk", (row) => money(row.at_risk, null), "number"],
      ["Age", age, "number"],
      ...owners,
    ],
    heldKey,
  );
}

/** @param {View} view @param {Api.Breaks} page @returns {HTMLElement} */
function nothing({ params }, page) {
  if (page.partial)
    return empty("No break among the shards that answered", "The others may have some.");
  if ([...params.keys()].some((parameter) => parameter !== "sort"))
    return empty("No break fits", "Widen the filter, or clear it.");
  return empty(
    "No open breaks",
    "Every key has matched, has been resolved, or is still within its deadline.",
  );
}

/** @param {View} view @returns {Promise<void>} */
export async function showBreaks(view) {
  const { name } = view;
  /** @type {Api.Overview} */
  const overview = await get(`${name}/overview`);
  const sources = overview.sources.map((source) => source.name);
  /** @type {Set<string>} by `seen`, so that a row which changes is no longer selected */
  const selected = new Set();
  const conflicts = conflictsOf(view, () => list.redraw());
  const query = () => ({ ...filterOf(view.params), sort: view.params.get("sort") ?? "" });

  const filters = h("div", { oninput: () => list.redraw() });
  const typed = () => valuesOf(/** @type {HTMLFormElement} */ (filters.firstElementChild));
  /** @param {Record<string, string>} values */
  const apply = (values) => {
    setParams(view, values, "pushState");
    fill(filters, filterForm(view, sources, apply));
    return list.refresh();
  };
  // What is filled in counts, whether or not Filter was pressed.
  const applyTyped = () => isApplied(typed(), view.params) || apply(typed());

  const exportAll = async () => {
    applyTyped();
    const file = await download(
      `${name}/breaks`,
      { ...query(), format: "csv" },
      `${name}-breaks.csv`,
    );
    toast(`Saved as ${file}.`);
  };
  /** @param {Deed} deed */
  const doToAll = async (deed) => {
    applyTyped();
    const filter = filterOf(view.params);
    await deedDialog(view, deed, { filter }, [["Filter", plain(filterText(filter))]]);
    await list.refresh();
  };
  /** @param {string} label @param {Api.Break[]} rows */
  const checkbox = (label, rows) => {
    const checked = rows.every((row) => selected.has(row.seen));
    const onchange = () => {
      rows.forEach(({ seen }) => (checked ? selected.delete(seen) : selected.add(seen)));
      list.redraw();
    };
    return h("input", { type: "checkbox", "aria-label": label, checked, onchange });
  };
  /** @param {number} all */
  const toolsForAll = (all) => {
    /** @param {Deed} deed @param {string} label */
    const button = (deed, label) =>
      deedButton(view, deed, label, () => doToAll(deed), { "data-id": "all" });
    const isCounted = isApplied(typed(), view.params);
    return [
      button("assign", "Assign all"),
      button("comment", "Comment on all"),
      button("resolve", isCounted ? `Resolve all ${count(all)}` : "Filter and resolve all"),
    ];
  };
  /** @param {Api.Break[]} rows */
  const toolsFor = (rows) => {
    /** @param {string} verb @param {number} keys */
    const label = (verb, keys) => `${verb} ${count(keys)} selected`;
    /** @param {Deed} deed @param {string} verb @param {Api.Break[]} some @param {import("./dom.js").Attributes} [look] */
    const button = (deed, verb, some, look) => {
      const which = { keys: some.map(heldKey), seen: some.map((row) => row.seen).join("") };
      const act = () => deedDialog(view, deed, which).then(list.refresh);
      return some.length > 0 && deedButton(view, deed, label(verb, some.length), act, look);
    };
    // A resolution would take the place of a request that waits.
    const unasked = rows.filter((row) => !row.proposal);
    return [
      button("assign", "Assign", rows),
      button("comment", "Comment on", rows),
      answerButtons(view, rows, list.refresh, label),
      button("resolve", "Resolve", unasked, { class: "primary", "data-key": "r" }),
    ];
  };
  /** @param {Api.Breaks} page */
  const tools = (page) => {
    const chosen = page.breaks.filter((row) => selected.has(row.seen));
    return chosen.length > 0 ? toolsFor(chosen) : toolsForAll(page.count);
  };

  fill(filters, filterForm(view, sources, apply));
  view.root.append(
    heading(
      "Breaks",
      personalFilters(view),
      h("button", { onclick: () => reporting(exportAll) }, "Export CSV"),
    ),
    filters,
  );
  const load = async () => {
    const page = await loadPage(
      view,
      /** @returns {Promise<Api.Breaks>} */
      (after) => get(`${name}/breaks`, { ...query(), after }),
      ({ breaks, partial }) => breaks.length === 0 && !partial,
    );
    conflicts.learn(page.breaks);
    return page;
  };
  /** @type {Part} */
  const list = refreshing(view, load, (page) => [
    partialNotice(page),
    card(
      [
        counted(page.count, "break"),
        page.at_risk.length > 0 &&
          h("span", { class: "dim" }, " · at risk: ", amounts(page.at_risk)),
      ],
      page.count > 0 && tools(page),
      page.breaks.length > 0
        ? breaksTable(view, page, checkbox, conflicts.of)
        : nothing(view, page),
    ),
    pager(view, page.next),
  ]);
}
