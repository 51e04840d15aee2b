#!/usr/bin/python3
"""Records without a key are linked rightly in the invoices' workload and in public transfers."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
WORKLOAD = SOURCE.parent / "shared/workload"
TRANSFERS = SOURCE.parent / "shared/data/transactions"
RECON = os.environ.get("RECON_BINARY", str(SOURCE / "build/recon"))
SKIPPED = 77


def outcomes(rule, **files):
    done = subprocess.run([RECON, "match", "-c", rule, "--all",
                           *(f"{source}={path}" for source, path in files.items())],
                          capture_output=True, text=True, check=False)
    assert done.returncode == 1, done.stderr
    return {each["key"]: each for each in map(json.loads, done.stdout.splitlines())}


class Pairing(unittest.TestCase):
    def test_each_invoice_gets_its_status_and_only_strangers_are_left(self):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([sys.executable, WORKLOAD / "receivables.py", folder, "10000"],
                           check=True)
            expected = json.loads(Path(folder, "expected.json").read_text())
            found = outcomes(WORKLOAD / "receivables.yaml", invoices=f"{folder}/invoices.csv",
                             bank=f"{folder}/bank-*.csv")
        wrong = [number for number, status in expected["invoices"].items()
                 if found[f"invoices:{number}"]["status"] != status]
        self.assertEqual(wrong, [])
        payments = [each["status"] for key, each in found.items() if key.startswith("bank:")]
        self.assertEqual((len(payments), payments.count("missing")),
                         (expected["payments"], expected["unexplained"]))

    def test_alike_texts_find_most_pairs_and_hardly_a_wrong_one(self):
        with open(TRANSFERS / "pairs.csv", newline="") as file:
            pairs = {(f"sent:{row['sent']}", f"received:{row['received']}")
                     for row in csv.DictReader(file)}
        found = outcomes(TRANSFERS / "recon.yaml", sent=TRANSFERS / "sent.csv",
                         received=TRANSFERS / "received.csv")
        links = {(key, *each["link"]["keys"]) for key, each in found.items()
                 if key.startswith("sent:") and "link" in each}
        self.assertGreaterEqual(len(links & pairs) / len(links), 0.998)
        self.assertGreaterEqual(len(links & pairs) / len(pairs), 0.9)


if __name__ == "__main__":
    if not (TRANSFERS.is_dir() and WORKLOAD.is_dir()):
        sys.exit(SKIPPED)
    unittest.main()
