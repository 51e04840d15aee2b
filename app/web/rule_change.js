// A change of the rule that waits for a second person.
import { PATIENCE_MS, post } from "./api.js";
import { confirmAction, facts } from "./dialog.js";
import { h } from "./dom.js";
import { count, counted, instant } from "./format.js";
import { author, isOwn } from "./people.js";
import { actButton, card, notice, plain, toast } from "./widgets.js";

/** @typedef {NonNullable<Api.Reconciliation["proposal"]>} Change */

/** @param {Change} change @returns {HTMLElement} */
function factsOf(change) {
  const { version, rebuild, asked, differences } = change;
  return facts(
    ["Version", `${version}${rebuild ? ", by a rebuild" : ""}`],
    ["Author", author(change)],
    ["Asked", `${instant(asked)} UTC`],
    differences.length > 0 && ["Changes", differences.map((line) => h("p", {}, plain(line)))],
  );
}

/** @param {Api.RuleChange} plan @returns {Child} */
function effectsOf({ replay, rebuild }) {
  return [
    replay &&
      notice(
        replay.changed > 0 || !replay.complete ? "warn" : "plain",
        `In a replay, ${count(replay.changed)} of ${counted(replay.keys, "verdict")} would change.`,
        !replay.complete && " It is incomplete, so more may.",
      ),
    rebuild?.reasons.map((reason) => notice("warn", plain(reason))),
  ];
}

/** @param {Api.RuleChange} result @returns {string} */
function approvedText({ version, proposed, pending, rebuild }) {
  if (proposed) return "Its author was only typed, so it is yours now, and waits for another.";
  if (rebuild) return `Version ${version} is being rebuilt.`;
  return `Version ${version} is ${pending ? "stored, but not yet seen in force" : "in force"}.`;
}

/** @param {View} view @param {Change} change @param {() => unknown} refresh @returns {HTMLElement} */
export function ruleChangeCard(view, change, refresh) {
  const route = `${view.name}/rule`;
  const which = { proposal: change.id };
  const approve = async () => {
    toast("Working out what it would change…");
    const plan = await post(`${route}/approve`, { ...which, dry_run: true }, PATIENCE_MS.history);
    toast("");
    const content = [factsOf(change), effectsOf(plan)];
    await confirmAction(view, "Approve this change of the rule", content, "Approve", async () =>
      approvedText(await post(`${route}/approve`, which, PATIENCE_MS.history)),
    );
    return refresh();
  };
  const decline = async () => {
    const title = "Decline this change of the rule";
    await confirmAction(view, title, factsOf(change), "Decline", async () => {
      await post(`${route}/decline`, which);
      return `Declined version ${change.version}.`;
    });
    return refresh();
  };
  return card(
    "A change of the rule waits for approval",
    [
      actButton(view, "Decline", decline, {}, ["approve", "administer"]),
      !isOwn(view, change) &&
        actButton(view, "Approve", approve, { class: "primary" }, ["approve"]),
    ],
    h("div", { class: "inside" }, factsOf(change)),
  );
}
