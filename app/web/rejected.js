import { setParams } from "./address.js";
import { get, post } from "./api.js";
import { confirmAction, facts, operatorField } from "./dialog.js";
import { h } from "./dom.js";
import { count, counted, decodedText, instant, messageName, sentences } from "./format.js";
import { remembered } from "./memory.js";
import { refreshing } from "./refresh.js";
import { loadPage, pager, table, unseen } from "./table.js";
import { actButton, card, choice, empty, field, heading, payload, plain } from "./widgets.js";

/** @param {View} view @returns {Promise<void>} */
export async function showRejected(view) {
  const { name } = view;
  const chosenSource = () => view.params.get("source") ?? "";

  /** @type {Map<string, string>} why a redrive failed, by id: the list has only the first reason */
  const newReasons = remembered(view, () => new Map());

  /** @param {Rejected} event */
  const reasonOf = ({ id, reason }) => {
    const latest = newReasons.get(id) ?? reason;
    return [
      plain(latest),
      latest !== reason && h("p", { class: "dim" }, "Before the redrive: ", plain(reason)),
    ];
  };
  /** @param {Rejected} [one] or else all that the filter finds */
  const redrive = async (one) => {
    const source = chosenSource();
    const title = one ? "Redrive this event" : "Redrive the rejected events";
    const which = one ? { ids: [one.id] } : source ? { source } : {};
    const content = [
      facts(
        ["Source", one?.source ?? (source || "all")],
        one ? ["Message", plain(messageName(one))] : false,
      ),
      h(
        "p",
        { class: "dim" },
        "What the present rule can read is fed in again, once. The rest stays here.",
      ),
      operatorField(view),
    ];
    const isDone = await confirmAction(view, title, content, "Redrive", async (values) => {
      /** @type {Api.Redriven} */
      const result = await post(`${name}/redrive`, { ...which, ...values });
      for (const { id, reason } of result.still_rejected) newReasons.set(id, reason);
      return sentences(
        `Redrove ${counted(result.redriven, "event")}.`,
        `Still rejected: ${count(result.still_rejected_count)}.`,
        result.untried > 0 && `Not tried: ${count(result.untried)}.`,
        result.pending && "The cluster has yet to confirm them.",
        result.failure,
      );
    });
    if (isDone) await refresh();
  };

  /** @type {Api.Overview} */
  const overview = await get(`${name}/overview`);
  const sources = choice(
    "source",
    [["", "any"], ...overview.sources.map((one) => [one.name, one.name])],
    chosenSource(),
  );
  // At once, so that "Redrive all" never differs from the source that is shown.
  sources.addEventListener("change", () => {
    setParams(view, { source: sources.value }, "pushState");
    refresh();
  });
  view.root.append(
    heading("Rejected events"),
    h("div", { class: "fields" }, field("Source", sources)),
  );
  /** @param {string} after @returns {Promise<Api.RejectedPage>} */
  const loadAfter = (after) => get(`${name}/rejected`, { source: chosenSource(), after });
  const load = () => loadPage(view, loadAfter, ({ rejected }) => rejected.length === 0);
  const { refresh } = refreshing(view, load, ({ rejected, next }) => {
    if (rejected.length === 0 && !next) {
      return card(
        "Events that could not be read",
        null,
        empty("None", "An event shows here when it cannot be decoded or has no key."),
      );
    }
    const rows = table(
      rejected,
      [
        ["Time, UTC", (event) => instant(event.time), "narrow lead"],
        ["Source", (event) => h("b", {}, event.source), "narrow lead"],
        [
          "Reason",
          (event) => [
            reasonOf(event),
            h(
              "details",
              {},
              h("summary", {}, "Payload"),
              payload(decodedText(event.payload), event.truncated),
            ),
          ],
          "wide bare",
        ],
        ["Message", (event) => plain(messageName(event), "value"), "number dim wide bare"],
        [
          unseen("Action"),
          (event) => actButton(view, "Redrive", () => redrive(event)),
          "narrow bare",
        ],
      ],
      (event) => event.id,
    );
    const all = actButton(view, "Redrive all", () => redrive(), { class: "primary" });
    return [card("Events that could not be read", all, rows), pager(view, next)];
  });
}
