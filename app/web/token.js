// What proves who is at this tab. It lasts as long as the tab.

const TOKEN = "recon-token";
const RENEWAL = "recon-renewal";

/** @typedef {{refreshToken: string, dueMs: number, expiresMs: number}} Renewal by this browser's clock */

/** @returns {string} */
export function token() {
  return sessionStorage.getItem(TOKEN) ?? "";
}

/** @param {string} text one that is never renewed, or none @returns {void} */
export function setToken(text) {
  sessionStorage.setItem(TOKEN, text);
  setRenewal(null);
}

/** @returns {Renewal | null} */
export function renewal() {
  return JSON.parse(sessionStorage.getItem(RENEWAL) ?? "null");
}

/** @param {Renewal | null} next @returns {void} */
export function setRenewal(next) {
  sessionStorage.setItem(RENEWAL, JSON.stringify(next));
}

/**
 * It is due at half its life, which the token itself gives, since this browser's clock may be off.
 * @param {Api.LoginTokens} answer @param {string} [earlier] the refresh token, if no new one came
 * @returns {void}
 */
export function keepTokens({ token: text = "", refresh_token, expires = "" }, earlier) {
  const { iat } = JSON.parse(atob(text.split(".")[1].replace(/-/g, "+").replace(/_/g, "/")));
  const lifeMs = Date.parse(expires) - (iat ? iat * 1000 : Date.now());
  const refreshToken = refresh_token ?? earlier;
  setToken(text);
  if (refreshToken)
    setRenewal({ refreshToken, dueMs: Date.now() + lifeMs / 2, expiresMs: Date.now() + lifeMs });
}
