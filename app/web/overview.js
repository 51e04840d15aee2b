import { address } from "./address.js";
import { get } from "./api.js";
import { chart, legend } from "./chart.js";
import { h } from "./dom.js";
import { count, counted, money, percent, span } from "./format.js";
import { faultNotice, tiles, toneOf } from "./headline.js";
import { controlsOf, lostNodes, nodeLink } from "./health.js";
import { refreshing } from "./refresh.js";
import { ruleChangeCard } from "./rule_change.js";
import { table } from "./table.js";
import { targetsCard } from "./targets.js";
import { badge, card, empty, heading, notice, plain } from "./widgets.js";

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

/**
 * @param {string} name @param {SourceFigures[]} sources
 * @param {Map<string, Api.Breaks> | null} missing @returns {HTMLElement}
 */
function sourcesCard(name, sources, missing) {
  /** @param {SourceFigures} source */
  const awaited = (source) => {
    const breaks = missing?.get(source.name)?.count;
    if (!breaks) return missing ? "0" : "–";
    return h(
      "a",
      { href: address(name, "breaks", { missing: source.name }) },
      counted(breaks, "break"),
    );
  };
  /** @param {SourceFigures} source */
  const onTime = ({ completeness }) =>
    completeness === null ? "–" : badge(percent(completeness), toneOf(completeness));
  /** @param {"p50" | "p90" | "p99"} part @returns {(source: SourceFigures) => string} */
  const delay = (part) => (source) => (source.delay ? span(source.delay[part]) : "–");
  return card(
    "Sources",
    h("small", { class: "dim" }, "Delay is counted from a key's first event"),
    table(sources, [
      ["Source", (source) => h("b", {}, source.name), "lead"],
      ["On time", onTime, "number"],
      ["Missing from", awaited, "number"],
      ["Accepted", (source) => count(source.events.accepted), "number"],
      ["Duplicate", (source) => count(source.events.duplicate), "number"],
      ["Filtered", (source) => count(source.events.filtered), "number"],
      ["Rejected", (source) => count(source.events.rejected), "number"],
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
        ["Source", (each) => each.sources.join(", "), "lead"],
        [
          "State",
          (each) => (each.problem ? badge("problem", "bad") : badge("reading", "good")),
          "narrow lead",
        ],
        ["Reads", (each) => plain(each.reads), "wide"],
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
      // No filter finds the breaks without a currency.
      ({ currency }) =>
        currency
          ? h(
              "a",
              { href: address(name, "breaks", { currency, sort: "at_risk" }) },
              plain(currency, "value"),
            )
          : "none named",
    ],
    ["Breaks", (risk) => count(risk.count), "number"],
    ["At risk", (risk) => money(risk.amount, null), "number"],
  ]);
  const nothing = breaks.partial
    ? empty("Nothing among the shards that answered", "The others may have some.")
    : empty(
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
  const stateOf = ({ leaving, ready }) =>
    leaving ? badge("leaving", "warn") : ready ? badge("ready", "good") : badge("not ready", "bad");
  const present = nodes.map((node) => {
    const { router = false, shards = [] } = node.reconciliations[name] ?? {};
    return {
      id: node.name,
      link: nodeLink(node),
      state: [stateOf(node), router && [" ", badge("router", "plain")]],
      shards,
    };
  });
  const lost = lostNodes()
    .filter((node) => !present.some(({ id }) => id === node.name))
    .map((node) => ({
      id: node.name,
      link: plain(node.name, "value"),
      state: badge("silent", "bad"),
      shards: [],
    }));
  /** @param {{shards: number[]}} node */
  const shardsOf = ({ shards }) =>
    shards.length > 0 &&
    h(
      "div",
      { class: "shards" },
      shards.map((shard) => badge(String(shard), "accent")),
    );
  return card(
    "Nodes",
    null,
    table(
      [...present, ...lost],
      [
        ["Node", (node) => node.link, "narrow lead"],
        ["State", (node) => node.state, "narrow lead"],
        ["Shards", shardsOf, "wide bare"],
      ],
      (node) => node.id,
    ),
  );
}

/**
 * The totals of the breaks that wait for each source.
 * @param {string} name @param {SourceFigures[]} sources @returns {Promise<Map<string, Api.Breaks>>}
 */
async function missingBySource(name, sources) {
  const missing = new Map();
  for (const source of sources)
    missing.set(source.name, await get(`${name}/breaks`, { missing: source.name, limit: "0" }));
  return missing;
}

/** @param {View} view @returns {void} */
export function showOverview(view) {
  const { name } = view;
  view.root.append(heading("Overview"));
  const load = async () => {
    /** @type {[Api.Status, Api.Overview, Api.Breaks]} */
    const [status, overview, breaks] = await Promise.all([
      get("status"),
      get(`${name}/overview`),
      get(`${name}/breaks`, { limit: "1" }),
    ]);
    // Each further call would wait for the silent shards again.
    const missing = breaks.partial
      ? null
      : await missingBySource(name, breaks.count > 0 ? overview.sources : []);
    const approves = controlsOf(name)?.approval_above && view.roles.includes("approve");
    /** @type {Api.Breaks | null} */
    const awaiting =
      approves && view.person && !breaks.partial
        ? await get(`${name}/breaks`, { awaiting: "me", limit: "0" })
        : null;
    return { status, overview, breaks, missing, requests: awaiting?.count ?? 0 };
  };
  /** @type {Part} */
  const part = refreshing(view, load, ({ status, overview, breaks, missing, requests }) => {
    const standing = status.reconciliations[name];
    return [
      standing && [warnings(standing), tiles(name, standing, breaks)],
      missing && faultNotice(name, missing, breaks.count),
      requests > 0 &&
        notice(
          "accent",
          "For you to approve: ",
          h("a", { href: address(name, "breaks", { awaiting: "me" }) }, counted(requests, "key")),
          ".",
        ),
      standing?.proposal && ruleChangeCard(view, standing.proposal, part.refresh),
      h(
        "div",
        { class: "grid" },
        overTime("Match rate", overview.series, MATCH_RATE, "%"),
        overTime("Throughput, a second", overview.series, THROUGHPUT, ""),
      ),
      sourcesCard(name, overview.sources, missing),
      standing && [connectorsCard(standing), targetsCard(view, standing.targets, part.refresh)],
      h(
        "div",
        { class: "grid" },
        riskCard(name, breaks),
        nodesCard(name, status.nodes),
        standing && [differencesCard(standing), linksCard(name, standing)],
      ),
    ];
  });
}
