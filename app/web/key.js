import { address, setParams } from "./address.js";
import { ApiError, get } from "./api.js";
import { answerButtons, commentsCard, deedButton, requestCard } from "./casework.js";
import { deedDialog } from "./deed_dialog.js";
import { h } from "./dom.js";
import { entryBadge, entryOf, entryText } from "./entries.js";
import {
  between,
  conflictingSources,
  count,
  decodedText,
  heldKey,
  instant,
  messageName,
  valueText,
} from "./format.js";
import { linkDialog } from "./link_dialog.js";
import { pairingCard } from "./pairing.js";
import { refreshing } from "./refresh.js";
import { table } from "./table.js";
import { actButton, badge, card, empty, heading, notice, payload, plain } from "./widgets.js";

/** @type {Record<string, string>} */
const TIMERS = {
  outcome: "Its latest values are published",
  deadline: "The deadline passes",
  expiry: "It expires",
  forgetting: "It is forgotten",
};

/** @param {Api.KeyState} state @returns {HTMLElement} */
function valuesCard(state) {
  const sources = Object.entries(state.sources);
  const differing = new Set(state.differences.map((difference) => difference.field));
  const fields = [...new Set(sources.flatMap(([, source]) => Object.keys(source.fields)))];
  /** @param {Value | undefined} value @param {boolean} differs @returns {Child} */
  const cell = (value, differs) =>
    value === undefined
      ? h("span", { class: "dim" }, "–")
      : h(differs ? "mark" : "span", {}, plain(valueText(value), "value"));

  /** @type {[Child, (field: string) => Child, string?][]} */
  const columns = [["Field", (field) => h("b", {}, field), "lead"]];
  for (const [name, source] of sources) {
    const marks = [
      state.missing.includes(name) &&
        badge("nothing yet", state.status === "waiting" ? "plain" : "warn"),
      source.repaired && badge("repaired", "accent"),
      source.deleted && badge("deleted", "plain"),
      source.count > 1 && badge(`${count(source.count)} events`, "plain"),
    ];
    columns.push([
      [name, marks.map((mark) => mark && [" ", mark])],
      (field) => cell(source.fields[field], differing.has(field)),
    ]);
    for (const { fields: other } of source.conflicts ?? []) {
      columns.push([
        [name, " ", badge("not taken", "conflict")],
        (field) => cell(other[field], valueText(other[field]) !== valueText(source.fields[field])),
      ]);
    }
  }
  return card("Values", null, table(fields, columns));
}

/** @param {Api.KeyState} state @param {string | null} clock @returns {HTMLElement} */
function nextCard(state, clock) {
  const timers = table(state.next, [
    ["In", (timer) => between(clock ?? new Date().toISOString(), timer.time), "narrow bare"],
    [
      "What",
      (timer) => TIMERS[timer.what] ?? ["The action ", h("b", {}, timer.action), " fires"],
      "bare",
    ],
    ["Time, UTC", (timer) => instant(timer.time), "number dim wide bare"],
  ]);
  const awaited =
    state.status !== "resolved" &&
    state.missing.length > 0 &&
    h("span", { class: "dim" }, `Waits for ${state.missing.join(", ")}`);
  return card(
    "Next",
    awaited,
    state.next.length
      ? timers
      : h(
          "p",
          { class: "inside dim" },
          "Nothing fires. It stays a break until an event settles it or someone resolves it.",
        ),
  );
}

/** @param {Entry} entry @returns {Child} */
function payloadOf(entry) {
  if (entry.payload_error) return h("p", { class: "dim" }, plain(entry.payload_error));
  if (entry.record_payload) return payload(entry.record_payload);
  const text = entry.payload ?? (entry.payload_base64 && decodedText(entry.payload_base64));
  return text && payload(text, entry.payload_truncated);
}

/** @param {Entry} entry @returns {string} the message or outcome that it stands for */
function originOf(entry) {
  return entry.stream ? messageName(entry) : (entry.id ?? "");
}

/** @param {Api.Explanation} explanation @param {Child} toggle @returns {HTMLElement} */
function timelineCard({ timeline, truncated, state }, toggle) {
  const conflicting = state ? conflictingSources(state) : [];
  // With several, the timeline does not say which of them an earlier outcome was about.
  const known = conflicting.length === 1 ? { conflicting } : {};
  const rows = table(
    timeline,
    [
      ["Time, UTC", (entry) => instant(entry.time), "narrow lead"],
      ["After", (entry) => `+${between(timeline[0].time, entry.time)}`, "narrow number dim lead"],
      ["What", entryBadge, "narrow lead"],
      ["Details", (entry) => [entryText({ ...entry, ...known }), payloadOf(entry)], "wide bare"],
      [
        "Message",
        (entry) => originOf(entry) && plain(originOf(entry), "value"),
        "number dim wide bare",
      ],
    ],
    (entry) => `${entry.time} ${entry.kind} ${originOf(entry)}`,
  );
  return card(
    "Timeline",
    [truncated && badge("shortened", "warn"), toggle],
    timeline.length
      ? rows
      : empty("No timeline", "All that happened to this key is older than the rule's history."),
  );
}

/** @param {View} view @returns {void} */
export function showKey(view) {
  const { name } = view;
  const key = view.params.get("key") ?? "";
  const hasPayloads = () => view.params.has("payloads");
  const togglePayloads = () => {
    setParams(view, { key, payloads: hasPayloads() ? "" : "true" });
    return part.refresh();
  };
  /** @returns {Promise<Api.Explanation | null>} */
  const load = async () => {
    try {
      return await get(`${name}/explain`, { key, payloads: hasPayloads() ? "true" : "" });
    } catch (error) {
      if (error instanceof ApiError && error.status === 404) return null;
      throw error;
    }
  };
  /** @type {Part} */
  const part = refreshing(view, load, (explanation) => {
    const held = explanation ? heldKey(explanation) : key;
    const watch = h(
      "a",
      { class: "button", href: address(name, "live", { key: held }) },
      "Watch live",
    );
    if (!explanation) {
      return [
        heading(plain(key, "key"), watch),
        card(
          "Timeline",
          null,
          empty(
            "No such key",
            "No event with exactly this key has come within the rule's history.",
          ),
        ),
      ];
    }
    const { state, partial, clock } = explanation;
    const which = { keys: [held], seen: explanation.seen ?? "" };
    /** @param {import("./deed_dialog.js").Deed} deed @param {string} label @param {import("./dom.js").Attributes} [look] */
    const button = (deed, label, look) =>
      deedButton(view, deed, label, () => deedDialog(view, deed, which).then(part.refresh), look);
    const unlink = () => linkDialog(view, "unlinked", which).then(part.refresh);
    const isOpen = state && !["matched", "resolved"].includes(state.status);
    return [
      heading(
        [
          plain(held, "key"),
          " ",
          state && badge(state.status),
          state?.uncertain && [" ", badge("uncertain", "warn")],
        ],
        watch,
        isOpen && button("assign", "Assign"),
        state && button("comment", "Comment"),
        state?.status === "resolved" && button("reopen", "Reopen"),
        isOpen &&
          !state.proposal &&
          button("resolve", "Resolve", { class: "primary", "data-key": "r" }),
      ),
      partial && notice("warn", "This is partial: ", plain(explanation.partial_reason ?? "")),
      !state &&
        !partial &&
        notice("plain", "This key has settled and been forgotten. Its timeline remains."),
      state && [
        h(
          "p",
          { class: "dim" },
          entryText(entryOf(state)),
          state.owner && [" · assigned to ", h("b", {}, plain(state.owner))],
          [
            `revision ${state.revision}`,
            `deadline ${instant(state.deadline)} UTC`,
            `shard ${explanation.shard}`,
          ].map((fact) => [" · ", h("span", { class: "pair" }, fact)]),
        ),
        requestCard(
          view,
          state,
          answerButtons(view, [{ ...state, seen: which.seen }], part.refresh),
        ),
        h("div", { class: "grid" }, valuesCard(state), nextCard(state, clock)),
        pairingCard(name, state, state.link && actButton(view, "Unlink", unlink)),
        commentsCard(state),
      ],
      timelineCard(
        explanation,
        h("button", { onclick: togglePayloads }, hasPayloads() ? "Hide payloads" : "Show payloads"),
      ),
    ];
  });
}
