// A live connection that mends itself, and says what it may have missed.
import { openLive, PATIENCE_MS } from "./api.js";

const RECONNECT_MS = 1000;

/**
 * @typedef {object} Listener
 * @property {(message: Api.LiveMessage) => void} message
 * @property {(key: string, why: string) => void} refused
 * @property {() => void} connected
 * @property {(since: Date) => void} lost since the node was last heard
 */

/**
 * Each key is asked for by itself, so that one which is refused holds up no other.
 * @param {View} view @param {{keys: Set<string>, statuses: Set<string>}} wanted read at each connection
 * @param {Listener} listener @returns {(request: Api.LiveRequest) => void} tells the node of a change
 */
export function connect({ name, signal }, wanted, listener) {
  /** @type {WebSocket} */
  let socket;
  /** @type {Api.LiveRequest[]} the node answers each, in order */
  let unanswered = [];
  let lastHeard = new Date();
  let isSuspect = false;

  /** @param {Api.LiveRequest} request */
  const send = (request) => {
    if (socket.readyState !== WebSocket.OPEN) return;
    unanswered.push(request);
    socket.send(JSON.stringify(request));
  };
  /** @param {Api.LiveMessage} message */
  const hear = (message) => {
    lastHeard = new Date();
    isSuspect = false;
    const request = ["watching", "error"].includes(message.type) ? unanswered.shift() : undefined;
    const key = request?.watch?.keys?.[0];
    if (message.type === "error" && key) listener.refused(String(key), message.error);
    else if (message.type !== "watching") listener.message(message);
    else if (request?.set) listener.connected();
  };
  const hangUp = () => {
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
  };
  const lose = () => {
    hangUp();
    listener.lost(lastHeard);
    setTimeout(open, RECONNECT_MS);
  };
  const open = () => {
    if (signal.aborted) return;
    unanswered = [];
    isSuspect = false;
    socket = openLive(name);
    socket.onopen = () => {
      send({ set: { statuses: /** @type {Api.KeyStatus[]} */ ([...wanted.statuses]) } });
      for (const key of wanted.keys) send({ watch: { keys: [key] } });
    };
    socket.onmessage = (message) => hear(JSON.parse(message.data));
    socket.onclose = lose;
  };
  // A node that hangs closes nothing, so it is asked a question that changes nothing.
  const probe = () => {
    if (!socket.onclose) return;
    if (isSuspect) return lose();
    isSuspect = true;
    send({ watch: {} });
  };

  open();
  const timer = setInterval(probe, PATIENCE_MS.status);
  signal.addEventListener("abort", () => {
    clearInterval(timer);
    hangUp();
  });
  return send;
}
