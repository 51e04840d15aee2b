"""What one node needs for many reconciliations, and what one busy break writes."""
import argparse
import json
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from runner.broker import Broker, http_get
from runner.drain import metric
from runner.model import BUILD, Failure, require_count
from runner.processes import cpu_time, free_port, serving

IDLE_SECONDS = 10


def rule(name: str, within: str, expect: str = "one") -> str:
    return f"""  {name}:
    within: {within}
    sources:
      a: {{subject: {name}.a, key: id, fields: {{amount: amount}}}}
      b: {{subject: {name}.b, key: id, fields: {{amount: amount}}, expect: {expect}}}
    compare: {{amount: decimal}}
"""


def event(subject: str, key: str, reply: str = "") -> bytes:
    body = json.dumps({"id": key, "amount": "1.25"})
    return f"PUB {subject} {reply} {len(body)}\r\n{body}\r\n".encode()


class Stage:
    """A NATS server with a stream for each rule, and a node that has just been started."""

    def __init__(self, stack: ExitStack, rules: dict[str, str]) -> None:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.broker = Broker(stack, folder)
        for name in rules:
            self.broker.create_stream(name.upper(), f"{name}.*")
        (folder / "recon.yaml").write_text("reconciliations:\n" + "".join(rules.values()))
        self.port = free_port()
        self.started = time.monotonic()
        self.node = stack.enter_context(serving(
            [BUILD / "recon", "serve", "-c", "recon.yaml", "--nats", self.broker.url, "--data",
             "data", "--http", f"127.0.0.1:{self.port}"], folder / "node.log"))

    def await_ready(self) -> float:
        self.node.wait_until("the node is ready",
                             lambda: http_get(self.port, "/readyz").startswith("ready"), 0.1, 120)
        return time.monotonic() - self.started

    def await_count(self, name: str, label: str, count: int) -> None:
        def counted() -> float:
            return metric(http_get(self.port, "/metrics"), name, label)
        self.node.wait_until(f"{name} is {count}", lambda: counted() >= count, 0.5, 120)
        require_count(name, int(counted()), count)


def many_rules(stack: ExitStack, count: int) -> str:
    """Each rule matches a hundred keys, so that its shards have figures, before the node rests."""
    names = [f"r{number}" for number in range(count)]
    stage = Stage(stack, {name: rule(name, "1h") for name in names})
    ready = stage.await_ready()
    stage.broker.send(b"".join(event(f"{name}.{source}", str(key))
                               for name in names for key in range(100) for source in "ab"))
    stage.await_count("recon_outcomes_total", '"matched"', 100 * count)
    before = cpu_time(stage.node.pid), stage.broker.cpu_time()
    time.sleep(IDLE_SECONDS)
    node = (cpu_time(stage.node.pid) - before[0]) / IDLE_SECONDS
    broker = (stage.broker.cpu_time() - before[1]) / IDLE_SECONDS
    threads = len(list(Path(f"/proc/{stage.node.pid}/task").iterdir()))
    return (f"{count} reconciliations of 32 shards: {threads} threads, ready in {ready:.1f} s; "
            f"idle, {node:.0%} of a core, and {broker:.0%} in NATS")


def hot_key(stack: ExitStack, count: int) -> str:
    stage = Stage(stack, {"hot": rule("hot", "1s", "many")})
    stage.await_ready()
    stage.broker.send(event("hot.b", "k"))
    stage.await_count("recon_outcomes_total", '"missing"', 1)
    for _ in range(count // 100):
        stage.broker.send(event("hot.b", "k") * 99 + event("hot.b", "k", "reply"))
        stage.broker.reply()
    stage.await_count("recon_events_total", '"accepted"', count + 1)
    stage.node.wait_until("the last total is published", lambda: f'"count":{count + 1}' in
                          stage.broker.last_body("RECON_hot", "recon.hot.break.>"))
    stored = stage.broker.state("RECON_hot")
    return (f"{count:,} events on one overdue key: {stored['messages']:,} outcomes, "
            f"{stored['bytes']:,} bytes")


CASES = {"rules": (many_rules, 200), "hot-key": (hot_key, 200_000)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=CASES, help="only this one")
    chosen = parser.parse_args().case
    try:
        for measure, size in [CASES[chosen]] if chosen else CASES.values():
            with ExitStack() as stack:
                print(measure(stack, size))
    except Failure as failure:
        print(failure, file=sys.stderr)
        return 1
    return 0
