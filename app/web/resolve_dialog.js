// Closes only what the person was shown, and tells of the rest.
import { PATIENCE_MS, post } from "./api.js";
import { confirmAction, facts, inform, operatorField } from "./dialog.js";
import { h } from "./dom.js";
import { count, counted, heldKey, sentences } from "./format.js";
import { amounts, field, keyList, notice, plain } from "./widgets.js";

/** @param {Api.Resolved} result @returns {string} */
function resolvedText({ resolved, pending }) {
  return sentences(
    `Resolved ${counted(resolved, "key")}.`,
    Boolean(pending) && "The cluster has yet to confirm the rest.",
  );
}

/** @param {Api.Resolved} result @returns {HTMLElement[]} a notice for each reason */
function leftAlone({ skipped, skipped_counts }) {
  return Object.entries(skipped_counts).map(([why, all]) => {
    const keys = skipped.filter((one) => one.why === why).map(heldKey);
    return notice(
      "warn",
      `Left alone, ${counted(all, "key")} ${why}`,
      keys.length > 0 && [": ", keyList(keys, all)],
    );
  });
}

/**
 * @param {View} view
 * @param {{keys: string[], seen: string} | {filter: Record<string, string>}} which
 * @param {string} [filterText] @returns {Promise<void>}
 */
export async function resolveDialog(view, which, filterText = "") {
  const route = `${view.name}/resolve`;
  /** @type {Api.Resolved} */
  const trial = await post(route, { ...which, dry_run: true }, PATIENCE_MS.read);
  if (trial.matched === 0) {
    const why = leftAlone(trial);
    await inform(
      view,
      "Nothing to resolve",
      why.length > 0 ? why : h("p", {}, "No open break fits."),
    );
    return;
  }
  const content = [
    facts(
      "keys" in which
        ? [which.keys.length > 1 ? "Keys" : "Key", keyList(which.keys)]
        : ["Filter", plain(filterText)],
      trial.at_risk.length > 0 && ["At risk", amounts(trial.at_risk)],
    ),
    leftAlone(trial),
    h("p", { class: "dim" }, "Your name and reason go into the audit trail."),
    operatorField(),
    field(
      "Reason",
      h("input", { name: "reason", required: true, maxlength: 1000, autofocus: true }),
    ),
  ];
  // A key that has left a filter can be named in the answer only if it is named here.
  const chosen = trial.keys.length === trial.matched ? { keys: trial.keys } : which;
  const title = trial.matched === 1 ? "Resolve this key" : `Resolve ${count(trial.matched)} keys`;
  let result = trial;
  const isDone = await confirmAction(view, title, content, "Resolve", async (values) => {
    result = await post(route, { ...chosen, ...values, seen: trial.seen });
    return resolvedText(result);
  });
  const left = leftAlone(result);
  if (isDone && left.length > 0)
    await inform(
      view,
      `Resolved ${count(result.resolved)} of ${counted(trial.matched, "key")}`,
      left,
    );
}
