import { setToken, token } from "./api.js";
import { h } from "./dom.js";
import { card, field, form, notice } from "./widgets.js";

/** @param {() => unknown} proceed @returns {HTMLElement} */
export function signIn(proceed) {
  const input = h("input", {
    name: "token",
    type: "password",
    required: true,
    pattern: "[ -~]+",
    autocomplete: "current-password",
  });
  /** @param {Record<string, string>} values */
  const submit = (values) => {
    setToken(values.token);
    return proceed();
  };
  setTimeout(() => input.focus());
  return h(
    "div",
    { class: "sign-in" },
    card(
      "This node needs a token",
      null,
      form(
        submit,
        "inside stack",
        h(
          "p",
          { class: "dim" },
          "Give the one that recon serve has as ",
          h("code", {}, "--read-token"),
          " to look, or its ",
          h("code", {}, "--act-token"),
          " to act as well.",
        ),
        token() !== "" && notice("bad", "That token was not accepted. It may have been changed."),
        field("Token", input),
        h("button", { class: "primary" }, "Continue"),
      ),
    ),
  );
}
