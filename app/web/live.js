import { address, openLive } from "./api.js";
import { fill, h } from "./dom.js";
import { entryBadge, entryOf, entryText } from "./entries.js";
import { heldKey, timeOfDay, typedKey } from "./format.js";
import {
  badge,
  card,
  empty,
  failure,
  field,
  form,
  heading,
  keyLink,
  notice,
  plain,
  table,
} from "./widgets.js";

const BREAKS = ["missing", "mismatched", "conflict"];
const STATUSES = [...BREAKS, "resolved", "withdrawn", "matched"];
const MOST_ROWS = 200;
const DRAW_MS = 200;
const RECONNECT_MS = 1000;

/** @typedef {{id: number, key: string, entry: Entry | null, isState: boolean}} Row */

/**
 * Keeps a connection for as long as the page is shown.
 * @param {View} view @param {() => object} wanted @param {(message: Api.LiveMessage | null) => void} hear null for a lost connection
 * @returns {() => void} tells the server what is wanted now
 */
function connect({ name, signal }, wanted, hear) {
  /** @type {WebSocket} */
  let socket;
  const announce = () =>
    socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify({ set: wanted() }));
  const open = () => {
    if (signal.aborted) return;
    socket = openLive(name);
    socket.onopen = announce;
    socket.onmessage = (message) => hear(JSON.parse(message.data));
    socket.onclose = () => {
      hear(null);
      setTimeout(open, RECONNECT_MS);
    };
  };
  open();
  signal.addEventListener("abort", () => socket.close());
  return announce;
}

/** @param {string} name @param {Row[]} rows @returns {HTMLElement} */
function feedOf(name, rows) {
  if (rows.length === 0)
    return empty(
      "Nothing yet",
      "Events of the keys above, and outcomes with those statuses, appear as they happen.",
    );
  return table(
    rows,
    [
      [
        "Time, UTC",
        ({ entry, isState }) =>
          isState || !entry ? h("span", { class: "dim" }, "at present") : timeOfDay(entry.time),
        "narrow",
      ],
      ["Key", (row) => keyLink(name, row.key)],
      ["What", ({ entry }) => (entry ? entryBadge(entry) : badge("not held", "plain")), "narrow"],
      ["Details", ({ entry }) => entry && entryText(entry)],
    ],
    (row) => String(row.id),
  );
}

/** @param {View} view @returns {void} */
export function showLive(view) {
  const { name, params } = view;
  const keys = new Set(params.getAll("key"));
  const statuses = new Set(
    String(params) === ""
      ? BREAKS
      : params.getAll("status").filter((status) => STATUSES.includes(status)),
  );
  /** @type {Row[]} */
  const rows = [];
  let heard = 0;
  let drawn = -1;

  const link = h("span", {}, badge("connecting", "plain"));
  const problem = h("div", { class: "stack" });
  const chips = h("div", { class: "bar" });
  const feed = h("div", {});
  const pause = h("input", { type: "checkbox" });

  /** @param {string} key @param {Entry | null} entry @param {boolean} isState */
  const add = (key, entry, isState) => {
    rows.unshift({ id: ++heard, key, entry, isState });
    rows.splice(MOST_ROWS);
  };
  const announce = connect(
    view,
    () => ({ keys: [...keys], statuses: [...statuses] }),
    (message) => {
      if (!message) fill(link, badge("reconnecting", "warn"));
      else if (message.type === "watching") fill(link, badge("connected", "good"));
      else if (message.type === "state")
        add(heldKey(message), message.state && entryOf(message.state), true);
      else if (message.type === "event") add(heldKey(message), message, false);
      else if (message.type === "outcome") add(heldKey(message), entryOf(message.outcome), false);
      else if (message.type === "gap")
        fill(
          problem,
          notice("warn", `Some outcomes of shard ${message.shard} may be absent here.`),
        );
      else fill(problem, failure(message.error));
    },
  );

  /** @param {Set<string>} set @param {string} member @param {boolean} isWanted */
  const change = (set, member, isWanted) => {
    if (isWanted) set.add(member);
    else set.delete(member);
    const query = [
      ...[...keys].map((key) => ["key", key]),
      ...[...statuses].map((status) => ["status", status]),
    ];
    history.replaceState(
      null,
      "",
      address(name, "live", query.length ? query : [["status", "none"]]),
    );
    fill(problem);
    drawChips();
    announce();
  };
  const drawChips = () => {
    chips.hidden = keys.size === 0;
    fill(
      chips,
      [...keys].map((key) =>
        h(
          "button",
          { "aria-label": `Stop watching ${key}`, onclick: () => change(keys, key, false) },
          plain(key, "key"),
          " ×",
        ),
      ),
    );
  };
  const typed = h("input", { name: "key", required: true, placeholder: "A key to follow" });
  const watchTyped = () => {
    change(keys, typedKey(typed.value), true);
    typed.value = "";
  };
  const boxes = STATUSES.map((status) =>
    h(
      "label",
      {},
      h("input", {
        type: "checkbox",
        checked: statuses.has(status),
        onchange: () => change(statuses, status, !statuses.has(status)),
      }),
      " ",
      badge(status),
    ),
  );

  view.root.append(
    heading(["Live ", link]),
    form(
      watchTyped,
      "fields",
      field("Key", typed),
      h("button", {}, "Watch"),
      h("span", { class: "wide" }),
      h(
        "div",
        { class: "bar", role: "group", "aria-label": "Statuses" },
        h("span", { class: "dim" }, "And every outcome that is"),
        boxes,
      ),
    ),
    chips,
    problem,
    card("Newest first", h("label", {}, pause, " Pause"), feed),
  );
  const draw = () => {
    if (drawn === heard || pause.checked) return;
    drawn = heard;
    fill(feed, feedOf(name, rows));
  };
  drawChips();
  draw();
  const timer = setInterval(draw, DRAW_MS);
  view.signal.addEventListener("abort", () => clearInterval(timer));
}
