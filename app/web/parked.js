import { get, post } from "./api.js";
import { confirmAction, facts, operatorField } from "./dialog.js";
import { h } from "./dom.js";
import { count, counted, heldKey, instant, sentences } from "./format.js";
import { refreshing } from "./refresh.js";
import { loadPage, pager, table, unseen } from "./table.js";
import { actButton, badge, card, empty, heading, keyLink, plain } from "./widgets.js";

const TITLE = "Webhooks and repair requests that were given up";

/** @param {Parked} one @returns {HTMLElement} */
function factsOf(one) {
  return facts(
    ["Target", `${one.target} (${one.kind})`],
    ["Key", plain(heldKey(one), "key")],
    ["Parked", `${instant(one.time)} UTC`],
    ["Last error", plain(one.error)],
  );
}

/** @param {View} view @returns {void} */
export function showParked(view) {
  const { name } = view;

  /** @param {Parked} [one] or else all */
  const retry = async (one) => {
    const title = one ? "Retry this message" : "Retry all parked messages";
    const which = one && { ids: [one.id] };
    const isDone = await confirmAction(
      view,
      title,
      [one && factsOf(one), operatorField(view)],
      "Retry",
      async (values) => {
        /** @type {{retried: number, without_target: number}} */
        const result = await post(`${name}/parked/retry`, { ...which, ...values });
        return sentences(
          `Trying ${counted(result.retried, "message")} again.`,
          result.without_target > 0 &&
            `Left, since the rule no longer has their target: ${count(result.without_target)}.`,
        );
      },
    );
    if (isDone) await refresh();
  };
  /** @param {Parked} one */
  const discard = async (one) => {
    const content = [
      factsOf(one),
      h(
        "p",
        { class: "dim" },
        "It will never be delivered. The outcome itself stays in the stream.",
      ),
      operatorField(view),
    ];
    const isDone = await confirmAction(
      view,
      "Discard this message",
      content,
      "Discard",
      async (values) => {
        await post(`${name}/parked/discard`, { ids: [one.id], ...values });
        return `Discarded the message to ${one.target} about ${heldKey(one)}.`;
      },
    );
    if (isDone) await refresh();
  };

  view.root.append(heading("Parked messages"));
  /** @param {string} after @returns {Promise<Api.ParkedPage>} */
  const loadAfter = (after) => get(`${name}/parked`, { after });
  const load = () => loadPage(view, loadAfter, ({ parked }) => parked.length === 0);
  const { refresh } = refreshing(view, load, ({ parked, next }) => {
    if (parked.length === 0 && !next)
      return card(
        TITLE,
        null,
        empty("None", "A message is parked here when its last attempt has failed."),
      );
    const rows = table(
      parked,
      [
        ["Time, UTC", (one) => instant(one.time), "narrow wide"],
        ["Target", (one) => [one.target, " ", badge(one.kind, "plain")], "narrow lead"],
        ["Key", (one) => keyLink(name, heldKey(one)), "lead"],
        ["Last error", (one) => plain(one.error), "wide"],
        ["Attempts", (one) => count(one.attempts), "number"],
        [
          unseen("Action"),
          (one) => [
            actButton(view, "Retry", () => retry(one), {
              name: "retry",
            }),
            " ",
            actButton(view, "Discard", () => discard(one), { name: "discard" }),
          ],
          "narrow wide bare",
        ],
      ],
      (one) => one.id,
    );
    return [
      card(
        TITLE,
        actButton(view, "Retry all", () => retry(), {
          class: "primary",
        }),
        rows,
      ),
      pager(view, next),
    ];
  });
}
