// Asks before anything is changed, and for who is doing it.
import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { count, counted, moneys, sentences } from "./format.js";
import { failure, field, form, plain, toast } from "./widgets.js";

const OPERATOR = "recon-operator";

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
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((closed) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      closed(dialog.returnValue === "done");
    }),
  );
}

/** @param {Resolved} result @returns {string} */
function resolvedText({ resolved, skipped, pending }) {
  const reasons = [...new Set(skipped.map((one) => one.why))].join("; ");
  return sentences(
    `Resolved ${counted(resolved, "key")}.`,
    reasons && `Left alone: ${reasons}.`,
    Boolean(pending) && "The cluster has yet to confirm the rest.",
  );
}

/**
 * @param {string} name @param {{keys: Key[]} | {filter: Record<string, string>}} which
 * @returns {Promise<boolean>} whether it was done
 */
export async function resolveDialog(name, which) {
  /** @type {Resolved} */
  const trial = await post(`${name}/resolve`, { ...which, dry_run: true });
  const worth = trial.at_risk.length > 0 && [" At risk: ", plain(moneys(trial.at_risk)), "."];
  const content = [
    h("p", { class: "dim" }, "Your name and reason go into the audit trail.", worth),
    operatorField(),
    field(
      "Reason",
      h("input", { name: "reason", required: true, maxlength: 1000, autofocus: true }),
    ),
  ];
  // What breaks while the reason is being typed has not been seen, and must stay.
  const seen =
    "filter" in which && trial.clock
      ? { filter: { ...which.filter, decided_by: trial.clock } }
      : which;
  const title = trial.matched === 1 ? "Resolve this key" : `Resolve ${count(trial.matched)} keys`;
  return confirmAction(title, content, "Resolve", async (values) =>
    resolvedText(await post(`${name}/resolve`, { ...seen, ...values })),
  );
}
