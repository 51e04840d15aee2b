// The top of the overview: the few figures that say whether all is well, and who is at fault.
import { address } from "./address.js";
import { h, svg } from "./dom.js";
import { between, count, counted, money, percent } from "./format.js";
import { amounts, notice, plain } from "./widgets.js";

const GOOD_SHARE = 0.98;
const BEARABLE_SHARE = 0.9;
const CURRENCIES_IN_A_TILE = 3;

/** @param {number | null} share of what went well @returns {string} */
export function toneOf(share) {
  if (share === null) return "";
  return share >= GOOD_SHARE ? "good" : share >= BEARABLE_SHARE ? "warn" : "bad";
}

/** @param {number} share @returns {SVGElement} */
function meter(share) {
  return svg(
    "svg",
    { class: "meter", "aria-hidden": "true" },
    svg("rect", { width: `${share * 100}%`, height: "100%" }),
  );
}

/**
 * @param {string} label @param {Child} figure @param {Child} remark
 * @param {{href?: string, look?: string}} [options] @returns {HTMLElement}
 */
function tile(label, figure, remark, { href, look = "" } = {}) {
  return h(
    href ? "a" : "div",
    { class: `tile ${look}`, href },
    h("span", { class: "dim" }, label),
    h("strong", {}, figure),
    h("small", {}, remark),
  );
}

/** Currencies are never added together. @param {string} name @param {Api.Breaks} breaks @returns {HTMLElement} */
function riskTile(name, { at_risk, count: open, partial }) {
  const shown = [...at_risk]
    .sort((left, right) => right.count - left.count)
    .slice(0, CURRENCIES_IN_A_TILE);
  const more = at_risk.length - shown.length;
  const sums = shown.map((risk) =>
    h("span", {}, plain(money(risk.amount, risk.currency), "value")),
  );
  const remark = [
    more > 0 ? `and ${count(more)} more below` : `in ${counted(open, "open break")}`,
    partial && ", of the shards that answered",
  ];
  return tile("At risk", sums.length > 0 ? sums : "–", remark, {
    href: address(name, "breaks", { sort: "at_risk" }),
    look: `money ${sums.length > 1 ? "several" : ""}`,
  });
}

/** @param {string} name @param {Api.Reconciliation} standing @param {Api.Breaks} breaks @returns {HTMLElement} */
export function tiles(name, { keys, events }, breaks) {
  const open = keys.missing + keys.mismatched + keys.conflict;
  const decided = keys.matched + keys.resolved + open;
  const rate = decided ? keys.matched / decided : null;
  return h(
    "div",
    { class: "tiles" },
    tile(
      "Match rate",
      [percent(rate), rate !== null && meter(rate)],
      `${count(keys.matched)} of ${counted(decided, "decided key")}`,
      { look: toneOf(rate) },
    ),
    tile(
      "Open breaks",
      count(open),
      `${count(keys.missing)} missing, ${count(keys.mismatched)} mismatched, ${count(keys.conflict)} conflict`,
      { href: address(name, "breaks"), look: open ? "bad" : "" },
    ),
    riskTile(name, breaks),
    tile(
      "Oldest break",
      breaks.oldest ? between(breaks.oldest, breaks.clock) : "–",
      "since its first event",
      {
        href: address(name, "breaks"),
      },
    ),
    tile("Waiting", count(keys.waiting), "keys before their deadline"),
    tile("Rejected", count(events.rejected), "events that could not be read", {
      href: address(name, "rejected"),
      look: events.rejected ? "warn" : "",
    }),
  );
}

/**
 * Names the source that most breaks wait for.
 * @param {string} name @param {Map<string, Api.Breaks>} missing by source @param {number} open
 * @returns {Child}
 */
export function faultNotice(name, missing, open) {
  const [worst] = [...missing].sort(([, left], [, right]) => right.count - left.count);
  if (!worst || worst[1].count === 0) return null;
  const [source, { count: awaited, at_risk }] = worst;
  return notice(
    "warn",
    h("b", {}, source),
    " is missing from ",
    h(
      "a",
      { href: address(name, "breaks", { missing: source }) },
      `${count(awaited)} of ${counted(Math.max(open, awaited), "open break")}`,
    ),
    at_risk.length > 0 && [", with ", amounts(at_risk), " at risk"],
    ".",
  );
}
