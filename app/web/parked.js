import { get, post } from "./api.js";
import { confirmAction } from "./dialogs.js";
import { h } from "./dom.js";
import { count, counted, instant } from "./format.js";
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
  toast,
} from "./widgets.js";

const TITLE = "Webhooks and repair requests that were given up";

/** @param {View} view @returns {void} */
export function showParked(view) {
  const { name, params } = view;

  /** @param {{ids?: string[]}} which */
  const retry = async (which) => {
    /** @type {{retried: number}} */
    const { retried } = await post(`${name}/parked/retry`, which);
    toast(`Trying ${counted(retried, "message")} again.`);
    await refresh();
  };
  /** @param {string} id */
  const discard = async (id) => {
    const warning = h(
      "p",
      { class: "dim" },
      "It will never be delivered. The outcome itself stays in the stream.",
    );
    const isDone = await confirmAction("Discard this message", warning, "Discard", async () => {
      await post(`${name}/parked/discard`, { ids: [id] });
      return "Discarded.";
    });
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
        ["Key", (one) => keyLink(name, one.key)],
        ["Last error", (one) => plain(one.error)],
        ["Attempts", (one) => count(one.attempts), "number"],
        [
          "Action",
          (one) => [
            actButton(view, "Retry", () => retry({ ids: [one.id] }), { name: "retry" }),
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
        actButton(view, "Retry all", () => retry({}), { class: "primary" }),
        rows,
      ),
      pager(view, "parked", next),
    ];
  });
}
