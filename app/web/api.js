// Talks to the node that served the page.
import { search } from "./address.js";
import { h } from "./dom.js";
import { keepTokens, renewal, setRenewal, token } from "./token.js";

const RENEWAL_PAUSE_MS = 5000;

/** How long a call may take. Each is longer than the node itself waits for the cluster. */
export const PATIENCE_MS = { status: 5000, read: 15000, act: 120000, history: 3600000 };

/** Has an "unauthorized" event whenever the node refuses the token. */
export const access = new EventTarget();

export class ApiError extends Error {
  /** @param {string} message @param {number} status 0 without an answer */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error @returns {boolean} whether the same call may work later */
export function isPassing(error) {
  return error instanceof ApiError && [0, 429, 502, 503, 504].includes(error.status);
}

/** @type {Promise<void> | null} a refresh token may be good only once */
let renewing = null;

/** @param {import("./token.js").Renewal} due @returns {Promise<void>} */
async function renew(due) {
  const { refreshToken } = due;
  const isStillWanted = () => renewal()?.refreshToken === refreshToken;
  try {
    const answer = await post("login/token", { refresh_token: refreshToken }, PATIENCE_MS.read);
    if (isStillWanted()) keepTokens(answer, refreshToken);
  } catch (error) {
    const isRefused = error instanceof ApiError && error.status === 401;
    if (isStillWanted())
      setRenewal(isRefused ? null : { ...due, dueMs: Date.now() + RENEWAL_PAUSE_MS });
  }
}

/** Waits only if the token is at its end, as after a laptop's sleep. @returns {Promise<void>} */
export async function renewIfDue() {
  const due = renewal();
  if (!due || Date.now() < due.dueMs) return;
  renewing ??= renew(due).finally(() => (renewing = null));
  if (Date.now() > due.expiresMs - RENEWAL_PAUSE_MS) await renewing;
}

/**
 * Every call goes through here. The time limit covers the body too.
 * @param {string} path @param {RequestInit} options @param {number} patienceMs
 * @returns {Promise<{body: Blob, headers: Headers}>}
 */
async function request(path, options, patienceMs) {
  const isLogin = path.startsWith("login/");
  if (!isLogin) await renewIfDue();
  const headers = new Headers(options.body ? { "Content-Type": "application/json" } : {});
  if (token()) headers.set("Authorization", `Bearer ${token()}`);
  const signal = AbortSignal.timeout(patienceMs);
  const unanswered = () => {
    const what = signal.aborted
      ? `This node has not answered in ${patienceMs / 1000} s.`
      : "This node does not answer.";
    const doubt = patienceMs === PATIENCE_MS.act ? " It may have acted all the same." : "";
    throw new ApiError(what + doubt, 0);
  };
  const response = await fetch(`api/v1/${path}`, { ...options, headers, signal }).catch(unanswered);
  if (response.ok)
    return { body: await response.blob().catch(unanswered), headers: response.headers };
  if (response.status === 401 && !isLogin) access.dispatchEvent(new Event("unauthorized"));
  const { error } = await response.json().catch(() => ({}));
  throw new ApiError(error ?? `The node answered ${response.status}.`, response.status);
}

/**
 * @template T
 * @param {string} path @param {Record<string, string>} [query] @param {number} [patienceMs]
 * @returns {Promise<T>}
 */
export async function get(path, query = {}, patienceMs = PATIENCE_MS.read) {
  const { body } = await request(path + search(query), {}, patienceMs);
  return JSON.parse(await body.text());
}

/**
 * @template T
 * @param {string} path @param {object} sent @param {number} [patienceMs] @returns {Promise<T>}
 */
export async function post(path, sent, patienceMs = PATIENCE_MS.act) {
  const { body } = await request(path, { method: "POST", body: JSON.stringify(sent) }, patienceMs);
  return JSON.parse(await body.text());
}

/**
 * A plain link could not carry the token.
 * @param {string} path @param {Record<string, string>} query @param {string} usualName
 * @returns {Promise<string>} the file's name, in which the node may say that it is partial
 */
export async function download(path, query, usualName) {
  const { body, headers } = await request(path + search(query), {}, PATIENCE_MS.history);
  const name = /filename="(.+)"/.exec(headers.get("Content-Disposition") ?? "")?.[1] ?? usualName;
  const href = URL.createObjectURL(body);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  return name;
}

/** @param {string} name @returns {WebSocket} */
export function openLive(name) {
  const url = new URL(`api/v1/${name}/live`, document.baseURI);
  url.protocol = url.protocol.replace("http", "ws");
  const encoded = btoa(token()).replace(/\+/g, "-").replace(/\//g, "_").replace(/=/g, "");
  return new WebSocket(url, token() ? ["recon", `bearer.${encoded}`] : ["recon"]);
}
