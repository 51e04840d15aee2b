// What pairing has made of a key, in the words that the pages share.
import { h } from "./dom.js";
import { count, heldKey, keyText, valueText } from "./format.js";
import { signature } from "./people.js";
import { badge, card, keyLink, notice, plain } from "./widgets.js";

/** @param {Api.Suggestions[number]} suggestion @returns {Child} */
export function suggestionReasons({ pass, reasons }) {
  return [badge(pass, "accent"), " ", plain(reasons.join("; "))];
}

/** @param {string[]} passes @returns {string} */
export function unfinishedText(passes) {
  return `The search of ${passes.join(", ")} ran out of its budget, so a partner may be there.`;
}

/** @param {Api.Link} link @returns {Child} */
export function makerText(link) {
  return link.by ? signature(link) : ["by pass ", h("b", {}, link.pass)];
}

/** @param {string} name @param {Api.KeyState} state @param {Child} tools @returns {Child} */
export function pairingCard(name, state, tools) {
  const { link, scope, allowed = [], suggestions = [], unfinished } = state;
  /** @param {Api.Key[]} keys @param {number} all */
  const others = (keys, all) => [
    keys.map((key, index) => [
      index > 0 && ", ",
      keyLink(name, heldKey({ key, scope }), keyText(key)),
    ]),
    all > keys.length && ` and ${count(all - keys.length)} more`,
  ];
  /** @param {Api.Differences[number]} difference */
  const sides = ({ values }) =>
    Object.entries(values).map(([source, value]) => `${source} ${valueText(value)}`);
  /** @type {Child[]} */
  const lines = [
    ...(link
      ? [
          ["Linked with ", others(link.keys, link.size - 1)],
          [
            makerText(link),
            link.reasons && [": ", plain(link.reasons.join("; "))],
            link.confidence < 1 && `, at a confidence of ${link.confidence}`,
          ],
          ...state.differences.map((one) =>
            plain(`In the link, ${one.field} differs: ${sides(one).join(", ")}`),
          ),
        ]
      : []),
    ...allowed.map((one) => plain(`Allowed: ${one.name} of ${one.amount} in ${one.field}`)),
    ...suggestions.map((one) => [
      ["Suggested: ", others(one.keys, 0), " "],
      suggestionReasons(one),
    ]),
  ];
  return [
    unfinished && notice("warn", unfinishedText(unfinished)),
    lines.length > 0 &&
      card(
        link ? "Link" : suggestions.length > 0 ? "Suggestions" : "Allowed differences",
        tools,
        h(
          "div",
          { class: "inside" },
          lines.map((line) => h("p", {}, line)),
        ),
      ),
  ];
}
