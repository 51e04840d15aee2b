// What happened to a key, in the words that its timeline and the live view share.
import { h } from "./dom.js";
import { conflictingSources, counted, keyText, trouble, valueText } from "./format.js";
import { makerText } from "./pairing.js";
import { signature } from "./people.js";
import { badge, plain } from "./widgets.js";

/** @param {Entry} entry @returns {HTMLElement} */
export function entryBadge(entry) {
  if (entry.deleted && entry.kind !== "duplicate") return badge("delete", "warn");
  return badge(entry.kind === "outcome" ? (entry.status ?? "") : entry.kind);
}

/** @param {Entry} entry @param {Api.Key[]} keys the others that it was done to @returns {Child} */
function deedText(entry, keys) {
  const others = keys.map(keyText);
  const more = (entry.size ?? 0) - others.length - 1;
  if (more > 0) others.push(counted(more, "other key"));
  const lead = [
    entry.kind === "assigned" && ["to ", h("b", {}, plain(entry.owner ?? "nobody"))],
    entry.to && (entry.to === "link" ? "a link" : "a resolution"),
    entry.to && others.length > 0 && " ",
    others.length > 0 && [entry.kind === "unlinked" ? "from " : "with ", plain(others.join(", "))],
  ];
  return [lead, lead.some(Boolean) && ", ", signature(entry)];
}

/** @param {Entry} entry @returns {Child} */
export function entryText(entry) {
  if (entry.source) {
    const values = Object.entries(entry.fields ?? {}).map(([name, value]) => [
      h("span", { class: "dim" }, " · "),
      h(
        "span",
        { class: "pair" },
        h("span", { class: "dim" }, `${name} `),
        plain(valueText(value)),
      ),
    ]);
    return [h("b", {}, entry.source), entry.deleted && " deleted its record", values];
  }
  if (entry.status === "resolved") return signature(entry);
  if (entry.keys) return deedText(entry, entry.keys);
  const text =
    entry.status === "matched"
      ? "every source agrees"
      : trouble(
          entry.status ?? "",
          entry.missing ?? [],
          entry.differences ?? [],
          entry.conflicting,
        );
  return [
    entry.action && [h("b", {}, entry.action), text && " · "],
    text,
    entry.link && [text && " · ", "linked ", makerText(entry.link)],
    entry.late && [" ", badge("late", "warn")],
    entry.uncertain && [" ", badge("uncertain", "warn")],
  ];
}

/** @param {Api.Outcome | Api.KeyState} outcome @returns {Entry} */
export function entryOf(outcome) {
  return {
    ...outcome,
    time: outcome.decided ?? outcome.first_seen,
    kind: "action" in outcome ? "action" : "outcome",
    differences: outcome.differences.map((difference) => difference.field),
    conflicting: conflictingSources(outcome),
  };
}
