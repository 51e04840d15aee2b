// Which breaks a list, an export and "Resolve all" are about.
import { address } from "./address.js";
import { typedAmount } from "./decimal.js";
import { h } from "./dom.js";
import { choice, field, form } from "./widgets.js";

/**
 * A filter has a choice of values, or else a field with a placeholder.
 * @type {{parameter: string, label: string, values?: (sources: string[]) => string[],
 *   placeholder?: string, isAmount?: boolean}[]}
 */
const FILTERS = [
  { parameter: "status", label: "Status", values: () => ["missing", "mismatched", "conflict"] },
  { parameter: "missing", label: "Missing from", values: (sources) => sources },
  { parameter: "older_than", label: "Older than", placeholder: "e.g. 5m" },
  { parameter: "newer_than", label: "Newer than", placeholder: "e.g. 2d" },
  { parameter: "min_amount", label: "Amount from", isAmount: true },
  { parameter: "max_amount", label: "Amount to", isAmount: true },
  { parameter: "currency", label: "Currency" },
];
const ORDERS = [
  ["", "oldest"],
  ["newest", "newest"],
  ["amount", "largest"],
];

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
export function filterForm({ name, params }, sources, apply) {
  const fields = FILTERS.map(({ parameter, label, values, placeholder = "any" }) => {
    const value = params.get(parameter) ?? "";
    const options = values?.(sources).map((one) => [one, one]);
    return field(
      label,
      options
        ? choice(parameter, [["", "any"], ...options], value)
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
