import { setParams } from "./address.js";
import { fill, h } from "./dom.js";
import { entryBadge, entryOf, entryText } from "./entries.js";
import { clockTime, counted, heldKey, timeOfDay, typedKey } from "./format.js";
import { connect } from "./live_socket.js";
import { table } from "./table.js";
import {
  badge,
  card,
  chip,
  empty,
  failure,
  field,
  form,
  heading,
  keyLink,
  notice,
  plain,
} from "./widgets.js";

const BREAKS = ["missing", "mismatched", "conflict"];
const STATUSES = [...BREAKS, "resolved", "withdrawn", "matched"];
const MOST_OUTCOMES = 200;
const MOST_LINES_OF_A_KEY = 50;
const MOST_GAPS = 5;
const DRAW_MS = 200;
const AIMING_MS = 1500;

/** @typedef {{id: number, key: string, entry: Entry | null, isState: boolean}} Line */

/** @param {string} name @param {Line[]} lines @returns {HTMLElement} */
function linesTable(name, lines) {
  /** @param {Line} line */
  const time = ({ entry, isState }) => (isState || !entry ? "at present" : timeOfDay(entry.time));
  return table(
    lines,
    [
      ["Time, UTC", time, "narrow dim bare"],
      ["Key", (line) => keyLink(name, line.key), "lead"],
      [
        "What",
        ({ entry }) => (entry ? entryBadge(entry) : badge("not held", "plain")),
        "narrow lead",
      ],
      ["Details", ({ entry }) => entry && entryText(entry), "bare"],
    ],
    (line) => String(line.id),
  );
}

/** The lines that have come. Each followed key has room of its own, so no other pushes it out. */
class Lines {
  /** @type {Line[]} newest first */
  outcomes = [];
  /** @type {Map<string, Line[]>} */
  followed = new Map();
  heard = 0;

  /** @param {Api.LiveMessage} message @param {Set<string>} statuses @returns {void} */
  add(message, statuses) {
    if (!("key" in message)) return;
    const key = heldKey(message);
    const line = {
      id: ++this.heard,
      key,
      entry: Lines.entryOf(message),
      isState: message.type === "state",
    };
    const isOutcome = message.type === "outcome";
    const isListed = isOutcome && statuses.has(message.outcome.status);
    if (isListed) this.outcomes = [line, ...this.outcomes].slice(0, MOST_OUTCOMES);
    if (!isOutcome || this.followed.has(key))
      this.followed.set(
        key,
        [line, ...(this.followed.get(key) ?? [])].slice(0, MOST_LINES_OF_A_KEY),
      );
  }

  /** @param {Extract<Api.LiveMessage, {key: unknown}>} message @returns {Entry | null} */
  static entryOf(message) {
    if (message.type === "event") return message;
    return message.type === "state"
      ? message.state && entryOf(message.state)
      : entryOf(message.outcome);
  }
}

/** @param {string} name @param {Lines} lines @returns {Child} */
function feedCards(name, { followed, outcomes }) {
  const ofKeys = [...followed.values()].flat().sort((left, right) => right.id - left.id);
  return [
    ofKeys.length > 0 && card("Followed keys", null, linesTable(name, ofKeys)),
    card(
      "Outcomes, newest first",
      null,
      outcomes.length > 0
        ? linesTable(name, outcomes)
        : empty("Nothing yet", "Outcomes with the statuses above appear as they happen."),
    ),
  ];
}

/** @param {View} view @returns {void} */
export function showLive(view) {
  const { name, params } = view;
  const keys = new Set(params.getAll("key").filter(Boolean));
  const statuses = new Set(
    String(params) === ""
      ? BREAKS
      : params.getAll("status").filter((status) => STATUSES.includes(status)),
  );
  const lines = new Lines();
  /** @type {"connecting" | "connected" | "reconnecting"} */
  let connection = "connecting";
  /** @type {{from: Date, to: Date | null}[]} the times without a connection */
  let gaps = [];
  /** @type {Set<number>} */
  const shardsWithGaps = new Set();
  /** @type {string | null} */
  let mistake = null;
  let isPaused = false;
  let pointerMovedAt = -Infinity;
  let drawn = -1;

  const controls = h("div", { class: "stack" });
  const feed = h("div", {
    class: "stack",
    onpointermove: () => (pointerMovedAt = performance.now()),
  });

  const send = connect(
    view,
    { keys, statuses },
    {
      message(message) {
        if (message.type === "gap") shardsWithGaps.add(message.shard);
        else if ("error" in message) mistake = message.error;
        else lines.add(message, statuses);
      },
      refused(key, why) {
        keys.delete(key);
        changed(`Cannot follow ${key}: ${why}`);
      },
      connected() {
        connection = "connected";
        for (const gap of gaps) gap.to ??= new Date();
      },
      lost(since) {
        if (connection === "connected")
          gaps = [...gaps, { from: since, to: null }].slice(-MOST_GAPS);
        connection = "reconnecting";
      },
    },
  );

  /** @param {string | null} [why] what went wrong */
  const changed = (why = null) => {
    const query = [
      ...[...keys].map((key) => ["key", key]),
      ...[...statuses].map((status) => ["status", status]),
    ];
    setParams(view, query.length > 0 ? query : [["status", "none"]]);
    mistake = why;
    draw();
  };
  /** @param {Record<string, string>} values @param {HTMLFormElement} typedInto */
  const follow = (values, typedInto) => {
    const key = typedKey(values.key);
    typedInto.reset();
    if (!key) return;
    keys.add(key);
    send({ watch: { keys: [key] } });
    changed();
  };
  /** @param {string} key */
  const unfollow = (key) => {
    keys.delete(key);
    send({ unwatch: { keys: [key] } });
    // The node may spell a key otherwise than it was typed.
    if (keys.size === 0) lines.followed.clear();
    else lines.followed.delete(key);
    drawn = -1;
    changed();
  };
  /** @param {string} status */
  const statusBox = (status) => {
    const onchange = () => {
      const selection = { statuses: [/** @type {Api.KeyStatus} */ (status)] };
      const wasWatched = statuses.delete(status);
      if (!wasWatched) statuses.add(status);
      send(wasWatched ? { unwatch: selection } : { watch: selection });
      changed();
    };
    return h(
      "label",
      {},
      h("input", { type: "checkbox", checked: statuses.has(status), onchange }),
      " ",
      badge(status),
    );
  };
  const gapNotices = () => [
    gaps.map(({ from, to }) =>
      notice(
        "warn",
        to
          ? `Not connected from ${clockTime(from)} to ${clockTime(to)}.`
          : `Not connected since ${clockTime(from)}.`,
        " What happened meanwhile is absent here; Breaks has all that is still open.",
      ),
    ),
    shardsWithGaps.size > 0 &&
      notice(
        "warn",
        `Some outcomes of shard ${[...shardsWithGaps].sort((a, b) => a - b).join(", ")} may be absent here.`,
      ),
  ];

  const draw = () => {
    // New lines would move a link from under the pointer.
    const isAiming = feed.matches(":active") || performance.now() - pointerMovedAt < AIMING_MS;
    if (drawn < 0 || (drawn < lines.heard && !isPaused && !isAiming)) {
      drawn = lines.heard;
      fill(feed, feedCards(name, lines));
    }
    const tone = { connecting: "plain", connected: "good", reconnecting: "warn" }[connection];
    const pause = h("input", {
      type: "checkbox",
      checked: isPaused,
      onchange: () => (isPaused = !isPaused),
    });
    fill(
      controls,
      heading(
        ["Live ", badge(connection, tone)],
        drawn < lines.heard &&
          h("small", { class: "dim" }, `${counted(lines.heard - drawn, "line")} held`),
        h("label", {}, pause, " Pause"),
      ),
      form(
        follow,
        "fields",
        field("Key", h("input", { name: "key", required: true, placeholder: "A key to follow" })),
        h("button", {}, "Watch"),
        h(
          "div",
          { class: "bar statuses", role: "group", "aria-label": "Statuses" },
          h("span", { class: "dim" }, "And every outcome that is"),
          STATUSES.map(statusBox),
        ),
      ),
      keys.size > 0 &&
        h(
          "div",
          { class: "chips" },
          [...keys].map((key) =>
            chip(`Stop watching ${key}`, plain(key, "key"), () => unfollow(key)),
          ),
        ),
      mistake && failure(mistake),
      gapNotices(),
    );
  };
  view.root.append(controls, feed);
  draw();
  const timer = setInterval(draw, DRAW_MS);
  view.signal.addEventListener("abort", () => clearInterval(timer));
}
