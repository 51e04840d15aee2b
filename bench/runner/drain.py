"""One node, and the bare client, draining a stored backlog."""
import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from runner import backlog
from runner.broker import Broker, http_get, seconds
from runner.model import BUILD, RULES, SUBJECTS, Sample, Workload, WrongCount, require_count
from runner.processes import cpu_time, free_port, output, peak_memory, serving, timed

OUTCOMES, LOG, STATE = "RECON_checkout", "RECON_checkout_LOG", "RECON_checkout_STATE"
DISK = {"outcomes": OUTCOMES, "log": LOG, "timelines": "RECON_checkout_HISTORY", "snapshots": STATE}
# What a stream counts for a message besides its headers and body: a record and the subject.
FRAME_OVERHEAD = 34 + len("_recon.checkout.log")
OUTCOME_OVERHEAD = 34 + len("recon.checkout.settled.matched.10")


def metric(exposition: str, prefix: str, label: str = "") -> float:
    return sum(float(line.rpartition(" ")[2]) for line in exposition.splitlines()
               if line.startswith(prefix) and label in line)


class Drain:
    """NATS with the workload in it. Each run removes the streams that it made."""

    def __init__(self, stack: ExitStack, workload: Workload, scratch: Path,
                 is_synced: bool = False) -> None:
        """With `is_synced` there are three replicas, and each write waits for the disk."""
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        self._workload = workload
        self._broker = Broker(stack, self._folder, 3 if is_synced else 1)
        self._due = backlog.store(self._broker, workload)
        if is_synced:
            self._broker.restart("sync_interval: always")
        self._written: dict[str, dict[str, float]] = {}  # by the latest node, for each mode

    def node(self, mode: str, with_replay: bool = False) -> Sample:
        """The clock runs from the log's first frame, which holds no event, to the last outcome."""
        time.sleep(max(0, self._due - time.monotonic()))
        with self._drained(mode) as sample:
            log, outcomes = self._broker.state(LOG), self._broker.state(OUTCOMES)
            sample.wall = seconds(outcomes["last_ts"]) - seconds(log["first_ts"])
            appended = (log["bytes"] - log["messages"] * FRAME_OVERHEAD +
                        outcomes["bytes"] - outcomes["messages"] * OUTCOME_OVERHEAD)
            sample.details = self._written[mode] = {
                "keys": self._workload.keys, "events": self._workload.events,
                "frames": log["messages"], "log_bytes": log["bytes"],
                "outcome_messages": outcomes["messages"], "outcome_bytes": outcomes["bytes"],
                "snapshot_bytes": max(0, self._broker.bytes_from("recon bench") - appended),
                **{f"disk_{part}": self._broker.disk_bytes(name) for part, name in DISK.items()}}
        if with_replay:
            sample.details["shard_cpu"] = self._replay(mode)
        self._broker.delete_streams("RECON_")
        return sample

    def bare(self, mode: str) -> Sample:
        """Appends what the latest node did in that mode."""
        written = self._written[mode]
        for name in ("log", "outcomes", "state"):
            self._broker.create_stream(f"BARE_{name}", f"bare.{name}.>")
        command = [str(BUILD / "bare"), "--nats", self._broker.url,
                   "--inputs", ",".join(map(str.upper, SUBJECTS)),
                   "--events", str(self._workload.events)]
        for name in ("log_bytes", "outcome_messages", "outcome_bytes", "snapshot_bytes"):
            command += ["--" + name.replace("_", "-"), str(int(written[name]))]
        before = self._broker.cpu_time()
        sample, printed = timed(command)
        sample.broker_cpu = self._broker.cpu_time() - before
        result = json.loads(printed)
        sample.wall = result["seconds"]
        outcomes = self._broker.state("BARE_outcomes")
        require_count("bare: events", result["events"], self._workload.events)
        require_count("bare: outcome messages", outcomes["messages"], written["outcome_messages"])
        for stream, name in (("BARE_log", "log_bytes"), ("BARE_outcomes", "outcome_bytes"),
                             ("BARE_state", "snapshot_bytes")):
            stored = self._broker.state(stream)["bytes"]
            if abs(stored - written[name]) > written[name] / 50 + 4096:
                raise WrongCount(f"bare: {name} is {stored:,}, and the node's {written[name]:,}")
        self._broker.delete_streams("BARE_")
        return sample

    def _replay(self, mode: str) -> float:
        """The CPU time of the shards alone: a new node finds the log written, and nothing else."""
        self._broker.api(f"STREAM.PURGE.{OUTCOMES}")
        self._broker.api(f"STREAM.PURGE.{STATE}", filter="_recon.checkout.snapshot.>")
        with self._drained(mode) as sample:
            return sample.cpu

    @contextmanager
    def _drained(self, mode: str) -> Iterator[Sample]:
        """A new node that has stored every outcome, with all that it has cost since its start."""
        port = free_port()
        rules = self._folder / "recon.yaml"
        rules.write_text(RULES.read_text().replace("    sources:",
                                                   f"    matched: {mode}\n    sources:"))
        before = self._broker.cpu_time()
        with tempfile.TemporaryDirectory(dir=self._folder) as data, serving(
                [BUILD / "recon", "serve", "-c", rules, "--nats", self._broker.url, "--node",
                 "bench", "--data", data, "--http", f"127.0.0.1:{port}"],
                self._folder / "node.log") as node:
            node.wait_until("the backlog is drained", lambda: self._is_done(port), period=0.1,
                            patience=300 + self._workload.keys / 1000)
            sample = Sample(0, cpu_time(node.pid), peak_memory(node.pid),
                            self._broker.cpu_time() - before)
            self._check(mode)
            yield sample

    def _is_done(self, port: int) -> bool:
        metrics = http_get(port, "/metrics")
        held = metric(metrics, "recon_open_keys") + metric(metrics, "recon_remembered_keys")
        return (held == self._workload.keys and not metric(metrics, "recon_unpublished_outcomes")
                and not metric(metrics, "recon_open_keys", '"waiting"'))

    def _check(self, mode: str) -> None:
        self._workload.check_totals(
            f"cluster-{mode}",
            output([BUILD / "recon", "status", "--json", "--nats", self._broker.url]))
        subjects = self._broker.api(f"STREAM.INFO.{OUTCOMES}", subjects_filter=">")["state"]
        shards = {subject.rpartition(".")[2] for subject in subjects["subjects"]}
        published = sum(
            int(self._broker.last_header(OUTCOMES, f"recon.checkout.*.*.{shard}", "Recon-Number"))
            for shard in shards)
        counted = self._workload.expected["matched"] if mode == "count" else 0
        require_count(f"cluster-{mode}: outcomes", published, self._workload.keys - counted)
