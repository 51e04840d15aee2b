// The way to the node's OpenID provider, and back.
import { post, PATIENCE_MS } from "./api.js";
import { keepTokens, setToken } from "./token.js";

const BEGUN = "recon-sign-in";
const SIGNED_OUT = "recon-signed-out";

/** @returns {string} */
function rootUrl() {
  return new URL(".", location.href).href;
}

/** Leaves the console. @returns {Promise<void>} */
export async function beginSignIn() {
  /** @type {Api.LoginBegun} */
  const begun = await post("login/start", { redirect_uri: rootUrl() }, PATIENCE_MS.read);
  const { state, verifier } = begun;
  sessionStorage.setItem(BEGUN, JSON.stringify({ state, verifier, hash: location.hash }));
  const url = new URL(begun.url);
  // Otherwise the provider would let the next person at this tab in as the last.
  if (sessionStorage.getItem(SIGNED_OUT)) url.searchParams.set("prompt", "login");
  location.assign(url);
}

/** Takes the provider's answer out of the address, if one is there. @returns {Promise<void>} */
export async function finishSignIn() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("code") && !answer.has("error")) return;
  const begun = JSON.parse(sessionStorage.getItem(BEGUN) ?? "null");
  sessionStorage.removeItem(BEGUN);
  history.replaceState(null, "", rootUrl() + (begun?.hash ?? ""));
  if (!begun || answer.get("state") !== begun.state)
    throw new Error("That sign-in was not begun in this tab. Sign in again.");
  if (answer.has("error")) {
    const why = answer.get("error_description") ?? answer.get("error");
    throw new Error(`The provider did not sign you in: ${why}`);
  }
  const grant = { code: answer.get("code"), verifier: begun.verifier, redirect_uri: rootUrl() };
  keepTokens(await post("login/token", grant, PATIENCE_MS.read));
  sessionStorage.removeItem(SIGNED_OUT);
}

/** @returns {void} */
export function signOut() {
  setToken("");
  sessionStorage.setItem(SIGNED_OUT, "true");
}
