// Asks before anything is changed, and for who is doing it. One dialog is open at a time.
import { fill, h } from "./dom.js";
import { errorText } from "./format.js";
import { failure, field, form, notice, toast } from "./widgets.js";

const OPERATOR = "recon-operator";

/** @param {View} view @returns {Child} nothing for a person whose name is proved */
export function operatorField({ person }) {
  if (person) return null;
  const known = localStorage.getItem(OPERATOR);
  return field(
    "Your name",
    h("input", { name: "by", required: true, maxlength: 80, value: known, autofocus: !known }),
  );
}

/** What a dialog is about. @param {([term: string, value: Child] | false)[]} lines @returns {HTMLElement} */
export function facts(...lines) {
  return h(
    "dl",
    {},
    lines.map((line) => line && [h("dt", {}, line[0]), h("dd", {}, line[1])]),
  );
}

/**
 * Leaving the page closes it.
 * @param {View} view @param {HTMLDialogElement} dialog @returns {Promise<unknown>} once it is closed
 */
async function show({ signal }, dialog) {
  if (signal.aborted || document.querySelector("dialog[open]")) return;
  const close = () => dialog.close();
  signal.addEventListener("abort", close);
  // The second half of the double click that opened it may land on one of its buttons.
  dialog.addEventListener(
    "click",
    (event) => {
      if (event.detail < 2 || !(event.target instanceof HTMLButtonElement)) return;
      event.preventDefault();
      event.stopPropagation();
    },
    { capture: true },
  );
  document.body.append(dialog);
  dialog.showModal();
  await new Promise((closed) => dialog.addEventListener("close", closed));
  signal.removeEventListener("abort", close);
  dialog.remove();
}

/**
 * Stays open, with what was typed, if `act` fails. What `act` returns is shown afterwards.
 * A request that has been sent cannot be called back, so meanwhile nothing offers to cancel it.
 * @param {View} view @param {string} title @param {Child} content @param {string} verb
 * @param {(values: Record<string, string>) => Promise<string>} act
 * @returns {Promise<boolean>} whether it was done
 */
export async function confirmAction(view, title, content, verb, act) {
  const progress = h("div", { class: "stack", "aria-live": "polite" });
  const go = h("button", { class: "primary" }, verb);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  let isDone = false;
  /** @param {boolean} isSent */
  const setSent = (isSent) => {
    go.disabled = cancel.disabled = isSent;
    dialog.setAttribute("closedby", isSent ? "none" : "closerequest");
  };
  /** @param {Record<string, string>} values */
  const submit = async (values) => {
    if (values.by) localStorage.setItem(OPERATOR, values.by);
    setSent(true);
    fill(progress, notice("plain", "Sent, and past cancelling. Waiting for the cluster…"));
    try {
      toast(await act(values));
      isDone = true;
      dialog.close();
    } catch (error) {
      if (!dialog.open) toast(errorText(error));
      fill(progress, failure(error));
      setSent(false);
    }
  };
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": title, oncancel: (event) => cancel.disabled && event.preventDefault() },
    form(
      submit,
      "stack",
      h("h2", {}, title),
      content,
      progress,
      h("div", { class: "buttons" }, cancel, go),
    ),
  );
  await show(view, dialog);
  return isDone;
}

/** @param {View} view @param {string} title @param {Child} content @returns {Promise<unknown>} once it is closed */
export function inform(view, title, content) {
  const buttons = h("div", { class: "buttons" }, h("button", { class: "primary" }, "Close"));
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": title },
    form(() => dialog.close(), "stack", h("h2", {}, title), content, buttons),
  );
  return show(view, dialog);
}
