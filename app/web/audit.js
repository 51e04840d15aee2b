import { download, PATIENCE_MS, post } from "./api.js";
import { fill, h } from "./dom.js";
import { count, counted, heldKey, instant, trouble } from "./format.js";
import { controlsOf } from "./health.js";
import { remembered } from "./memory.js";
import { table } from "./table.js";
import {
  badge,
  card,
  choice,
  failure,
  field,
  form,
  heading,
  keyLink,
  notice,
  plain,
} from "./widgets.js";

/**
 * A form whose work may take minutes, with its result below it.
 * @param {string} title @param {string} purpose @param {Child} fields @param {HTMLButtonElement} go
 * @param {(values: Record<string, string>) => Promise<Child>} work @returns {HTMLElement}
 */
function task(title, purpose, fields, go, work) {
  const result = h("div", { class: "stack", "aria-live": "polite" });
  /** @param {Record<string, string>} values */
  const submit = async (values) => {
    if (result.ariaBusy) return;
    result.ariaBusy = "true";
    fill(result, h("p", { class: "dim" }, "Working through the history…"));
    const began = instant(new Date().toISOString());
    fill(
      result,
      await work(values).catch(failure),
      h("p", { class: "dim" }, `As of ${began} UTC.`),
    );
    result.ariaBusy = null;
  };
  return card(
    title,
    null,
    h(
      "div",
      { class: "inside stack" },
      h("p", { class: "dim" }, purpose),
      form(submit, "fields", fields, go),
      result,
    ),
  );
}

/**
 * The rest of a report is not needed, and may be more than a request can hold.
 * @param {File} file @returns {Promise<Pick<Api.Report, "reconciliation" | "to" | "heads" | "closing">>}
 */
async function headsIn(file) {
  const text = await file.text();
  const remedy = "Verify needs a report that was downloaded in the format JSON.";
  if (text.trimStart().startsWith("<"))
    throw new Error(`${file.name} is an HTML page, which is for reading. ${remedy}`);
  try {
    const { reconciliation, to, heads, closing } = JSON.parse(text);
    if (Array.isArray(heads)) return { reconciliation, to, heads, closing };
  } catch {
    // The parser's message would say less than this one.
  }
  throw new Error(`${file.name} is not a whole report. ${remedy}`);
}

/** @param {string} name @returns {HTMLElement} */
function verifyCard(name) {
  const earlier = h("input", { type: "file", accept: ".json" });
  const purpose =
    "Computes every outcome again from the log, and checks the numbering and the SHA-256 chain of what was published.";
  return task(
    "Verify",
    purpose,
    field("An earlier JSON report to check against (optional)", earlier, "wide"),
    h("button", { class: "primary" }, "Verify"),
    async () => {
      const file = earlier.files?.[0];
      /** @type {Api.Verification} */
      const result = await post(
        `${name}/verify`,
        file ? { against: await headsIn(file) } : {},
        PATIENCE_MS.history,
      );
      if (result.ok) {
        return notice(
          "good",
          `Verified: ${counted(result.outcomes, "outcome")}, none altered, removed or inserted.`,
          file &&
            ` Chain heads of the report that were confirmed: ${count(result.heads_confirmed)}. Its figures were not compared.`,
        );
      }
      return [
        notice("bad", "Verification failed."),
        table(result.problems, [
          ["Shard", (problem) => String(problem.shard ?? "–"), "narrow"],
          ["Outcome", (problem) => plain(problem.id ?? "–", ""), "narrow"],
          ["Problem", (problem) => badge(problem.kind, "bad"), "narrow"],
          ["Details", (problem) => plain(problem.detail), "wide"],
        ]),
      ];
    },
  );
}

/** @param {string} name @returns {HTMLElement} */
function reportCard(name) {
  const purpose =
    "Each source's money, write-offs and open items, control totals, the match rate and the chain heads. Keep the JSON outside NATS to verify against later.";
  const dates = [
    ["", "arrival"],
    ["true", "booking date"],
  ];
  const fields = [
    field("Month", h("input", { name: "month", placeholder: "e.g. 2026-03" })),
    field("From, UTC", h("input", { name: "from", placeholder: "start of history" })),
    field("To, UTC", h("input", { name: "to", placeholder: "now" })),
    controlsOf(name)?.booking_date && field("Go by", choice("booked", dates, "")),
    field(
      "Format",
      choice(
        "format",
        [
          ["html", "HTML"],
          ["xlsx", "Workbook (xlsx)"],
          ["json", "JSON"],
        ],
        "html",
      ),
    ),
  ];
  const byArrival = controlsOf(name)?.booking_date
    ? ""
    : " Periods go by arrival. To go by a booking date, give the rule a worth.date.";
  return task(
    "Report",
    purpose + byArrival,
    fields,
    h("button", {}, "Download"),
    async (values) => {
      const file = await download(`${name}/report`, values, `${name}-report.${values.format}`);
      const saved = `Saved as ${file}.`;
      if (file.endsWith(`-failed.${values.format}`))
        return notice("bad", `${saved} Its control totals do not add up.`);
      if (file.endsWith(`-partial.${values.format}`))
        return notice("warn", `${saved} It is not complete, and says why.`);
      return notice("good", saved);
    },
  );
}

/** @param {Api.ReplayVerdict} verdict @returns {Child} */
function verdictOf({ status, missing, differences }) {
  return [
    badge(status, status === "absent" ? "plain" : status),
    " ",
    trouble(status, missing, differences),
  ];
}

/** @param {View} view @returns {HTMLElement} */
function replayCard({ name }) {
  const purpose =
    "Runs a changed rule over the retained inputs, publishes nothing, and shows which verdicts would change.";
  const rules = h("textarea", {
    name: "rules",
    class: "code",
    rows: 6,
    required: true,
    spellcheck: "false",
  });
  const go = h("button", {}, "Replay");
  return task("Replay", purpose, field("The changed rule file", rules, "wide"), go, async () => {
    /** @type {Api.Replay} */
    const replay = await post(`${name}/replay`, { rules: rules.value }, PATIENCE_MS.history);
    const { keys, changed, changes, inputs, complete } = replay;
    const trimmed = inputs
      .filter((input) => input.trimmed)
      .map((input) =>
        notice(
          "warn",
          plain(input.stream),
          " has been trimmed, so keys may be absent, or lack events under both rules.",
        ),
      );
    const cautions = [
      trimmed,
      replay.ends_earlier &&
        notice("warn", "Later messages were not read: the cluster's clock has not reached them."),
      replay.later_only.map((change) =>
        notice("warn", "As a new version, this reaches only later events: ", plain(change)),
      ),
    ];
    const none = `No verdict would change, among ${counted(keys, "key")}.`;
    if (changed === 0 && complete) return [cautions, notice("good", none)];
    if (changed === 0)
      return [cautions, notice("warn", `Incomplete, so there may be changes. ${none}`)];
    const shown = changes.length < changed && ` The first ${count(changes.length)} follow.`;
    return [
      cautions,
      notice("warn", `${count(changed)} of ${counted(keys, "verdict")} would change.`, shown),
      table(changes, [
        ["Key", (change) => keyLink(name, heldKey(change)), "wide bare"],
        ["Was", (change) => verdictOf(change.was)],
        ["Would be", (change) => verdictOf(change.would_be)],
      ]),
    ];
  });
}

/** @param {View} view @returns {void} */
export function showAudit(view) {
  // The cards themselves are kept, so Back finds their input, their results and work under way.
  const cards = remembered(view, () => [
    verifyCard(view.name),
    reportCard(view.name),
    ...(view.roles.some((role) => ["act", "administer"].includes(role)) ? [replayCard(view)] : []),
  ]);
  view.root.append(heading("Audit"), ...cards);
}
