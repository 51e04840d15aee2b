#!/usr/bin/python3
"""Months by booking date, where events come out of order, lack a date, or are read again."""

import unittest

from harness import TeamCase, eventually, shop

RULES = shop("worth: {date: date}").replace("currency: currency", "currency: currency, date: date")
PARTS = RULES.replace("shop.payments,", "shop.payments, expect: many,")
LENIENT = RULES.replace("amount: decimal", "amount: {type: decimal, tolerance: 5}")
COLUMNS = "opening", "new", "restated", "matched", "resolved", "closing"


class Booking(TeamCase):
    def start(self, rules, *events):
        self.admit("ana", "act", "administer")
        self.serve(rules)
        for source, key, amount, date, *item in events:
            self.send(source, key, amount, date=date, item=next(iter(item), None))
        eventually(lambda: self.call("ana", "report")["events"]["records"] == len(events))

    def month(self, month):
        report = self.call("ana", f"report?booked=true&month=2026-{month}")
        self.assertTrue(report["adds_up"], report["money"])
        return {each["source"]: [int(each[name]["amount"]) for name in COLUMNS]
                for each in report["money"]["balances"]}

    def differences(self, kind):
        money = self.call("ana", "report")["money"]
        return [(each["code"], each["amount"]) for each in money[kind]]

    def rebuild(self, rules):
        self.call("ana", "apply", {"rules": rules, "rebuild": True})

    def test_parts_count_on_their_own_days_in_whatever_order_they_come(self):
        self.start(PARTS, ("orders", "A", "100", "2026-10-01"),
                   ("payments", "A", "60", "2026-11-05"), ("payments", "A", "40", "2026-10-20"))
        self.assertEqual(self.month(10), {"orders": [0, 100, 0, 0, 0, 100],
                                          "payments": [0, 40, 0, 0, 0, 40]})
        self.assertEqual(self.month(11), {"orders": [100, 0, 0, 100, 0, 0],
                                          "payments": [40, 60, 0, 100, 0, 0]})

    def test_a_part_that_comes_again_counts_once(self):
        self.start(PARTS.replace("expect: many,", "expect: many, item: item,"),
                   ("orders", "A", "100", "2026-10-10"), ("payments", "A", "60", "2026-10-11", "a"),
                   ("payments", "A", "40", "2026-11-11", "b"),
                   ("payments", "A", "60", "2026-10-12", "a"))
        self.assertEqual([self.month(month)["payments"] for month in (10, 11)],
                         [[0, 60, 0, 0, 0, 60], [60, 40, 0, 100, 0, 0]])

    def test_a_date_is_the_day_in_its_sources_zone(self):
        self.start(RULES.replace("key: id,", "key: id, timezone: Europe/Berlin,"),
                   ("orders", "A", "1", "2026-11-01"), ("orders", "B", "2", "2026-11-01 00:30:00"),
                   ("orders", "C", "4", "2026-10-31 23:30:00"))
        self.assertEqual(self.month(11), {"orders": [4, 3, 0, 0, 0, 7]})

    def test_an_item_without_a_date_leaves_no_month_all_clear(self):
        self.start(RULES.replace("key: id,", "key: id, expect: latest,"),
                   ("orders", "A", "77", None), ("payments", "A", "78", "n/a"),
                   ("payments", "B", "1", "20261105"))
        said = self.command("ana", "report", "--month", "2026-11", "--booked", status=1)
        self.assertIn("orders has 1 item without a readable booking date", said)
        self.assertIn("payments has 1 item without", said)
        self.assertIn("Rejected records are in no sum, and there are 1.", said)
        self.send("orders", "A", "79", date="2026-11-02")
        self.send("payments", "A", "79", date="2026-11-05")
        self.await_breaks("ana", 0)
        self.assertEqual(self.month(11)["orders"], [0, 79, 0, 79, 0, 0])

    def test_a_rebuild_restates_settled_keys_too(self):
        self.start(LENIENT, ("orders", "A", "1000", "2026-10-30"),
                   ("payments", "A", "998", "2026-11-02"))
        for rules, november, allowed in (
                (None, [1000, 0, 0, 1000, 0, 0], [("tolerance", "2")]),
                (RULES, [1000, 0, 0, 0, 0, 1000], []),
                (LENIENT, [1000, 0, 0, 1000, 0, 0], [("tolerance", "2")])):
            if rules:
                self.rebuild(rules)
            self.assertEqual(self.month(10), {"orders": [0, 1000, 0, 0, 0, 1000]})
            self.assertEqual((self.month(11)["orders"], self.differences("allowed")),
                             (november, allowed))

    def test_a_write_off_that_a_rebuild_undoes_counts_no_more(self):
        self.start(RULES, ("orders", "A", "1000", "2026-10-30", "700"))
        self.await_breaks("ana", 1)
        self.command("ana", "resolve", "A", "--reason", "lost")
        self.rebuild(RULES.replace("amount: amount", "amount: item"))
        self.await_breaks("ana", 1)
        self.command("ana", "resolve", "A", "--reason", "lost")
        self.assertEqual(self.differences("written_off"), [(None, "700")])

    def test_a_month_from_before_the_rule_had_dates_is_known_only_by_a_rebuild(self):
        self.start(shop(), ("orders", "A", "1000", "2026-11-02"),
                   ("payments", "A", "1000", "2026-11-03"))
        self.call("ana", "apply", {"rules": RULES})
        self.assertFalse(self.call("ana", "report?booked=true&month=2026-11")["complete"])
        self.rebuild(RULES)
        self.assertEqual(self.month(11)["payments"], [0, 1000, 0, 1000, 0, 0])

    def test_a_forgotten_key_that_a_rebuild_brings_back_is_a_doubt(self):
        self.start(LENIENT + "    remember: 1s\n", ("orders", "A", "1000", "2026-10-30"),
                   ("payments", "A", "998", "2026-11-02"))
        eventually(lambda: not self.call("ana", "explain?key=A")["held"])
        self.rebuild(RULES + "    remember: 1s\n")
        self.await_breaks("ana", 1)
        report = self.call("ana", "report?booked=true&month=2026-10")
        self.assertFalse(report["adds_up"])
        self.assertIn("rebuild", report["money"]["doubts"][0])

    def test_an_old_break_that_a_rebuild_matches_and_forgets_is_a_doubt(self):
        self.start(RULES + "    remember: 1s\n", ("orders", "A", "1000", "2026-10-30"),
                   ("payments", "A", "998", "2026-11-02"), ("orders", "B", "1", "2026-11-02"),
                   ("payments", "B", "1", "2026-11-02"))
        eventually(lambda: not self.call("ana", "explain?key=B")["held"])
        self.rebuild(LENIENT + "    remember: 1s\n")
        self.await_breaks("ana", 0)
        self.assertFalse(self.call("ana", "report?booked=true&month=2026-10")["adds_up"])


if __name__ == "__main__":
    unittest.main()
