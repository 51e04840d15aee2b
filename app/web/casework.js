// Requests that wait for a second person, and comments, in the words that the pages share.
import { DEEDS, deedDialog } from "./deed_dialog.js";
import { facts } from "./dialog.js";
import { h } from "./dom.js";
import { counted, heldKey, instant, keyText, money } from "./format.js";
import { author, isOwn } from "./people.js";
import { table } from "./table.js";
import { actButton, badge, card, keyLink, keyList, plain } from "./widgets.js";

/** @param {Api.Proposal} proposal @returns {Child} */
export function requestText(proposal) {
  const { to, keys, size, code, reason } = proposal;
  return [
    author(proposal),
    ` asks to ${to} `,
    size > 1 ? keyList(keys.map(keyText), size) : "it",
    code && [" as ", h("b", {}, plain(code))],
    reason && [": ", plain(reason)],
  ];
}

/** @param {Api.Proposal | undefined} proposal @returns {Child} */
export function requestLine(proposal) {
  return proposal && h("p", {}, badge("needs approval", "accent"), " ", requestText(proposal));
}

/**
 * @param {View} view @param {import("./deed_dialog.js").Deed} deed @param {string} label
 * @param {() => unknown} act @param {import("./dom.js").Attributes} [attributes] @returns {Child}
 */
export function deedButton(view, deed, label, act, attributes = {}) {
  return actButton(view, label, act, { name: deed, ...attributes }, DEEDS[deed].roles);
}

/**
 * Approve and Decline, each for those of the requests that this person may answer so.
 * A key's `seen` covers its request, so one that has been replaced is left alone.
 * @param {View} view @param {{key: Api.Key, scope?: Api.Scope, seen: string, proposal?: Api.Proposal}[]} rows
 * @param {() => unknown} refresh @param {(verb: string, keys: number) => string} [label]
 * @returns {Child}
 */
export function answerButtons(view, rows, refresh, label = (verb) => verb) {
  const waiting = rows.flatMap(({ proposal, ...row }) => (proposal ? { ...row, proposal } : []));
  /** @param {"approve" | "decline"} deed @param {typeof waiting} some */
  const button = (deed, some) => {
    const which = { keys: some.map(heldKey), seen: some.map((row) => row.seen).join("") };
    const requests = () =>
      some.map((row) =>
        h(
          "p",
          {},
          some.length > 1 && [plain(heldKey(row), "key"), " "],
          requestText(row.proposal),
          row.proposal.at_risk === null && " (what is at risk is not known)",
        ),
      );
    const act = () => deedDialog(view, deed, which, [["Asked", requests()]]).then(refresh);
    const look = { class: deed === "approve" && "primary" };
    return (
      some.length > 0 && deedButton(view, deed, label(DEEDS[deed].verb, some.length), act, look)
    );
  };
  const others = waiting.filter((row) => !isOwn(view, row.proposal));
  return [button("decline", waiting), button("approve", others)];
}

/** @param {View} view @param {Api.KeyState} state @param {Child} tools @returns {Child} */
export function requestCard(view, { proposal, scope }, tools) {
  if (!proposal) return null;
  const { to, keys, size, code, reason, at_risk, asked } = proposal;
  const members = keys.map((key, index) => [
    index > 0 && ", ",
    keyLink(view.name, heldKey({ key, scope }), keyText(key)),
  ]);
  const unnamed = size - keys.length;
  return card(
    isOwn(view, proposal) ? "Waiting for another person's approval" : "Waiting for approval",
    h("div", { class: "bar" }, tools),
    h(
      "div",
      { class: "inside" },
      facts(
        ["Request", [author(proposal), ` asks to ${to} ${size > 1 ? "these keys" : "it"}`]],
        size > 1 && ["Keys", [members, unnamed > 0 && ` and ${counted(unnamed, "other key")}`]],
        ["At risk", at_risk === null ? "not known" : money(at_risk, null)],
        code !== undefined && ["Code", plain(code)],
        reason !== "" && ["Reason", plain(reason)],
        ["Asked", `${instant(asked)} UTC`],
      ),
    ),
  );
}

/** They outlast the timeline. @param {Api.KeyState} state @returns {Child} */
export function commentsCard({ comments = [] }) {
  return (
    comments.length > 0 &&
    card(
      "Comments",
      null,
      table(comments, [
        ["Time, UTC", (one) => instant(one.asked), "narrow lead dim"],
        ["By", (one) => h("span", { class: "pair" }, author(one)), "narrow lead"],
        ["Comment", (one) => plain(one.text), "wide bare"],
      ]),
    )
  );
}
