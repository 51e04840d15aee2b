import { address, download, get } from "./api.js";
import { resolveDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { between, count, counted, heldKey, instant, money, moneys, trouble } from "./format.js";
import {
  actButton,
  badge,
  card,
  choice,
  empty,
  field,
  form,
  heading,
  keyLink,
  notice,
  pager,
  plain,
  refreshing,
  reporting,
  table,
  toast,
} from "./widgets.js";

const FILTERS = [
  "status",
  "missing",
  "older_than",
  "newer_than",
  "min_amount",
  "max_amount",
  "currency",
];

/** @param {View} view @param {string[]} sources @returns {HTMLElement} */
function filterForm({ name, params }, sources) {
  /** @param {string} label @param {string} parameter @param {string} placeholder */
  const input = (label, parameter, placeholder) =>
    field(
      label,
      h("input", { class: "short", name: parameter, value: params.get(parameter), placeholder }),
    );
  /** @param {string} label @param {string} parameter @param {string[][]} options */
  const select = (label, parameter, options) =>
    field(label, choice(parameter, options, params.get(parameter) ?? ""));
  /** @param {string[]} values */
  const anyOf = (values) => [["", "any"], ...values.map((value) => [value, value])];
  return form(
    (values) => (location.hash = address(name, "breaks", values)),
    "fields",
    select("Status", "status", anyOf(["missing", "mismatched", "conflict"])),
    select("Missing from", "missing", anyOf(sources)),
    input("Older than", "older_than", "5m"),
    input("Newer than", "newer_than", "2d"),
    input("Amount from", "min_amount", "any"),
    input("Amount to", "max_amount", "any"),
    input("Currency", "currency", "any"),
    select("First", "sort", [
      ["", "oldest"],
      ["newest", "newest"],
      ["amount", "largest"],
    ]),
    h("button", {}, "Filter"),
    String(params) !== "" && h("a", { class: "button", href: address(name, "breaks") }, "Clear"),
  );
}

/** @param {View} view @returns {Promise<void>} */
export async function showBreaks(view) {
  const { name, params } = view;
  const filter = Object.fromEntries(
    [...params].filter(([parameter, value]) => FILTERS.includes(parameter) && value.trim() !== ""),
  );
  const query = { ...filter, sort: params.get("sort") ?? "" };
  /** @type {Set<string>} by `seen`, so that a row which changes is no longer selected */
  const selected = new Set();
  /** @type {Api.Break[]} */
  let shown = [];

  /** @param {Parameters<typeof resolveDialog>[1]} which */
  const resolve = async (which) => {
    await resolveDialog(name, which);
    await refresh();
  };
  const chosenRows = () => shown.filter((row) => selected.has(row.seen));
  /** @param {Api.Break[]} rows */
  const resolveRows = (rows) =>
    resolve({ keys: rows.map(heldKey), seen: rows.map((row) => row.seen).join("") });
  const resolveSelected = actButton(view, "", () => resolveRows(chosenRows()), {
    class: "primary",
    "data-key": "r",
  });
  const showSelection = () => {
    const ids = chosenRows().map((row) => heldKey(row));
    const chosen = ids.length;
    resolveSelected.textContent = chosen ? `Resolve ${count(chosen)} selected` : "Resolve selected";
    resolveSelected.disabled = !view.mayAct || chosen === 0;
    for (const box of view.root.querySelectorAll("table input")) {
      const id = box.closest("tr")?.dataset.id;
      if (box instanceof HTMLInputElement)
        box.checked = id === undefined ? chosen === shown.length : ids.includes(id);
    }
  };
  /** @param {string} label @param {Api.Break[]} rows */
  const checkbox = (label, rows) => {
    const checked = rows.every((row) => selected.has(row.seen));
    const box = h("input", { type: "checkbox", "aria-label": label, checked });
    box.addEventListener("change", () => {
      rows.forEach(({ seen }) => (box.checked ? selected.add(seen) : selected.delete(seen)));
      showSelection();
    });
    return box;
  };

  /** @param {Api.Breaks} page */
  const list = (page) =>
    table(
      page.breaks,
      [
        [
          checkbox("Select this page", page.breaks),
          (row) => checkbox(`Select ${heldKey(row)}`, [row]),
          "narrow",
        ],
        ["Key", (row) => keyLink(name, heldKey(row))],
        ["Status", (row) => badge(row.status), "narrow"],
        [
          "What is wrong",
          (row) => [
            trouble(row.status, row.missing, row.differences),
            row.link && ` · in a link of ${counted(row.link.size, "key")} (${row.link.pass})`,
            row.suggested !== undefined && ` · ${counted(row.suggested, "suggestion")}`,
            row.unfinished && [" ", badge("search unfinished", "warn")],
            row.uncertain && [" ", badge("uncertain", "warn")],
          ],
        ],
        ["Amount", (row) => plain(money(row.amount, row.currency), ""), "number"],
        ["At risk", (row) => money(row.at_risk, null), "number"],
        [
          "Age",
          (row) =>
            h(
              "time",
              { title: `${instant(row.first_seen)} UTC` },
              between(row.first_seen, page.clock),
            ),
          "number",
        ],
      ],
      (row) => heldKey(row),
    );
  /** @param {Api.Breaks} page */
  const nothing = (page) => {
    if (page.partial)
      return empty("No break among the shards that answered", "The others may have some.");
    if (String(params) !== "") return empty("No break fits", "Widen the filter, or clear it.");
    return empty(
      "No open breaks",
      "Every key has matched, has been resolved, or is still within its deadline.",
    );
  };

  const exportAll = () =>
    reporting(() =>
      download(`${name}/breaks`, { ...query, format: "csv" }, `${name}-breaks.csv`).then((file) =>
        toast(`Saved as ${file}.`),
      ),
    );
  /** @type {Api.Overview} */
  const overview = await get(`${name}/overview`);
  view.root.append(
    heading("Breaks", h("button", { onclick: exportAll }, "Export CSV")),
    filterForm(
      view,
      overview.sources.map((source) => source.name),
    ),
  );
  /** @returns {Promise<Api.Breaks>} */
  const load = () => get(`${name}/breaks`, { ...query, after: params.get("after") ?? "" });
  const refresh = refreshing(view, load, (page) => {
    shown = page.breaks;
    showSelection();
    const title = [
      counted(page.count, "break"),
      page.at_risk.length > 0 &&
        h("span", { class: "dim" }, " · at risk: ", plain(moneys(page.at_risk))),
    ];
    const tools = page.count > 0 && [
      actButton(view, `Resolve all ${count(page.count)}`, () => resolve({ filter })),
      resolveSelected,
    ];
    return [
      page.partial &&
        notice(
          "warn",
          `This list is partial: no answer from shard ${page.unanswered_shards.join(", ")}.`,
        ),
      card(title, tools, shown.length ? list(page) : nothing(page)),
      pager(view, "breaks", page.next),
    ];
  });
}
