"""Reads the options, prepares the contestants and runs them in turn."""
import argparse
import json
import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

from runner import chart, report
from runner.drain import Drain
from runner.files import DuckDb, Flink, recon_match
from runner.model import (BUILD, MODES, TENTH, Contestant, Failure, Sample, Unavailable, Workload,
                          WrongCount, say)
from runner.postgres import Postgres
from runner.processes import output, project_shell
from runner.results import Results
from runner.tables import CASES, Tables

SYNCED = [f"synced-{mode}" for mode in MODES]
# In the order of a round. The backlog's deadlines pass while the first five run.
NAMES = ("match", "duckdb", "flink", "flink-rocksdb", "postgres", "cluster-count", "bare-count",
         "cluster-batch", "bare-batch", "cluster-each", "bare-each", "match" + TENTH,
         "cluster-batch" + TENTH, *SYNCED,
         *(f"{who}-{case}" for case in CASES for who in ("match", "duckdb")))


def names(text: str) -> list[str]:
    chosen = [name for name in text.split(",") if name]
    for name in chosen:
        if name not in NAMES:
            raise argparse.ArgumentTypeError(f"there is no {name}; choose from {', '.join(NAMES)}")
    return chosen


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a number above 0")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run", description="Measures recon beside a bare NATS client and its peers.",
        epilog=f"Contestants: {', '.join(NAMES)}. Exit status: 0 every count was right, "
               "1 one was not, 2 could not run.")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--keys", type=positive, default=1_000_000, metavar="N",
                      help="of the workload to generate (1000000)")
    size.add_argument("--workload", type=Path, metavar="DIR", help="one that is generated already")
    parser.add_argument("--repeats", type=positive, default=3, metavar="N", help="rounds (3)")
    parser.add_argument("--only", type=names, metavar="A,B",
                        default=[name for name in NAMES if name != "flink-rocksdb"],
                        help="contestants (all but flink-rocksdb); bare-X brings cluster-X along")
    parser.add_argument("--once", type=names, metavar="A,B",
                        default=["postgres", "flink-rocksdb", *SYNCED],
                        help="those in the first round only (postgres, flink-rocksdb, synced-X)")
    parser.add_argument("--out", type=Path, default=BUILD / "bench", metavar="DIR",
                        help="for results.md, results.json and results.svg (build/bench)")
    parser.add_argument("--no-build", action="store_true", help="use the programs as they are")
    return parser.parse_args()


def describe_machine() -> str:
    model = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (f"{len(os.sched_getaffinity(0))} cores ({model.strip(': ' + chr(9)) or 'unknown'}) "
            f"with {memory:.0f} GiB")


def prepare(chosen: list[str], full: Workload, stack: ExitStack,
            results: Results) -> dict[str, Contestant]:
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=BUILD)))
    tenth = cache(lambda: Workload.generate(max(1, full.keys // 10)))
    drain = cache(lambda workload: Drain(stack, workload, scratch))
    flink = cache(lambda: Flink(scratch))
    tables = cache(lambda: Tables(full.keys * 3 // 2))

    def synced(mode: str) -> Sample:
        """Its servers run only meanwhile. An outcome for each key takes a flush of the disk."""
        workload = Workload.generate(max(1, full.keys // (100 if mode == "each" else 10)))
        with ExitStack() as own:
            sample = Drain(own, workload, scratch, is_synced=True).node(mode)
        return sample

    def contestant(name: str) -> Contestant:
        workload = tenth() if name.endswith(TENTH) else full
        kind, _, mode = name.removesuffix(TENTH).partition("-")
        if mode in CASES and kind == "match":
            return partial(tables().recon, CASES[mode])
        if mode in CASES:
            results.versions.append(DuckDb().version)
            return partial(tables().duckdb, DuckDb(), CASES[mode])
        if kind == "match":
            return partial(recon_match, workload)
        if kind == "cluster":
            return partial(drain(workload).node, mode, with_replay=name == "cluster-batch")
        if kind == "synced":
            return partial(synced, mode)
        if kind == "bare":
            return partial(drain(workload).bare, mode)
        if kind == "flink":
            results.versions.append(flink().version)
            return partial(flink().run, workload, mode or "hashmap")
        peer: DuckDb | Postgres = DuckDb() if kind == "duckdb" else Postgres()
        results.versions.append(peer.version)
        return partial(peer.run, workload)

    ready = {}
    for name in chosen:
        try:
            ready[name] = contestant(name)
        except Unavailable as reason:
            say(f"Skipping {name}: {reason}")
            results.skipped[name] = str(reason)
    results.versions = list(dict.fromkeys(results.versions))
    return ready


def save(results: Results, folder: Path) -> None:
    ratios = [asdict(ratio) | {"is_met": ratio.is_met} for ratio in results.ratios()]
    (folder / "results.json").write_text(
        json.dumps(asdict(results) | {"ratios": ratios}, indent=1) + "\n")
    (folder / "results.md").write_text(report.markdown(results))
    if results.full_size():
        (folder / "results.svg").write_text(chart.svg(results))


def run(options: argparse.Namespace) -> None:
    if not options.no_build and not project_shell(
            "lock_build; configure release with-tests; compile release recon bare"):
        raise Failure("the build failed")
    options.out.mkdir(parents=True, exist_ok=True)
    workload = Workload(options.workload) if options.workload else Workload.generate(options.keys)
    chosen = [name for name in NAMES
              if name in options.only or name.replace("cluster", "bare") in options.only]
    nats = output([BUILD / "nats-server", "--version"]).split()[-1].lstrip("v")
    results = Results(workload.keys, workload.events, describe_machine(),
                      [f"One NATS server {nats} with file storage and the default `sync_interval`"])
    with ExitStack() as stack:
        contestants = prepare(chosen, workload, stack, results)
        for number in range(1, options.repeats + 1):
            for name, contestant in contestants.items():
                if number > 1 and name in options.once:
                    continue
                sample = contestant()
                results.samples.setdefault(name, []).append(sample)
                say(f"Round {number}, {name}: {sample.wall:.2f} s, CPU {sample.cpu:.2f} s" +
                    (f", broker's {sample.broker_cpu:.2f} s" if sample.broker_cpu else ""))
                save(results, options.out)  # an interrupted run keeps what it has
    print(report.markdown(results), end="")


def main() -> int:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    try:
        run(options)
    except (Failure, OSError, subprocess.CalledProcessError) as error:
        say(f"error: {error}")
        return 1 if isinstance(error, WrongCount) else 2
    except KeyboardInterrupt:
        return 2
    return 0
