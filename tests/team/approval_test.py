#!/usr/bin/python3
"""A second person, codes, owners and comments, and every way round them that we know."""

import json
import unittest

from harness import TeamCase, eventually, shop

RULES = shop("approval: {above: 100}", "codes: [write-off, fee]")
WRITE_OFF = "--code", "write-off", "--reason", "lost"
PASSES = """reconciliations:
  shop:
    within: 300ms
    shards: 2
    approval: {above: 100}
    sources:
      orders: {subject: shop.orders, id: id, fields: {amount: amount, text: id}}
      payments: {subject: shop.payments, id: id, fields: {amount: amount, text: id}}
    compare: {amount: decimal}
    pair: [{name: by-text, same: [text]}]
"""


class Approval(TeamCase):
    def setUp(self):
        super().setUp()
        self.admit("ana", "act", "approve", "administer")
        self.admit("ben", "approve")

    def start(self, rules=RULES, **orders):
        self.serve(rules)
        for key, amount in orders.items():
            self.send("orders", key, amount)
        self.await_breaks("ana", len(orders))

    def state(self, key):
        return self.call("ben", f"explain?key={key}")["state"]

    def deeds(self, key):
        return [(each["kind"], each["by"]) for each in
                self.call("ben", f"explain?key={key}")["timeline"] if "keys" in each]

    def version(self):
        return self.call("ben", "status")["reconciliations"]["shop"]["version"]

    def test_a_large_write_off_takes_two_people_and_can_be_undone(self):
        self.start(big="5000.00", small="100.00")
        self.assertIn("one of write-off, fee",
                      self.command("ana", "resolve", "small", "--reason", "lost", status=2))
        said = self.command("ana", "resolve", "--all", *WRITE_OFF, status=1)
        self.assertIn("Resolved 1 key\n1 waiting for a second person", said)
        self.assertEqual((self.keys("ana", "awaiting=me"), self.keys("ben", "awaiting=me")),
                         ([], ["big"]))
        self.assertIn("proposed by you", self.command("ana", "approve", "big", status=2))
        self.assertIn("1 already waiting", self.command("ana", "resolve", "--all", *WRITE_OFF))
        self.stop()
        self.serve(RULES)
        self.assertEqual(self.state("big")["proposal"]["at_risk"], "5000.00")
        self.assertEqual(self.call("ben", "approve", {"filter": {"awaiting": "me"}})["done"], 1)
        self.assertLessEqual({"status": "resolved", "by": "ana", "proved": True,
                              "code": "write-off", "approved_by": "ben"}.items(),
                             self.state("big").items())
        lost = self.call("ben", "report")["money"]["written_off"]
        self.assertEqual([(each["amount"], each["by"], each["approved_by"]) for each in lost],
                         [("100.00", "ana", None), ("5000.00", "ana", "ben")])

        self.assertEqual(self.call("ana", "reopen", {"keys": ["big"], "reason": "paid"})["done"], 1)
        self.assertEqual(self.keys("ben"), ["big"])
        self.assertEqual(self.deeds("big"),
                         [("proposed", "ana"), ("approved", "ben"), ("reopened", "ana")])
        self.assertIn("as write-off, approved by ben: lost", self.command("ben", "explain", "big"))
        report = self.call("ben", "report")
        self.assertEqual(report["money"]["balances"][0]["closing"]["amount"], "5000.00")
        self.assertTrue(report["adds_up"])
        self.command("ben", "verify")

    def test_a_second_event_is_money_too(self):
        self.start(twice="60.00")
        self.send("orders", "twice", "70.00")
        eventually(lambda: self.state("twice")["status"] == "conflict")
        self.command("ana", "resolve", "twice", *WRITE_OFF, status=1)
        self.assertEqual(self.state("twice")["proposal"]["at_risk"], "130.00")
        report = self.call("ben", "report")
        self.assertEqual(report["money"]["balances"][0]["closing"]["amount"], "130.00")
        self.assertTrue(report["adds_up"])

    def test_a_typed_name_is_nobody(self):
        self.start(big="5000.00")
        self.command(None, "resolve", "big", "--by", "the CFO", *WRITE_OFF, status=1)
        self.assertIn("proved identity",
                      self.command(None, "approve", "big", "--by", "ben", status=2))
        self.command("ana", "approve", "big", status=1)
        self.command("ana", "approve", "big", status=2)
        self.assertEqual(self.state("big")["status"], "missing")
        self.command("ben", "approve", "big")
        state = self.state("big")
        self.assertEqual((state["by"], state["approved_by"]), ("ana", "ben"))

    def test_small_requests_for_one_key_add_up(self):
        self.start(RULES.replace("key: id,", "key: id, expect: latest,"), A="1000")
        self.send("payments", "A", "940")
        self.await_breaks("ana", 1, "max_at_risk=60")
        self.command("ana", "resolve", "A", *WRITE_OFF)
        self.send("payments", "A", "930")
        self.await_breaks("ana", 1)
        self.command("ana", "resolve", "A", *WRITE_OFF, status=1)

    def test_an_amount_that_is_not_known_waits(self):
        self.start(absent=None, unreadable="lots", negative="-5000")
        answer = self.call("ana", "resolve", {"filter": {}, "code": "fee", "reason": "lost"})
        self.assertEqual((answer["resolved"], answer["awaiting_approval"]), (0, 3))

    def test_a_change_of_the_key_or_a_refusal_ends_the_request(self):
        self.start(A="500", B="500")
        self.command("ana", "resolve", "A", "B", *WRITE_OFF, status=1)
        self.send("payments", "A", "1")
        self.await_breaks("ben", 1, "awaiting=anyone")
        self.assertIn("not waiting", self.command("ben", "approve", "A", status=2))
        self.assertEqual(self.deeds("A"), [("proposed", "ana"), ("voided", "")])
        seen = self.state("B")["proposal"]["id"]
        self.command("ana", "resolve", "B", "--code", "fee", "--reason", "another", status=1)
        self.assertIn("changed", self.command("ben", "approve", "B", "--proposal", seen, status=2))
        self.assertEqual(self.call("ben", "decline", {"keys": ["B"], "reason": "no"})["done"], 1)
        self.assertEqual((self.keys("ben", "awaiting=anyone"), len(self.keys("ben"))), ([], 2))

    def test_a_large_link_takes_two_people(self):
        self.start(PASSES, A="500")
        self.send("payments", "B", "500")
        self.await_breaks("ana", 2)
        self.assertIn("Waits for a second person",
                      self.command("ana", "link", "orders:A", "payments:B", status=1))
        self.assertEqual(len(self.keys("ben")), 2)
        for keys in ["payments:B"], ["orders:A", "payments:B"]:
            shown = self.call("ben", "approve", {"keys": keys, "dry_run": True})
            self.assertEqual(shown["at_risk"][0]["amount"], "500")
        self.command("ben", "approve", "payments:B")
        state = self.state("orders:A")
        self.assertEqual((state["status"], state["link"]["approved_by"]), ("matched", "ben"))
        self.assertTrue(self.call("ben", "report")["adds_up"])

    def test_a_resolved_link_opens_again_when_its_amounts_change(self):
        self.start(PASSES.replace("id: id,", "key: id, expect: latest,"), A="50")
        self.send("payments", "B", "40")
        self.await_breaks("ana", 2)
        self.command("ana", "link", "A", "B")
        self.command("ana", "resolve", "A", "--reason", "fee")
        lost = self.call("ben", "report")["money"]["written_off"]
        self.assertEqual([(each["amount"], each["count"]) for each in lost], [("10", 1)])
        self.send("orders", "A", "50000")
        self.await_breaks("ana", 2)
        self.assertEqual(self.call("ben", "report")["money"]["written_off"], [])

    def test_a_sum_of_several_currencies_waits(self):
        self.start(RULES.replace("key: id,", "key: id, expect: many,"), A="5000")
        self.send("orders", "A", "-4990", currency="JPY")
        self.await_breaks("ana", 1, "max_amount=10")
        self.command("ana", "resolve", "A", *WRITE_OFF, status=1)

    def test_one_person_cannot_change_the_rule(self):
        self.start(big="5000.00")
        for rules, more in (
                (RULES.replace("above: 100", "above: 9000"), []),
                (RULES.replace("amount: decimal", "amount: {type: decimal, tolerance: 9000}"), []),
                (RULES + "    expire: 1s\n", []), (RULES, ["--rebuild"]), (shop(), [])):
            self.write("changed.yaml", rules)
            said = self.command("ana", "apply", "-c", "changed.yaml", "--yes", *more, status=1)
            self.assertIn("waits for a second person", said)
            self.assertIn("your own", self.command("ana", "apply", "--approve", "-y", status=2))
        self.call("ben", "rule/decline", {})
        self.command(None, "apply", "-c", "changed.yaml", "--yes", status=1)
        self.call("ben", "rule/decline", {})
        self.stop()
        self.serve(shop("version: 2"))
        self.assertEqual(self.version(), 1)
        self.assertTrue(self.call("ana", "rule/approve", {})["proposed"])
        self.assertIn("in force", self.command("ben", "apply", "--approve", "--yes"))
        self.command("ana", "resolve", "big", "--reason", "lost")
        last = self.call("ben", "report")["versions"][-1]
        self.assertEqual((last["version"], last["by"], last["approved_by"]), (2, "ana", "ben"))

    def test_deleting_the_version_that_asks_for_approval_frees_no_change(self):
        self.serve(shop())
        self.assertTrue(self.call("ana", "apply", {"rules": RULES})["applied"])
        stream = "RECON_shop_STATE"
        stored = self.ask_jetstream(f"STREAM.MSG.GET.{stream}", last_by_subj="_recon.shop.rule")
        self.ask_jetstream(f"STREAM.MSG.DELETE.{stream}", seq=stored["message"]["seq"])
        refusal = self.call("ana", "apply", {"rules": shop("expire: 1s")}, status=409)
        self.assertIn("later version", refusal["error"])

    def test_one_person_can_make_the_rule_stricter(self):
        self.start(A="50")
        answer = self.call("ana", "apply", {"rules": RULES.replace("above: 100", "above: 10")})
        self.assertTrue(answer["applied"])
        self.command("ana", "resolve", "A", *WRITE_OFF, status=1)

    def test_owners_and_comments_last_through_a_rebuild(self):
        self.start(shop(), A="1", B="2", C="3")
        self.assertEqual(self.call("ana", "assign", {"keys": ["A"], "to": "me"})["done"], 1)
        self.assertIn("Assigned 2 keys",
                      self.command(None, "assign", "--owner", "nobody", "--to", "Ben"))
        self.command("ana", "assign", "C", "--to", "nobody")
        self.command("ben", "comment", "--owner", "me", "--text", "asked the bank")
        self.write("changed.yaml", shop().replace("shards: 2", "shards: 3"))
        self.command("ana", "apply", "-c", "changed.yaml", "--rebuild", "--yes")
        self.await_breaks("ana", 3)
        self.assertEqual([self.keys("ana", f"owner={who}") for who in ("me", "ben", "nobody")],
                         [["A"], ["B"], ["C"]])
        self.assertEqual(self.state("B")["comments"][0]["text"], "asked the bank")
        self.assertEqual([kind for kind, _ in self.deeds("B")], ["assigned", "commented"])
        eventually(lambda: self.call("ben", "verify", {})["unpublished"] == 0)
        self.command("ben", "verify")
        self.assertTrue(self.call("ben", "report")["adds_up"])

    def test_a_write_off_goes_by_what_is_at_risk(self):
        self.serve(shop())
        for number in range(100):
            self.send("orders", f"cents{number}", "80.02")
            self.send("payments", f"cents{number}", "80.00")
        self.send("orders", "unpaid", "7.00")
        self.await_breaks("ana", 101)
        self.assertEqual(self.keys("ana", "sort=at_risk&limit=1"), ["unpaid"])
        self.assertEqual(self.keys("ana", "min_at_risk=0.03"), ["unpaid"])
        said = self.command("ana", "resolve", "--max-at-risk", "0.05", "--reason", "fee", "--json")
        self.assertEqual((json.loads(said)["resolved"], self.keys("ana")), (100, ["unpaid"]))


if __name__ == "__main__":
    unittest.main()
