// The line above every page: how the nodes are, how old the page is, and where else to open it.
import { ApiError, get, PATIENCE_MS } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { clockTime, counted, errorText } from "./format.js";
import { repeat } from "./repeat.js";
import { plain } from "./widgets.js";

const LOSS_SHOWN_MS = 3600000;

/** @typedef {Api.Status["lost_nodes"][number]} LostNode */

/** @type {{status: Api.Status, time: Date} | null} */
let latest = null;
/** @type {unknown} why the last call failed, if it did */
let fault = null;
/** @type {Map<string, LostNode>} the nodes that this tab has seen go without notice */
const vanished = new Map();
/** @type {Date | null} */
let pageTime = null;
let ownName = "";
/** @type {AbortController | null} */
let watching = null;

/** @param {Api.Status} status @returns {void} */
function hear(status) {
  if (latest) {
    const last_heard = latest.time.toISOString();
    for (const { name, http, leaving } of latest.status.nodes)
      if (!leaving) vanished.set(name, { name, http, last_heard });
  }
  for (const { name } of status.nodes) vanished.delete(name);
  for (const { name, last_heard } of vanished.values())
    if (Date.now() - Date.parse(last_heard) > LOSS_SHOWN_MS) vanished.delete(name);
  latest = { status, time: new Date() };
  fault = null;
}

/**
 * The cluster knows whether a node left in order between two refreshes, and a tab does not.
 * @returns {LostNode[]}
 */
export function lostNodes() {
  return latest?.status.lost_nodes ?? [];
}

/** @param {string} name @returns {Api.Reconciliation["controls"]} as last heard */
export function controlsOf(name) {
  return latest?.status.reconciliations[name]?.controls ?? null;
}

/** The same page on that node, if this browser can hope to reach it. @param {Api.Node} node @returns {Child} */
export function nodeLink({ name, http }) {
  const origin = http.includes("://") ? http : `${location.protocol}//${http}`;
  const host = URL.canParse(origin) ? new URL(origin).hostname : "";
  /** @param {string} hostname */
  const isLoopback = (hostname) => /^(127\.[\d.]+|localhost|\[::1\])$/.test(hostname);
  const isReachable =
    /^https?:/.test(origin) &&
    !["", "0.0.0.0", "[::]"].includes(host) &&
    (!isLoopback(host) || isLoopback(location.hostname));
  if (name === ownName || !isReachable) return plain(name, "value");
  return h("a", { href: `${new URL(origin).origin}/${location.hash}` }, plain(name, "value"));
}

/** @returns {{tone: string, text: string}} */
function verdict() {
  if (fault || !latest) return { tone: "bad", text: errorText(fault) };
  const { nodes } = latest.status;
  const lost = lostNodes();
  const unready = nodes.filter((node) => !node.ready || node.leaving);
  const left = [...vanished.keys()].filter((name) => !lost.some((node) => node.name === name));
  const parts = [
    ...lost.map(
      ({ name, last_heard }) => `${name} has been silent since ${clockTime(new Date(last_heard))}`,
    ),
    ...unready.map(({ name, leaving }) => `${name} is ${leaving ? "leaving" : "not ready"}`),
    ...left.map((name) => `${name} has left`),
    `${counted(nodes.length - unready.length, "node")} ready`,
  ];
  const tone = lost.length > 0 ? "bad" : unready.length > 0 ? "warn" : "good";
  return { tone, text: parts.join(" · ") };
}

/** @returns {void} */
function draw() {
  const line = byId("health");
  line.hidden = !watching;
  if (!watching || !latest) return;
  const { tone, text } = verdict();
  const others = latest.status.nodes.filter((node) => node.name !== ownName);
  const isSilent = fault instanceof ApiError && fault.status === 0;
  line.className = tone;
  document.body.classList.toggle("unanswered", isSilent);
  fill(
    line,
    h("span", { class: "verdict", role: "status" }, plain(text)),
    others.length > 0 &&
      h(
        "span",
        { class: "others" },
        fault ? "Try" : "Also on",
        others.map((node) => [" ", nodeLink(node)]),
      ),
    h(
      "span",
      { class: "updated" },
      fault ? "Last updated " : "Updated ",
      clockTime(pageTime ?? latest.time),
    ),
  );
}

/** @param {Date | null} time when the page's own figures were loaded, if it has any @returns {void} */
export function notePageUpdate(time) {
  pageTime = time;
  draw();
}

/** @param {string} node the one that serves this tab @param {Api.Status} status @returns {void} */
export function watchHealth(node, status) {
  ownName = node;
  hear(status);
  if (!watching) {
    watching = new AbortController();
    repeat(watching.signal, async () => {
      try {
        hear(await get("status", {}, PATIENCE_MS.status));
      } catch (error) {
        fault = error;
      }
      draw();
    });
  }
  notePageUpdate(null);
}

/** @returns {void} */
export function stopWatchingHealth() {
  watching?.abort();
  watching = null;
  document.body.classList.remove("unanswered");
  draw();
}
