import { address, get } from "./api.js";
import { chart, legend } from "./chart.js";
import { h } from "./dom.js";
import { between, count, counted, money, percent, span } from "./format.js";
import { badge, card, empty, heading, notice, plain, refreshing, table, tile } from "./widgets.js";

const WORRYING_LAG_SECONDS = 10;

/** @type {import("./chart.js").Curve[]} */
const MATCH_RATE = [
  {
    label: "matched",
    tone: "good",
    value: (at) => (at.match_rate === null ? null : at.match_rate * 100),
  },
];
/** @type {import("./chart.js").Curve[]} */
const THROUGHPUT = [
  { label: "events", tone: "accent", value: (at) => at.events },
  { label: "matches", tone: "good", value: (at) => at.matched },
  { label: "breaks", tone: "bad", value: (at) => at.breaks },
];

/** @param {Api.Reconciliation} standing @returns {Child} */
function warnings({ shards, problems, inputs, rebuild, clock_lag_seconds: lag }) {
  const inputProblems = inputs.flatMap((input) =>
    input.problem ? `${input.connector?.reads ?? input.stream}: ${input.problem}` : [],
  );
  return [
    shards.serving < shards.total &&
      notice(
        "warn",
        `${shards.serving} of ${shards.total} shards are served, so these figures may be behind.`,
      ),
    lag !== null &&
      lag > WORRYING_LAG_SECONDS &&
      notice("warn", `The clock is ${span(lag)} behind. Verdicts wait for it.`),
    rebuild &&
      notice(
        "accent",
        rebuild.taking_over
          ? `Version ${rebuild.version} is rebuilt, and is taking over.`
          : `Version ${rebuild.version} is being rebuilt: ${percent(rebuild.progress)} read. These figures are still the running version's.`,
      ),
    [...new Set([...problems, ...inputProblems])].map((problem) => notice("bad", plain(problem))),
  ];
}

/** @param {string} name @param {Api.Reconciliation} standing @param {Api.Breaks} breaks @returns {HTMLElement} */
function tiles(name, { keys, events }, breaks) {
  const open = keys.missing + keys.mismatched + keys.conflict;
  const decided = keys.matched + keys.resolved + open;
  return h(
    "div",
    { class: "tiles" },
    tile(
      "Match rate",
      percent(decided ? keys.matched / decided : null),
      `${count(keys.matched)} of ${counted(decided, "decided key")}`,
    ),
    tile(
      "Open breaks",
      count(open),
      `${count(keys.missing)} missing, ${count(keys.mismatched)} mismatched, ${count(keys.conflict)} conflict`,
      { href: address(name, "breaks"), tone: open ? "bad" : "" },
    ),
    tile(
      "Oldest break",
      breaks.oldest ? between(breaks.oldest, breaks.clock) : "–",
      "since its first event",
      { href: address(name, "breaks") },
    ),
    tile("Waiting", count(keys.waiting), "keys before their deadline"),
    tile("Rejected", count(events.rejected), "events that could not be read", {
      href: address(name, "rejected"),
      tone: events.rejected ? "warn" : "",
    }),
  );
}

/** @param {string} title @param {Sample[]} series @param {import("./chart.js").Curve[]} curves @param {"%" | ""} unit @returns {HTMLElement} */
function overTime(title, series, curves, unit) {
  const hasLine = series.length > 1 && series.some((sample) => curves[0].value(sample) !== null);
  return card(
    title,
    curves.length > 1 && legend(curves),
    hasLine
      ? h("div", { class: "inside" }, chart(title, series, curves, unit))
      : empty("Nothing to draw yet", "This fills as the node watches the cluster work."),
  );
}

/** @param {SourceFigures[]} sources @returns {HTMLElement} */
function sourcesCard(sources) {
  /** @param {"p50" | "p90" | "p99"} part @returns {(source: SourceFigures) => string} */
  const delay = (part) => (source) => (source.delay ? span(source.delay[part]) : "–");
  return card(
    "Sources",
    h("small", { class: "dim" }, "Delay is counted from a key's first event"),
    table(sources, [
      ["Source", (source) => source.name],
      ["Accepted", (source) => count(source.events.accepted), "number"],
      ["Duplicate", (source) => count(source.events.duplicate), "number"],
      ["Filtered", (source) => count(source.events.filtered), "number"],
      ["Rejected", (source) => count(source.events.rejected), "number"],
      ["On time", (source) => percent(source.completeness), "number"],
      ["Median delay", delay("p50"), "number"],
      ["90% within", delay("p90"), "number"],
      ["99% within", delay("p99"), "number"],
    ]),
  );
}

/** @param {Api.Reconciliation} standing @returns {Child} */
function connectorsCard({ inputs }) {
  const connectors = inputs.flatMap(({ sources, problem, connector }) =>
    connector ? { sources, problem, ...connector } : [],
  );
  return (
    connectors.length > 0 &&
    card(
      "Connectors",
      null,
      table(connectors, [
        ["Source", (each) => each.sources.join(", ")],
        ["State", (each) => (each.problem ? badge("problem", "bad") : badge("reading", "good"))],
        ["Reads", (each) => plain(each.reads)],
        ["Position", (each) => plain(each.position ?? "not read yet")],
        ["Lag", (each) => span(each.lag_seconds), "number"],
        ["Backlog", (each) => count(each.backlog), "number"],
        [
          "WAL held, MiB",
          (each) => (each.held_bytes === null ? "–" : count(Math.round(each.held_bytes / 2 ** 20))),
          "number",
        ],
      ]),
    )
  );
}

/** @param {string} name @param {Api.Breaks} breaks @returns {HTMLElement} */
function riskCard(name, breaks) {
  const risks = table(breaks.at_risk, [
    [
      "Currency",
      (risk) =>
        h(
          "a",
          { href: address(name, "breaks", { currency: risk.currency ?? "", sort: "amount" }) },
          plain(risk.currency ?? "none named"),
        ),
    ],
    ["Breaks", (risk) => count(risk.count), "number"],
    ["At risk", (risk) => money(risk.amount, null), "number"],
  ]);
  const nothing = empty(
    "Nothing at risk",
    breaks.count ? "No open break has an amount." : "There is no open break.",
  );
  return card(
    "Value at risk",
    breaks.partial && badge("partial", "warn"),
    breaks.at_risk.length ? risks : nothing,
  );
}

/** @param {Api.Reconciliation} standing @returns {Child} */
function differencesCard({ differences }) {
  const differing = Object.entries(differences)
    .filter(([, breaks]) => breaks > 0)
    .sort(([, left], [, right]) => right - left);
  return (
    differing.length > 0 &&
    card(
      "Differences",
      h("small", { class: "dim" }, "A break may differ in several fields"),
      table(differing, [
        ["Field", ([field]) => plain(field)],
        ["Open breaks", ([, breaks]) => count(breaks), "number"],
      ]),
    )
  );
}

/** @param {string} name @param {Api.Reconciliation} standing @returns {Child} */
function linksCard(name, { links }) {
  return (
    links &&
    card(
      "Links",
      h("a", { href: address(name, "link") }, "Link by hand"),
      table(Object.entries(links), [
        ["Pass", ([pass]) => pass],
        ["Links", ([, made]) => count(made), "number"],
      ]),
    )
  );
}

/** @param {string} name @param {Api.Node[]} nodes @returns {HTMLElement} */
function nodesCard(name, nodes) {
  /** @param {Api.Node} node */
  const state = (node) =>
    node.leaving
      ? badge("leaving", "warn")
      : node.ready
        ? badge("ready", "good")
        : badge("not ready", "bad");
  return card(
    "Nodes",
    null,
    table(nodes, [
      ["Node", (node) => plain(node.name, ""), "narrow"],
      [
        "State",
        (node) => [
          state(node),
          " ",
          node.reconciliations[name]?.router && badge("router", "plain"),
        ],
        "narrow",
      ],
      [
        "Shards",
        (node) =>
          h(
            "div",
            { class: "shards" },
            node.reconciliations[name]?.shards.map((shard) => badge(String(shard), "accent")),
          ),
      ],
    ]),
  );
}

/** @param {View} view @returns {void} */
export function showOverview(view) {
  const { name } = view;
  view.root.append(heading("Overview"));
  /** @returns {Promise<[Api.Status, Api.Overview, Api.Breaks]>} */
  const load = () =>
    Promise.all([get("status"), get(`${name}/overview`), get(`${name}/breaks`, { limit: "1" })]);
  refreshing(view, load, ([status, overview, breaks]) => {
    const standing = status.reconciliations[name];
    return [
      standing && [warnings(standing), tiles(name, standing, breaks)],
      h(
        "div",
        { class: "grid" },
        overTime("Match rate", overview.series, MATCH_RATE, "%"),
        overTime("Throughput, a second", overview.series, THROUGHPUT, ""),
      ),
      sourcesCard(overview.sources),
      standing && [connectorsCard(standing), linksCard(name, standing), differencesCard(standing)],
      h("div", { class: "grid" }, riskCard(name, breaks), nodesCard(name, status.nodes)),
    ];
  });
}
