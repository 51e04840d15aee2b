import { h } from "./dom.js";
import { beginSignIn } from "./openid.js";
import { setRenewal, setToken, token } from "./token.js";
import { card, failure, field, form, notice, plain, reporting } from "./widgets.js";

/** @param {Api.Session} session @returns {Child} why the token at hand is not enough */
function refusalOf({ name, refusal, sign_in }) {
  if (name)
    return notice("warn", plain(name), " has no role that may read. The access file grants roles.");
  if (!token()) return null;
  if (sign_in && refusal) return failure(`Not signed in: ${refusal}.`);
  return notice("bad", "That token was not accepted. It may have been changed.");
}

/**
 * @param {Api.Session} session @param {unknown} fault of the last sign-in, if it failed
 * @param {() => unknown} proceed @returns {HTMLElement}
 */
export function signIn(session, fault, proceed) {
  // Or a session would come back behind a page that looks signed out.
  setRenewal(null);
  const input = h("input", {
    name: "token",
    type: "password",
    required: true,
    pattern: "[ -~]+",
    autocomplete: "current-password",
  });
  const provider =
    session.sign_in &&
    h(
      "button",
      { type: "button", class: "primary", onclick: () => reporting(beginSignIn) },
      "Sign in",
    );
  /** @param {Record<string, string>} values */
  const submit = (values) => {
    setToken(values.token);
    return proceed();
  };
  setTimeout(() => (provider || input).focus());
  return h(
    "div",
    { class: "sign-in" },
    card(
      provider ? "Sign in to recon" : "This node needs a token",
      null,
      form(
        submit,
        "inside stack",
        fault ? failure(fault) : refusalOf(session),
        provider,
        h(
          "p",
          { class: "dim" },
          provider
            ? "Or give a token, if you have one."
            : "Give your own, or one of the node's shared tokens.",
        ),
        field("Token", input),
        h("button", { class: !provider && "primary" }, "Continue"),
      ),
    ),
  );
}
