// Who may do what, and how their names are shown.
import { h } from "./dom.js";
import { plain } from "./widgets.js";

/** @param {Api.Session} session @param {string} name @returns {Role[]} in that reconciliation */
export function rolesIn({ roles, name: person }, name) {
  const held = Object.entries(roles).flatMap(([where, own]) =>
    where === "*" || where === name ? own : [],
  );
  // An open node grants every role, but only a proved person can approve.
  return held.filter((role) => person || role !== "approve");
}

/** @param {View} view @param {{by: string, proved: boolean}} request @returns {boolean} */
export function isOwn({ person }, { by, proved }) {
  return proved && by === person;
}

/** @param {{by?: string, proved?: boolean}} signed @returns {Child} */
export function author({ by = "", proved }) {
  const mark = h("span", { class: "dim", title: "No sign-in proved this name" }, " (typed)");
  return [h("b", {}, plain(by)), !proved && mark];
}

/**
 * @param {{by?: string, proved?: boolean, code?: string, approved_by?: string, reason?: string}} signed
 * @returns {Child} such as "by ana, as fee, approved by ben: too small to chase"
 */
export function signature(signed) {
  const { by, code, approved_by, reason } = signed;
  if (!by) return plain(reason ?? "");
  return [
    ["by ", author(signed)],
    code && [", as ", h("b", {}, plain(code))],
    approved_by && [", approved by ", h("b", {}, plain(approved_by))],
    reason && [": ", plain(reason)],
  ];
}
