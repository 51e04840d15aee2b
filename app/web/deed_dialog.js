// What people do to keys. It reaches only what the person was shown, and tells of the rest.
import { PATIENCE_MS, post } from "./api.js";
import { confirmAction, facts, inform, operatorField } from "./dialog.js";
import { h } from "./dom.js";
import { count, counted, heldKey, money, sentences } from "./format.js";
import { controlsOf } from "./health.js";
import { amounts, choice, field, keyList, notice, plain } from "./widgets.js";

/** @typedef {"resolve" | "approve" | "decline" | "reopen" | "assign" | "comment"} Deed */
/** @typedef {{keys: string[], seen: string} | {filter: Record<string, string>}} Which */
/** @typedef {Api.Resolved | Api.Done} Result */

/** @param {string} label @param {string} name @param {boolean} [required] @returns {HTMLElement} */
function note(label, name, required = true) {
  return field(label, h("input", { name, required, maxlength: 1000, autofocus: true }));
}

/** @param {View} view @returns {Child} */
function resolutionFields({ name }) {
  const { codes = [], approval_above = null } = controlsOf(name) ?? {};
  const code = choice("code", [["", "choose one"], ...codes.map((one) => [one, one])], "");
  code.required = code.autofocus = true;
  return [
    codes.length > 0 && field("Code", code),
    note("Reason", "reason"),
    approval_above !== null &&
      notice(
        "plain",
        `A key with more than ${money(approval_above, null)} at risk waits for a second person.`,
      ),
  ];
}

/** @param {View} view @returns {Child} */
function ownerField({ person }) {
  const input = h("input", {
    name: "to",
    required: true,
    maxlength: 80,
    value: person && "me",
    autofocus: true,
  });
  return field(person ? "To a name, me or nobody" : "To a name, or nobody", input);
}

/**
 * One that `isHarmless` holds for a key even if that has changed since it was shown.
 * @type {Record<Deed, {verb: string, button?: string, done: string, roles: Role[],
 *   fields: (view: View) => Child, isHarmless?: boolean}>}
 */
export const DEEDS = {
  resolve: { verb: "Resolve", done: "Resolved", roles: ["act"], fields: resolutionFields },
  approve: {
    verb: "Approve",
    done: "Approved",
    roles: ["approve"],
    fields: () => note("Remark, if any", "reason", false),
  },
  decline: {
    verb: "Decline",
    done: "Declined",
    roles: ["act", "approve"],
    fields: () => note("Reason, if any", "reason", false),
  },
  reopen: {
    verb: "Reopen",
    done: "Reopened",
    roles: ["act"],
    fields: () => note("Reason", "reason"),
  },
  assign: {
    verb: "Assign",
    done: "Assigned",
    roles: ["act"],
    fields: ownerField,
    isHarmless: true,
  },
  comment: {
    verb: "Comment on",
    button: "Comment",
    done: "Commented on",
    roles: ["act", "approve"],
    fields: () => note("Your comment", "text"),
    isHarmless: true,
  },
};

/** @param {Result} result @returns {number} */
function doneIn(result) {
  return "resolved" in result ? result.resolved : result.done;
}

/** @param {Result} result @returns {string | false} */
function waitingText({ awaiting_approval: keys }) {
  return keys > 0 && `Waiting for a second person to approve: ${counted(keys, "key")}.`;
}

/** @param {Result} result @returns {HTMLElement[]} a notice for each reason */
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
 * @param {View} view @param {Deed} deed @param {Which} which
 * @param {[term: string, value: Child][]} [about] further facts, such as the filter in words
 * @returns {Promise<void>}
 */
export async function deedDialog(view, deed, which, about = []) {
  const { verb, button = verb, done, fields, isHarmless } = DEEDS[deed];
  /** @param {object} named @param {object} more @param {number} [patienceMs] @returns {Promise<Result>} */
  const send = (named, more, patienceMs) => {
    const unchecked = isHarmless && "keys" in named && { seen: undefined };
    return post(`${view.name}/${deed}`, { ...named, ...more, ...unchecked }, patienceMs);
  };
  const trial = await send(which, { dry_run: true }, PATIENCE_MS.read);
  if (trial.matched === 0) {
    const why = leftAlone(trial);
    await inform(
      view,
      `Nothing to ${verb.toLowerCase()}`,
      why.length > 0 ? why : h("p", {}, "No open break fits."),
    );
    return;
  }
  const content = [
    facts(
      "keys" in which && [which.keys.length > 1 ? "Keys" : "Key", keyList(which.keys)],
      ...about,
      trial.at_risk.length > 0 && ["At risk", amounts(trial.at_risk)],
    ),
    leftAlone(trial),
    operatorField(view),
    fields(view),
    h(
      "p",
      { class: "dim" },
      "This goes into the audit trail, under ",
      plain(view.person ?? "your name"),
      ".",
    ),
  ];
  // A key that has left a filter can be named in the answer only if it is named here.
  const chosen = trial.keys.length === trial.matched && !isHarmless ? { keys: trial.keys } : which;
  const title = `${verb} ${trial.matched === 1 ? "this key" : `${count(trial.matched)} keys`}`;
  let result = trial;
  const isDone = await confirmAction(view, title, content, button, async (values) => {
    result = await send(chosen, { ...values, seen: trial.seen });
    const waiting = waitingText(result);
    return sentences(
      (doneIn(result) > 0 || !waiting) && `${done} ${counted(doneIn(result), "key")}.`,
      waiting,
      result.pending > 0 && "The cluster has yet to confirm the rest.",
    );
  });
  const left = leftAlone(result);
  const waiting = waitingText(result);
  if (isDone && left.length > 0)
    await inform(view, `${done} ${count(doneIn(result))} of ${counted(trial.matched, "key")}`, [
      waiting && notice("accent", waiting),
      left,
    ]);
}
