"""Three nodes under traffic, watched by Prometheus and Alertmanager, all on loopback."""
import json
import os
import re
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from runner.broker import Broker, http_get
from runner.model import BUILD, ROOT
from runner.processes import Server, free_port, serving

SHIPPED = ROOT / "dashboards"
RECONCILIATIONS = ("checkout", "dead", "blip")
SHARDS = 3
SECONDS = {"s": 1, "m": 60, "h": 3600}
RECON = os.environ.get("RECON_BINARY", str(BUILD / "recon"))
RULE = """
  {name}:
    within: 2s
    shards: {shards}
    sources:
      orders: {{subject: {name}.orders, key: id, fields: {{amount: sum, currency: currency}}}}
      payments: {{subject: {name}.payments, key: id, fields: {{amount: sum, currency: currency}}}}
    compare: {{amount: decimal, currency: text}}
    notify: [{{name: desk, statuses: [mismatched], webhook: "{webhook}"}}]
"""


def sped_up(text: str) -> str:
    """Makes every minute a second, in durations such as 5m and in numbers such as 5 * 60."""
    def shorten(match: re.Match[str]) -> str:
        count, unit = match.groups()
        return f"{int(count) * SECONDS[unit] * 1000 // 60}ms" if unit else count
    return re.sub(r"\b(\d+)(?:([smh])| \* 60)\b", shorten, text)


class Receiver(ThreadingHTTPServer):
    """Keeps what is posted to it, by path."""

    class Handler(BaseHTTPRequestHandler):
        server: "Receiver"

        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.posts.append((self.path, body))
            self.send_response(204)
            self.end_headers()

        def log_message(self, format: str, *args: Any) -> None:
            pass

    def __init__(self, stack: ExitStack) -> None:
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.posts: list[tuple[str, Any]] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever).start()
        stack.callback(self.server_close)
        stack.callback(self.shutdown)

    def notified(self, receiver: str, **labels: str) -> list[str]:
        """The alert's name in each notification to that receiver that has these labels."""
        return [body["groupLabels"]["alertname"] for path, body in self.posts
                if path == f"/{receiver}" and labels.items() <= body["groupLabels"].items()]


class Traffic:
    """Forty orders a second for each reconciliation, each with its payment."""

    def __init__(self, stack: ExitStack, broker: Broker) -> None:
        # What is paid for an order of 10.00; None stops the payments.
        self.paid: dict[str, str | None] = dict.fromkeys(RECONCILIATIONS, "10.00")
        self._broker = broker
        self._stop = threading.Event()
        thread = threading.Thread(target=self._run)
        thread.start()
        stack.callback(thread.join)
        stack.callback(self._stop.set)

    def _run(self) -> None:
        key = 0
        while not self._stop.wait(0.025):
            key += 1
            protocol = ""
            for name, paid in self.paid.items():
                for source, amount in (("orders", "10.00"), ("payments", paid)):
                    if amount is not None:
                        body = json.dumps({"id": key, "sum": amount, "currency": "EUR"})
                        protocol += f"PUB {name}.{source} {len(body)}\r\n{body}\r\n"
            self._broker.send(protocol.encode())


class Stand:
    def __init__(self, stack: ExitStack, folder: Path) -> None:
        self._stack = stack
        self._folder = folder
        self.receiver = Receiver(stack)
        broker = Broker(stack, folder)
        for name in RECONCILIATIONS:
            broker.create_stream(name, f"{name}.*")
        (folder / "recon.yaml").write_text("reconciliations:" + "".join(
            RULE.format(name=name, shards=SHARDS, webhook=f"{self.receiver.url}/desk")
            for name in RECONCILIATIONS))
        self.nodes: dict[str, tuple[Server, int]] = {}
        for name in "abc":
            self._start_node(name, broker.url)
        self.traffic = Traffic(stack, broker)
        self._alertmanager = self._start_alertmanager()
        self._start_prometheus()

    def _start(self, name: str, command: list[str], port: int, route: str, answer: str) -> Server:
        server = self._stack.enter_context(serving(command, self._folder / f"{name}.log"))
        server.wait_until(f"{name} is ready", lambda: answer in http_get(port, route), patience=120)
        return server

    def _start_node(self, name: str, nats: str) -> None:
        port = free_port()
        command = [RECON, "serve", "-c", "recon.yaml", "--nats", nats, "--node", name,
                   "--data", name, "--http", f"127.0.0.1:{port}", "--snapshot-interval", "5s"]
        self.nodes[name] = self._start(name, command, port, "/metrics", "recon_ready 1"), port

    def _start_alertmanager(self) -> int:
        webhook = rf"{{url: '{self.receiver.url}/\1', send_resolved: false}}"
        (self._folder / "alertmanager.yaml").write_text(re.sub(
            r"- name: (page|ticket)\n", rf"\g<0>    webhook_configs: [{webhook}]\n",
            sped_up((SHIPPED / "alertmanager.yaml").read_text())))
        port = free_port()
        self._start("alertmanager",
                    ["prometheus-alertmanager", "--config.file=alertmanager.yaml",
                     "--storage.path=alertmanager", "--cluster.listen-address=",
                     f"--web.listen-address=127.0.0.1:{port}"], port, "/-/ready", "OK")
        return port

    def _start_prometheus(self) -> None:
        (self._folder / "alerts.yaml").write_text(sped_up((SHIPPED / "alerts.yaml").read_text()))
        self.list_targets(*self.nodes)
        (self._folder / "prometheus.yaml").write_text(json.dumps({
            "global": {"scrape_interval": sped_up("30s")},
            "rule_files": ["alerts.yaml"],
            "alerting": {"alertmanagers": [
                {"static_configs": [{"targets": [f"127.0.0.1:{self._alertmanager}"]}]}]},
            "scrape_configs": [{"job_name": "recon", "file_sd_configs": [
                {"files": ["targets.json"], "refresh_interval": "1s"}]}]}))
        self._prometheus = free_port()
        self._start("prometheus",
                    ["prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=tsdb",
                     f"--web.listen-address=127.0.0.1:{self._prometheus}"],
                    self._prometheus, "/-/ready", "is Ready")

    def list_targets(self, *names: str) -> None:
        """Stands in for service discovery."""
        draft = self._folder / "targets.draft"
        draft.write_text(json.dumps([{"targets": [f"127.0.0.1:{self.nodes[name][1]}"],
                                      "labels": {"instance": name}} for name in names]))
        draft.replace(self._folder / "targets.json")

    def query(self, expression: str, span: int = 0) -> list[float]:
        """The values now, or of each of the last `span` seconds."""
        now = time.time()
        route = "query_range" if span else "query"
        arguments = urlencode({"query": expression, "start": now - span, "end": now, "step": 1})
        answer = json.loads(http_get(self._prometheus, f"/api/v1/{route}?{arguments}"))
        assert answer["status"] == "success", (expression, answer)
        return [float(value) for series in answer["data"]["result"]
                for _, value in (series["values"] if span else [series["value"]])]

    def wait_until(self, what: str, holds: Callable[[], object]) -> None:
        deadline = time.monotonic() + 180
        while not holds():
            assert time.monotonic() < deadline, (
                f"gave up waiting until {what}; Alertmanager has "
                + http_get(self._alertmanager, "/api/v2/alerts"))
            time.sleep(0.25)
