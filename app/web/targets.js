// What has yet to be sent to each webhook and repair.
import { post } from "./api.js";
import { confirmAction, facts, operatorField } from "./dialog.js";
import { h } from "./dom.js";
import { between, count } from "./format.js";
import { table, unseen } from "./table.js";
import { actButton, badge, card, notice } from "./widgets.js";

/** @typedef {Api.Reconciliation["targets"][number]} Target */

/** @param {View} view @param {Target} target @returns {Promise<boolean>} whether it was done */
function dropDialog(view, { name, kind, backlog }) {
  const content = [
    facts(["Target", `${name} (${kind})`], ["Backlog", count(backlog)]),
    notice(
      "warn",
      "All that waits when you confirm will never be delivered. The outcomes stay in the stream.",
    ),
    operatorField(view),
  ];
  return confirmAction(view, "Drop this backlog", content, "Drop", async (values) => {
    await post(`${view.name}/parked/drop`, { target: name, ...values });
    return `Dropped the backlog of ${name}.`;
  });
}

/** @param {View} view @param {Target[]} targets @param {() => unknown} refresh @returns {Child} */
export function targetsCard(view, targets, refresh) {
  /** @param {Target} target */
  const drop = (target) =>
    target.backlog > 0 &&
    actButton(view, "Drop backlog", () => dropDialog(view, target).then(refresh));
  /** @param {Target} target */
  const waited = ({ waiting_since }) => (waiting_since ? between(waiting_since, null) : "–");
  return (
    targets.length > 0 &&
    card(
      "Targets",
      h("small", { class: "dim" }, "What has yet to be sent"),
      table(
        targets,
        [
          ["Target", (one) => [h("b", {}, one.name), " ", badge(one.kind, "plain")], "lead"],
          ["Backlog", (one) => count(one.backlog), "number"],
          ["Waiting for", waited, "number"],
          [unseen("Action"), drop, "narrow wide bare"],
        ],
        (one) => `${one.kind} ${one.name}`,
      ),
    )
  );
}
