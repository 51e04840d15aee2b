import { get, post } from "./api.js";
import { confirmAction, operatorField } from "./dialogs.js";
import { h } from "./dom.js";
import { count, counted, instant, sentences, keyText } from "./format.js";
import {
  actButton,
  badge,
  card,
  empty,
  heading,
  keyLink,
  pager,
  plain,
  refreshing,
  table,
} from "./widgets.js";

const TITLE = "Webhooks and repair requests that were given up";

/** @param {View} view @returns {void} */
export function showParked(view) {
  const { name, params } = view;

  /** @param {string} title @param {{ids?: string[]}} which */
  const retry = async (title, which) => {
    const isDone = await confirmAction(title, operatorField(), "Retry", async (values) => {
      /** @type {{retried: number, without_target: number}} */
      const result = await post(`${name}/parked/retry`, { ...which, ...values });
      return sentences(
        `Trying ${counted(result.retried, "message")} again.`,
        result.without_target > 0 &&
          `Left, since the rule no longer has their target: ${count(result.without_target)}.`,
      );
    });
    if (isDone) await refresh();
  };
  /** @param {string} id */
  const discard = async (id) => {
    const content = [
      h(
        "p",
        { class: "dim" },
        "It will never be delivered. The outcome itself stays in the stream.",
      ),
      operatorField(),
    ];
    const isDone = await confirmAction(
      "Discard this message",
      content,
      "Discard",
      async (values) => {
        await post(`${name}/parked/discard`, { ids: [id], ...values });
        return "Discarded.";
      },
    );
    if (isDone) await refresh();
  };

  view.root.append(heading("Parked messages"));
  /** @returns {Promise<{parked: Parked[], next: string | null}>} */
  const load = () => get(`${name}/parked`, { after: params.get("after") ?? "", limit: "50" });
  const refresh = refreshing(view, load, ({ parked, next }) => {
    if (parked.length === 0)
      return card(
        TITLE,
        null,
        empty("None", "A message is parked here when its last attempt has failed."),
      );
    const rows = table(
      parked,
      [
        ["Time, UTC", (one) => instant(one.time), "narrow"],
        ["Target", (one) => [one.target, " ", badge(one.kind, "plain")], "narrow"],
        ["Key", (one) => keyLink(name, keyText(one.key))],
        ["Last error", (one) => plain(one.error)],
        ["Attempts", (one) => count(one.attempts), "number"],
        [
          "Action",
          (one) => [
            actButton(view, "Retry", () => retry("Retry this message", { ids: [one.id] }), {
              name: "retry",
            }),
            " ",
            actButton(view, "Discard", () => discard(one.id), { name: "discard" }),
          ],
          "narrow",
        ],
      ],
      (one) => one.id,
    );
    return [
      card(
        TITLE,
        actButton(view, "Retry all", () => retry("Retry all parked messages", {}), {
          class: "primary",
        }),
        rows,
      ),
      pager(view, "parked", next),
    ];
  });
}
