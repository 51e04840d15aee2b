#!/usr/bin/python3
"""Notifications for people, at a receiver that speaks HTTPS."""

import base64
import hashlib
import hmac
import json
import unittest

from harness import TeamCase, eventually, shop


class Digests(TeamCase):
    def start(self, *settings):
        self.admit("ana", "act")
        self.is_down, self.heard, self.refused = True, [], 0
        url = self.listen(self.receive, self.certify("desk")[0])
        self.environment["SECRET"] = "whsec_c2VjcmV0"
        webhook = (f"{{url: '{url}', ca: {self.folder}/desk.pem, secret: '${{SECRET}}', "
                   "backoff: 100ms, attempts: 1000, rate: 200}")
        self.rules = shop(f"notify: {{name: desk, webhook: {webhook}, {', '.join(settings)}}}")
        self.serve(self.rules)

    def receive(self, request, body):
        signed = "{webhook-id}.{webhook-timestamp}.".format_map(request.headers).encode() + body
        signature = base64.b64encode(hmac.digest(b"secret", signed, hashlib.sha256)).decode()
        if self.is_down or request.headers["webhook-signature"] != f"v1,{signature}":
            self.refused += 1
            return 503, {}
        self.heard.append(json.loads(body))
        return 200, {}

    def backlog(self):
        targets = self.call("ana", "status")["reconciliations"]["shop"]["targets"]
        return sum(target["backlog"] for target in targets)

    def test_a_digest_tells_once_of_the_breaks_that_are_still_open(self):
        self.start("digest: 1s", "min_at_risk: 1")
        for key, amount in ("A", "10.00"), ("B", "30.00"), ("mended", "99.00"), ("tiny", "0.50"):
            self.send("orders", key, amount)
        self.await_breaks("ana", 4)
        self.send("payments", "mended", "99.00")
        self.await_breaks("ana", 3)
        tried = self.refused
        eventually(lambda: self.refused > tried + 1)
        self.is_down = False
        eventually(lambda: sum(each["count"] for each in self.heard) >= 2)
        self.assertEqual(sorted(key for each in self.heard for group in each["groups"]
                                for key in group["keys"]), ["A", "B"])
        self.assertIn("Open in all: 3", self.heard[-1]["text"])
        self.assertEqual(self.heard[-1]["open"]["at_risk"][0]["amount"], "40.50")

        eventually(lambda: self.backlog() == 0)
        self.stop()
        self.serve(self.rules)
        self.send("payments", "C", "7.00")
        eventually(lambda: "C" in self.heard[-1]["groups"][0]["keys"])
        self.assertEqual((self.heard[-1]["count"], self.heard[-1]["groups"][0]["missing"]),
                         (1, ["orders"]))

    def test_a_backlog_shows_in_the_status_and_can_be_dropped(self):
        self.start("statuses: missing")
        self.write("orders.csv", "id,amount,currency\n"
                   + "".join(f"old{number},1,EUR\n" for number in range(2000)))
        self.command(None, "send", "orders", "orders.csv")
        eventually(lambda: self.backlog() == 2000)
        self.assertIn("desk (webhook): backlog 2,000", self.command("ana", "status"))
        self.call("ana", "parked/drop", {"target": "desc"}, status=400)
        self.call("ana", "parked/drop", {"target": "desk"})
        eventually(lambda: self.backlog() == 0)
        self.stop()
        self.is_down = False
        self.serve(self.rules)
        self.send("orders", "new", "1")
        self.assertEqual([each["key"] for each in eventually(lambda: self.heard)], ["new"])


if __name__ == "__main__":
    unittest.main()
