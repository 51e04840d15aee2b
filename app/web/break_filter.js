// Which breaks a list, an export and a deed to all are about.
import { address } from "./address.js";
import { typedAmount } from "./decimal.js";
import { h } from "./dom.js";
import { controlsOf } from "./health.js";
import { choice, field, form } from "./widgets.js";

/**
 * A filter has a choice of values, or else a field. An empty choice is not shown.
 * @type {{parameter: string, label: string, values?: (sources: string[], view: View) => string[],
 *   placeholder?: string, isAmount?: boolean}[]}
 */
const FILTERS = [
  { parameter: "status", label: "Status", values: () => ["missing", "mismatched", "conflict"] },
  { parameter: "missing", label: "Missing from", values: (sources) => sources },
  { parameter: "older_than", label: "Older than", placeholder: "e.g. 5m" },
  { parameter: "newer_than", label: "Newer than", placeholder: "e.g. 2d" },
  { parameter: "min_amount", label: "Amount from", isAmount: true },
  { parameter: "max_amount", label: "Amount to", isAmount: true },
  { parameter: "min_at_risk", label: "At risk from", isAmount: true },
  { parameter: "max_at_risk", label: "At risk to", isAmount: true },
  { parameter: "currency", label: "Currency" },
  { parameter: "owner", label: "Owner" },
  {
    parameter: "awaiting",
    label: "Awaiting",
    placeholder: "–",
    values: (_, view) => approvers(view),
  },
];
const ORDERS = [
  ["", "oldest"],
  ["newest", "newest"],
  ["at_risk", "largest"],
];

/** @param {View} view @returns {string[]} */
function approvers({ name, roles }) {
  if (!controlsOf(name)?.approval_above) return [];
  return roles.includes("approve") ? ["me", "anyone"] : ["anyone"];
}

/** The filters that are one click away. @param {View} view @returns {Child} */
export function personalFilters(view) {
  /** @param {string} parameter @param {string} text */
  const link = (parameter, text) =>
    h("a", { class: "button", href: address(view.name, "breaks", { [parameter]: "me" }) }, text);
  return [
    view.person && link("owner", "Mine"),
    approvers(view).includes("me") && link("awaiting", "Waiting for my approval"),
  ];
}

/** As the API takes it; throws for an ambiguous amount. @param {URLSearchParams} params @returns {Record<string, string>} */
export function filterOf(params) {
  return Object.fromEntries(
    FILTERS.flatMap(({ parameter, label, isAmount }) => {
      const text = params.get(parameter)?.trim();
      return text ? [[parameter, isAmount ? typedAmount(text, label) : text]] : [];
    }),
  );
}

/** @param {Record<string, string>} filter @returns {string} */
export function filterText(filter) {
  const parts = FILTERS.filter(({ parameter }) => parameter in filter).map(
    ({ parameter, label }) => `${label.toLowerCase()} ${filter[parameter]}`,
  );
  return parts.join(", ") || "none: every open break";
}

/** @param {Record<string, string>} values the form's @param {URLSearchParams} params @returns {boolean} */
export function isApplied(values, params) {
  return Object.entries(values).every(([name, value]) => value === (params.get(name) ?? "").trim());
}

/**
 * @param {View} view @param {string[]} sources
 * @param {(values: Record<string, string>) => unknown} apply @returns {HTMLFormElement}
 */
export function filterForm(view, sources, apply) {
  const { name, params } = view;
  const fields = FILTERS.map(({ parameter, label, values, placeholder = "any" }) => {
    const value = params.get(parameter) ?? "";
    const options = values?.(sources, view).map((one) => [one, one]);
    if (options?.length === 0 && !value) return null;
    return field(
      label,
      options
        ? choice(parameter, [["", placeholder], ...options], value)
        : h("input", { class: "short", name: parameter, value, placeholder }),
    );
  });
  return form(
    apply,
    "fields",
    fields,
    field("First", choice("sort", ORDERS, params.get("sort") ?? "")),
    h("button", {}, "Filter"),
    String(params) !== "" && h("a", { class: "button", href: address(name, "breaks") }, "Clear"),
  );
}
