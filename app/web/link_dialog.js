import { post } from "./api.js";
import { confirmAction, facts, operatorField } from "./dialog.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { field, keyList } from "./widgets.js";

/** @typedef {"linked" | "unlinked" | "dismissed"} LinkDeed */

/** @type {Record<LinkDeed, {route: string, verb: string, effect: string}>} */
const DEEDS = {
  linked: { route: "link", verb: "Link", effect: "They are judged as one." },
  unlinked: {
    route: "unlink",
    verb: "Unlink",
    effect: "The whole link is undone, and no pass makes it again.",
  },
  dismissed: { route: "unlink", verb: "Dismiss", effect: "No pass links or suggests them again." },
};

/** @param {Api.Linked} result @returns {string} */
function linkedText({ done, pending, size, states }) {
  if (pending) return "It is stored, but the cluster has yet to confirm it.";
  if (done === "proposed") return "The link waits for a second person to approve.";
  if (done === "dismissed") return "Dismissed the suggestion.";
  if (done === "unlinked") return `Unlinked ${counted(size, "key")}.`;
  return `Linked ${counted(size, "key")}${states[0] ? `: ${states[0].status}` : ""}.`;
}

/**
 * @param {View} view @param {LinkDeed} deed @param {{keys: string[], seen: string}} which
 * @param {Child} [remark] @returns {Promise<boolean>} whether it was done
 */
export function linkDialog(view, deed, which, remark) {
  const { route, verb, effect } = DEEDS[deed];
  const content = [
    facts([which.keys.length > 1 ? "Keys" : "Key", keyList(which.keys)]),
    remark,
    h("p", { class: "dim" }, `${effect} Your name and reason go into the audit trail.`),
    operatorField(view),
    field("Reason, if any", h("input", { name: "reason", maxlength: 1000, autofocus: true })),
  ];
  return confirmAction(view, verb, content, verb, async (values) =>
    linkedText(await post(`${view.name}/${route}`, { ...which, ...values })),
  );
}
