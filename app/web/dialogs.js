// Asks before anything is changed, and for who is doing it.
import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { count, counted, heldKey, moneys, sentences } from "./format.js";
import { failure, field, form, notice, plain, toast } from "./widgets.js";

const OPERATOR = "recon-operator";
const KEYS_NAMED = 20;

/** @returns {HTMLElement} */
export function operatorField() {
  const known = localStorage.getItem(OPERATOR);
  return field(
    "Your name",
    h("input", { name: "by", required: true, maxlength: 80, value: known, autofocus: !known }),
  );
}

/**
 * Stays open, with what was typed, if `act` fails. What `act` returns is shown afterwards.
 * @param {string} title @param {Child} content @param {string} verb
 * @param {(values: Record<string, string>) => Promise<string>} act
 * @returns {Promise<boolean>} whether it was done
 */
export function confirmAction(title, content, verb, act) {
  const problem = h("div", { class: "stack" });
  const go = h("button", { class: "primary" }, verb);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  /** @param {Record<string, string>} values */
  const submit = async (values) => {
    if (values.by) localStorage.setItem(OPERATOR, values.by);
    go.disabled = true;
    try {
      toast(await act(values));
      dialog.close("done");
    } catch (error) {
      fill(problem, failure(error));
      go.disabled = false;
    }
  };
  const buttons = h("div", { class: "bar" }, h("span", { class: "rest" }), cancel, go);
  const dialog = h(
    "dialog",
    { "aria-label": title },
    form(submit, "stack", h("h2", {}, title), content, problem, buttons),
  );
  return show(dialog);
}

/** @param {HTMLDialogElement} dialog @returns {Promise<boolean>} whether it was closed as done */
function show(dialog) {
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((closed) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      closed(dialog.returnValue === "done");
    }),
  );
}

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
    const keys = skipped.filter((one) => one.why === why).slice(0, KEYS_NAMED);
    const names = keys.map((one, index) => [index ? ", " : ": ", plain(heldKey(one))]);
    const more = keys.length > 0 && keys.length < all && ", …";
    return notice("warn", `Left alone, ${counted(all, "key")} ${why}`, names, more);
  });
}

/** @param {string} title @param {Child} content @returns {Promise<unknown>} once it is closed */
function inform(title, content) {
  const close = h("button", { class: "primary" }, "Close");
  const buttons = h("div", { class: "bar" }, h("span", { class: "rest" }), close);
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": title },
    form(() => dialog.close(), "stack", h("h2", {}, title), content, buttons),
  );
  return show(dialog);
}

/**
 * Closes only what the person was shown, and tells of the rest.
 * @param {string} name
 * @param {{keys: Api.Key[], seen: string} | {filter: Record<string, string>}} which
 * @returns {Promise<void>}
 */
export async function resolveDialog(name, which) {
  /** @type {Api.Resolved} */
  const trial = await post(`${name}/resolve`, { ...which, dry_run: true });
  if (trial.matched === 0) {
    await inform("Nothing to resolve", leftAlone(trial));
    return;
  }
  const worth = trial.at_risk.length > 0 && [" At risk: ", plain(moneys(trial.at_risk)), "."];
  const content = [
    h("p", { class: "dim" }, "Your name and reason go into the audit trail.", worth),
    leftAlone(trial),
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
  const isDone = await confirmAction(title, content, "Resolve", async (values) => {
    result = await post(`${name}/resolve`, { ...chosen, ...values, seen: trial.seen });
    return resolvedText(result);
  });
  const left = leftAlone(result);
  if (isDone && left.length > 0)
    await inform(`Resolved ${count(result.resolved)} of ${counted(trial.matched, "key")}`, left);
}

/** @type {Record<Api.Deed, {route: string, verb: string, effect: string}>} */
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
  if (done === "dismissed") return "Dismissed the suggestion.";
  if (done === "unlinked") return `Unlinked ${counted(size, "key")}.`;
  return `Linked ${counted(size, "key")}${states[0] ? `: ${states[0].status}` : ""}.`;
}

/**
 * @param {string} name @param {Api.Deed} deed @param {{keys: string[], seen: string}} which
 * @param {Child} [remark] @returns {Promise<boolean>} whether it was done
 */
export function linkDialog(name, deed, which, remark) {
  const { route, verb, effect } = DEEDS[deed];
  const named = which.keys.slice(0, KEYS_NAMED).map((key) => h("div", {}, plain(key, "key")));
  const content = [
    h("div", {}, named, named.length < which.keys.length && "…"),
    remark,
    h("p", { class: "dim" }, `${effect} Your name and reason go into the audit trail.`),
    operatorField(),
    field("Reason, if any", h("input", { name: "reason", maxlength: 1000, autofocus: true })),
  ];
  return confirmAction(verb, content, verb, async (values) =>
    linkedText(await post(`${name}/${route}`, { ...which, ...values })),
  );
}
