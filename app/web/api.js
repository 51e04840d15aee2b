// Talks to the node that served the page. The token lasts as long as the tab.
import { h } from "./dom.js";

const TOKEN = "recon-token";

export class ApiError extends Error {
  /** @param {string} message @param {number} status 0 without an answer */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} token @returns {void} */
export function setToken(token) {
  sessionStorage.setItem(TOKEN, token);
}

/** @returns {string} */
export function token() {
  return sessionStorage.getItem(TOKEN) ?? "";
}

/** @param {string} path @param {RequestInit} options @returns {Promise<Response>} */
async function request(path, options) {
  const headers = new Headers(options.body ? { "Content-Type": "application/json" } : {});
  if (token()) headers.set("Authorization", `Bearer ${token()}`);
  const response = await fetch(`api/v1/${path}`, { ...options, headers }).catch(() => {
    throw new ApiError("This node does not answer. Every node serves the same console.", 0);
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new ApiError(body.error ?? `The node answered ${response.status}.`, response.status);
}

/**
 * @template T
 * @param {string} path @param {Record<string, string>} [query] @returns {Promise<T>}
 */
export async function get(path, query = {}) {
  return (await request(path + search(query), {})).json();
}

/** @template T @param {string} path @param {object} body @returns {Promise<T>} */
export async function post(path, body) {
  return (await request(path, { method: "POST", body: JSON.stringify(body) })).json();
}

/**
 * A plain link could not carry the token.
 * @param {string} path @param {Record<string, string>} query @param {string} usualName
 * @returns {Promise<string>} the file's name, in which the node may say that it is partial
 */
export async function download(path, query, usualName) {
  const response = await request(path + search(query), {});
  const name =
    /filename="(.+)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1] ?? usualName;
  const href = URL.createObjectURL(await response.blob());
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

/** Leaves empty values out. @param {Record<string, string> | string[][]} query @returns {string} */
export function search(query) {
  const text = (Array.isArray(query) ? query : Object.entries(query))
    .filter(([, value]) => value !== "")
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}`)
    .join("&");
  return text && `?${text}`;
}

/**
 * @param {string} name @param {string} page
 * @param {Record<string, string> | string[][]} [query] @returns {string}
 */
export function address(name, page, query = {}) {
  return `#/${name}/${page}${search(query)}`;
}
