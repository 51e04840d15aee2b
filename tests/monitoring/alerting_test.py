#!/usr/bin/env python3
"""From faults in a real cluster to notifications, by the shipped rules at 60 times their speed.

Run it with `ctest --test-dir build -R monitoring.Alerting`. Alerts about the cluster itself may
come and go meanwhile, since a takeover of three seconds here counts as one of three minutes.
"""
import json
import math
import os
import re
import signal
import subprocess
import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

from runner.broker import http_get
from runner.model import ROOT
from stand import RECONCILIATIONS, SHARDS, SHIPPED, Stand

ABOUT_RESULTS = ("ReconSourceSilent", "ReconMissingRatioHigh", "ReconMismatchRatioHigh",
                 "ReconBreaksOld", "ReconInputStopped")


class Alerting(unittest.TestCase):
    def setUp(self) -> None:
        stack = self.enterContext(ExitStack())
        self.stand = Stand(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())))

    def notified(self, receiver: str, reconciliation: str) -> list[str]:
        names = self.stand.receiver.notified(receiver, reconciliation=reconciliation)
        return [name for name in names if name in ABOUT_RESULTS]

    def wait_for(self, expression: str) -> None:
        self.stand.wait_until(expression, lambda: self.stand.query(expression))

    def wait_for_nodes(self, count: int) -> None:
        self.wait_for(f"count(sum by (instance) (recon_shards_owned) > 0) == {count} and "
                      f"sum(recon_shards_owned) == {SHARDS * len(RECONCILIATIONS)} and "
                      f"count(source:recon_events:increase5m > 0) > {len(RECONCILIATIONS)}")

    def stop_two_sources_and_bring_one_back(self) -> None:
        self.stand.traffic.paid.update(dead=None, blip=None)
        for name in ("dead", "blip"):
            # By then the missing ratio would have fired.
            self.wait_for(f"source:recon_source_missed:increase15m{{reconciliation='{name}'}} "
                          "offset 13s >= 5")
        self.stand.traffic.paid["blip"] = "10.00"

    def kill_a_node(self) -> None:
        takeovers = self.stand.query("sum(recon_shard_takeovers_total{instance!='c'})")[0]
        os.kill(self.stand.nodes["c"][0].pid, signal.SIGKILL)
        self.stand.wait_until("the node is reported", lambda: self.reported_down(instance="c"))
        self.stand.list_targets("a", "b")
        self.wait_for_nodes(2)
        self.wait_for(f"sum(recon_shard_takeovers_total) >= {takeovers + len(RECONCILIATIONS)}")

    def reported_down(self, **labels: str) -> bool:
        return any(alert["labels"]["alertname"] == "ReconNodeDown"
                   and labels.items() <= alert["labels"].items()
                   for path, body in self.stand.receiver.posts if path == "/ticket"
                   for alert in body["alerts"])

    def expect_no_false_alarm(self) -> None:
        matched = "sum(recon_outcomes_total{reconciliation='checkout', status='matched'})"
        self.wait_for(f"{matched} > {self.stand.query(matched)[0] + 100}")
        self.assertEqual(self.stand.query(
            f"last_over_time(ALERTS{{reconciliation='checkout', "
            f"alertname=~'{'|'.join(ABOUT_RESULTS)}'}}[1h])"), [])

    def inject_mismatches(self) -> None:
        self.stand.traffic.paid["checkout"] = "9.75"
        self.stand.wait_until("mismatches page", lambda: self.notified("page", "checkout"))
        self.stand.traffic.paid["checkout"] = "10.00"
        self.assertEqual(self.notified("page", "checkout"), ["ReconMismatchRatioHigh"])
        self.wait_for("sum(recon_value_at_risk{reconciliation='checkout', currency='EUR'}) == "
                      "0.25 * sum(recon_open_keys{reconciliation='checkout', status='mismatched'})")

    def expect_one_page_for_each_source(self) -> None:
        # By then the old breaks would have fired.
        self.wait_for("time() - recon_oldest_break_timestamp_seconds{reconciliation='dead'} > 52")
        self.wait_for("absent(ALERTS{reconciliation='blip', severity='critical'} "
                      "or source:recon_was_silent{reconciliation='blip'})")
        # So one page does not depend on Alertmanager's inhibition.
        self.assertEqual(self.stand.query(
            "last_over_time(ALERTS{reconciliation='dead', alertstate='firing', "
            "alertname=~'Recon(MissingRatioHigh|MismatchRatioHigh|BreaksOld)'}[1h])"), [])
        self.assertEqual(self.notified("page", "dead"), ["ReconSourceSilent"])
        self.assertEqual(self.notified("ticket", "dead"), [])
        self.assertEqual(self.notified("page", "blip"), ["ReconSourceSilent"])

    def expect_data_in_the_dashboard(self) -> None:
        dashboard = json.loads((SHIPPED / "recon.json").read_text())
        variables = [each for each in dashboard["templating"]["list"] if each["type"] == "query"]
        values: dict[str, str] = {each["name"]: each["allValue"] for each in variables}
        values.update({"__rate_interval": "15s", "__range": "1m"})
        queries = [target for panel in dashboard["panels"] for target in panel.get("targets", [])]
        queries += [{"expr": re.sub(r"label_values\((.*), \w+\)", r"\1", each["query"])}
                    for each in variables]
        for query in queries:
            expression = re.sub(r"\$(\w+)", lambda name: values[name[1]], query["expr"])
            with self.subTest(expression):
                found = self.stand.query(expression, 0 if query.get("instant") else 30)
                self.assertTrue(any(map(math.isfinite, found)))

    def expect_sound_metrics(self) -> None:
        manual = (ROOT / "docs/reference/metrics.md").read_text()
        for name in "ab":
            metrics = http_get(self.stand.nodes[name][1], "/metrics")
            self.assertIn('recon_lost_peer_info{node_name="c"} 1', metrics)
            result = subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True,
                                    capture_output=True)
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertEqual([metric for metric in re.findall(r"# TYPE (\w+)", metrics)
                              if f"`{metric}`" not in manual], [])
        rules = (SHIPPED / "alerts.yaml").read_text()
        # This rule has no connector or calendar. The system tests look for their metrics.
        named = r"(?<![:\w.])(?:recon|process)_(?!connector_|calendar_)\w+"
        for metric in set(re.findall(named, rules)):
            self.assertTrue(self.stand.query(f"count({metric})", 30), metric)

    def test_faults_reach_the_receiver(self) -> None:
        self.wait_for_nodes(3)
        self.stop_two_sources_and_bring_one_back()
        self.kill_a_node()
        self.expect_no_false_alarm()
        self.inject_mismatches()
        # Its target has vanished by now, as a pod's does.
        self.stand.wait_until("its peers report it", lambda: self.reported_down(node_name="c"))
        self.expect_one_page_for_each_source()
        self.expect_data_in_the_dashboard()
        self.expect_sound_metrics()


if __name__ == "__main__":
    unittest.main()
