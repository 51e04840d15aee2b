"""The results as Markdown, ready for docs/performance.md."""
import math
from collections.abc import Iterable, Sequence

from runner.model import MODES, Sample
from runner.results import LABELS, Results
from runner.tables import CASES

GOAL = 1_000_000  # events a second
USABLE = 0.7  # of a core, in a plan that leaves room to catch up
MB = 1e6


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heads, ["---", *["---:"] * (len(heads) - 1)], *rows]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in lines)


def timings(results: Results) -> str:
    def row(name: str) -> list[str]:
        walls = [run.wall for run in results.samples[name]]
        middle = results.median(name)
        return [LABELS[name], str(len(walls)), f"{middle.wall:.2f}",
                f"{min(walls):.2f} to {max(walls):.2f}", f"{results.events / middle.wall:,.0f}",
                f"{middle.cpu:.2f}", f"{middle.broker_cpu:.2f}" if middle.broker_cpu else "",
                f"{middle.memory / MB:,.0f}"]
    return table(["Measured", "Runs", "Wall, s", "Range, s", "Events a second", "Own CPU, s",
                  "Broker's CPU, s", "Peak memory, MB"], map(row, results.full_size()))


def table_timings(results: Results) -> str:
    def cells(name: str) -> list[str]:
        middle = results.median(name)
        return [f"{middle.wall:.2f}", f"{middle.cpu:.2f}", f"{middle.memory / MB:,.0f}"]

    rows = [[case.label, *cells(f"match-{name}"), *cells(f"duckdb-{name}")]
            for name, case in CASES.items()
            if {f"match-{name}", f"duckdb-{name}"} <= results.samples.keys()]
    return table(["Without a rule", "recon, s", "CPU, s", "Memory, MB", "DuckDB, s", "CPU, s",
                  "Memory, MB"], rows) if rows else ""


def ratios(results: Results) -> str:
    return table(["Ratio of medians", "Measured", "Target", "Met"],
                 ([ratio.what, f"{ratio.value:.2f}",
                   f"{'at most' if ratio.is_ceiling else 'at least'} {ratio.target:g}",
                   "yes" if ratio.is_met else "**no**"] for ratio in results.ratios()))


def capacity(results: Results) -> list[str]:
    """The router costs the same in every mode: the node's CPU time less that of a replay."""
    batch = results.median("cluster-batch")
    router = max(0, batch.cpu - batch.details["shard_cpu"]) / results.events
    modes = [mode for mode in MODES if f"cluster-{mode}" in results.samples]
    measured: dict[str, list[str]] = {}
    projected: dict[str, list[str]] = {}
    for mode in modes:
        run = results.median(f"cluster-{mode}")
        costs = {"router": router, "shards": run.cpu / results.events - router,
                 "broker": run.broker_cpu / results.events}
        written = sum(run.details[f"{part}_bytes"] for part in ("log", "outcome", "snapshot"))
        for name, value in {
            **{f"CPU an event, {part}, µs": f"{cost * 1e6:.2f}" for part, cost in costs.items()},
            **{f"NATS's disk, {part.removeprefix('disk_')}, bytes a key":
               f"{size / results.keys:.0f}"
               for part, size in run.details.items() if part.startswith("disk_")},
            "Node's peak memory, bytes a key": f"{run.memory / results.keys:.0f}",
        }.items():
            measured.setdefault(name, []).append(value)
        for name, value in {
            **{f"Cores, {part}": f"{cost * GOAL / USABLE:.1f}" for part, cost in costs.items()},
            "Partitions, at the rate of one node here": str(
                math.ceil(GOAL * run.wall / results.events / USABLE)),
            "Written to JetStream, MB a second": f"{written / results.events * GOAL / MB:.0f}",
        }.items():
            projected.setdefault(name, []).append(value)
    heads = [f"`{mode}`" for mode in modes]
    return [table([title, *heads], ([name, *cells] for name, cells in rows.items()))
            for title, rows in (("Measured cost", measured),
                                (f"Projected for {GOAL:,} events a second", projected))]


def synced_capacity(results: Results) -> str:
    def cells(run: Sample) -> list[str]:
        events = run.details["events"]
        return [f"{run.details['keys']:,.0f}", f"{events / run.wall:,.0f}",
                f"{run.cpu / events * 1e6:.1f}", f"{run.broker_cpu / events * 1e6:.1f}"]

    rows = [[f"`{mode}`", *cells(results.median(f"synced-{mode}"))]
            for mode in MODES if f"synced-{mode}" in results.samples]
    return table(["Three replicas, `sync_interval: always`", "Keys", "Events a second",
                  "CPU an event, node, µs", "All three servers, µs"], rows) if rows else ""


def markdown(results: Results) -> str:
    parts = [f"{results.keys:,} keys and {results.events:,} events, on {results.machine}. "
             f"{', '.join(results.versions)}.", timings(results), table_timings(results)]
    if results.ratios():
        parts.append(ratios(results))
    if "cluster-batch" in results.samples:
        parts += capacity(results)
    parts.append(synced_capacity(results))
    parts += (f"Skipped {name}: {reason}" for name, reason in results.skipped.items())
    return "\n\n".join(filter(None, parts)) + "\n"
