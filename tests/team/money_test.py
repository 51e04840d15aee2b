#!/usr/bin/python3
"""A month's money, long after its log has gone, against sums of the receivables' own files."""

import csv
import json
import re
import subprocess
import sys
import time
import unittest
import zipfile
from decimal import Decimal

from harness import SOURCE, TeamCase, eventually

WORKLOAD = SOURCE.parent / "shared/workload"
SKIPPED = 77


def rows(path, delimiter=","):
    with open(path, newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def total(amounts):
    return sum(map(Decimal, amounts), Decimal())


def balances(report):
    return {each["source"]: {name: Decimal(each[name]["amount"]) for name in
                             ("opening", "new", "restated", "matched", "resolved", "closing")}
            for each in report["money"]["balances"]}


class Money(TeamCase):
    name = "receivables"

    def test_a_month_that_is_longer_than_the_history_adds_up(self):
        subprocess.run([sys.executable, WORKLOAD / "receivables.py", self.folder, "10000"],
                       check=True)
        expected = json.loads((self.folder / "expected.json").read_text())
        invoices = {row["invoice"]: row for row in rows(self.folder / "invoices.csv")}
        self.write("dated.csv", "invoice,iban,amount,date\n" + "".join(
            f"{number},{row['iban']},{row['amount']},2026-10-31\n"
            for number, row in invoices.items()))
        downloads = sorted(self.folder.glob("bank-*.csv"))
        paid = [total(row["Amount"].replace(".", "").replace(",", ".") for row in rows(path, ";")
                      if row["Date"] == f"{day:02}.11.2026")
                for day, path in enumerate(downloads, 1)]
        rules = (WORKLOAD / "receivables.yaml").read_text().replace(
            "account: iban,", "account: iban, date: date,")
        self.admit("ana", "act")
        self.serve(rules + "    history: 4s\n    remember: 60d\n    shards: 2\n"
                   "    worth: {amount: amount, date: date}\n", "--snapshot-interval", "1s")
        self.command(None, "send", "invoices", "dated.csv")
        for path in downloads:
            self.command(None, "send", "bank", path)
            time.sleep(0.3)

        unpaid = {number for number, status in expected["invoices"].items() if status != "matched"}

        def open_invoices():
            items = self.call("ana", "report")["money"]["open_items"]
            return {each["key"].removeprefix("invoices:") for each in items
                    if each["source"] == "invoices"}
        eventually(lambda: open_invoices() == unpaid)

        # A report reads the log, and may be far ahead of a shard that publishes each key.
        def has_caught_up():
            status = self.call("ana", "status")["reconciliations"]["receivables"]
            matched = self.call("ana", "report?from=1d")["keys"]["matched"]
            return status["unpublished"] == 0 and status["keys"]["matched"] >= matched
        eventually(has_caught_up)
        lost = min(number for number in unpaid if expected["invoices"][number] == "missing")
        self.command("ana", "resolve", f"invoices:{lost}", "--reason", "lost")
        unpaid.remove(lost)
        eventually(lambda: self.call("ana", "report")["events"]["records"] == 0)

        too_long = self.call("ana", "report?from=1d")
        self.assertEqual((too_long["starts_later"], too_long["adds_up"]), (True, False))
        start = too_long["from"]
        report = self.call("ana", f"report?from={start}")
        self.assertTrue(report["adds_up"], report | {"money": report["money"]["balances"]})
        billed = total(row["amount"] for row in invoices.values())
        owed = total(invoices[number]["amount"] for number in unpaid)
        written_off = Decimal(invoices[lost]["amount"])
        self.assertEqual(balances(report)["invoices"], {
            "opening": 0, "new": billed, "restated": 0, "matched": billed - owed - written_off,
            "resolved": written_off, "closing": owed})
        bank = balances(report)["bank"]
        money = report["money"]
        self.assertEqual(bank["new"], sum(paid))
        self.assertEqual(bank["closing"], total(
            each["amount"] for each in money["open_items"] if each["source"] == "bank"))
        self.assertEqual([(each["code"], Decimal(each["amount"])) for each in money["allowed"]],
                         [("discount", billed - owed - written_off - bank["matched"])])
        self.assertEqual([(each["by"], Decimal(each["amount"])) for each in money["written_off"]],
                         [("ana", written_off)])
        self.assertGreater(len(money["open_items"]), 1000)

        # The invoices were booked before November, and the write-off after it.
        november = self.call("ana", "report?month=2026-11&booked=true")
        self.assertTrue(november["adds_up"])
        self.assertEqual(balances(november)["invoices"], {
            "opening": billed, "new": 0, "restated": 0, "matched": billed - owed - written_off,
            "resolved": 0, "closing": owed + written_off})
        halves = [balances(self.call("ana", f"report?booked=true&{period}")) for period in
                  ("from=2026-11-01&to=2026-11-11", "from=2026-11-11&to=2026-12-01")]
        self.assertEqual([half["bank"]["new"] for half in halves], [sum(paid[:10]), sum(paid[10:])])
        for source in "invoices", "bank":
            self.assertEqual(halves[0][source]["closing"], halves[1][source]["opening"])

        workbook = self.command("ana", "report", "--from", start, "--format", "xlsx")
        self.assertTrue(workbook.startswith("PK"))
        _, workbook = self.request("GET", f"/api/v1/receivables/report?from={start}&format=xlsx",
                                   headers={"Authorization": f"Bearer {self.tokens['ana']}"})
        (self.folder / "month.xlsx").write_bytes(workbook)
        with zipfile.ZipFile(self.folder / "month.xlsx") as parts:
            sheets = [parts.read(name).decode() for name in parts.namelist() if "sheets/" in name]
        self.assertTrue(any(f"<v>{billed}</v>" in sheet for sheet in sheets))
        self.assertIn(len(money["open_items"]) + 1,
                      [len(re.findall("<row", sheet)) for sheet in sheets])

        report["closing"]["link"] = "0" * 64
        kinds = [each["kind"] for each in
                 self.call("ana", "verify", {"against": {
                     name: report[name] for name in ("reconciliation", "heads", "closing")
                 }})["problems"]]
        self.assertIn("rewritten", kinds)


if __name__ == "__main__":
    if not WORKLOAD.is_dir():
        sys.exit(SKIPPED)
    unittest.main()
