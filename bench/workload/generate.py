#!/usr/bin/env python3
"""Write the standard workload: three JSON Lines sources and the counts they must reconcile to.

usage: generate.py DIR [KEYS] [SEED]

Orders start 10,000 a second. A payment follows within 2 s and a ledger entry within 5 s.
1% of the keys lack one of the two, 0.5% disagree on the amount, 1% have their payment sent twice.
"""
import json
import random
import sys
from pathlib import Path
from typing import NamedTuple

START_MS = 1_767_225_600_000

# A key's fate is one number from 0 to 1; each of these ends a band of it.
NO_PAYMENT = 0.005
NO_ENTRY = 0.01
WRONG_AMOUNT = 0.015

Row = tuple[int, str]  # the time in milliseconds, and the line


class Order(NamedTuple):
    key: str
    at: int
    cents: int
    currency: str


def money(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02d}"


def order_row(rng: random.Random, order: Order) -> Row:
    return order.at, (
        f'{{"type":"order.created","ts":{order.at},"order_id":"{order.key}","customer":'
        f'{{"id":{rng.randrange(10**7)},"country":"DE"}},"items":{rng.randrange(1, 9)},'
        f'"total":{money(order.cents)},"currency":"{order.currency}","channel":"web"}}')


def payment_row(rng: random.Random, order: Order, paid: int) -> Row:
    at = order.at + rng.randrange(2000)
    return at, (
        f'{{"type":"payment.captured","ts":{at},"payment_id":"pay_{rng.getrandbits(64):016x}",'
        f'"order":{{"id":"{order.key}"}},"amount":"{money(paid)}",'
        f'"currency":"{order.currency}","method":"card"}}')


def ledger_row(rng: random.Random, order: Order, entry: int) -> Row:
    at = order.at + rng.randrange(5000)
    return at, (
        f'{{"type":"entry.posted","ts":{at},"entry_id":{entry},"account":"4000-revenue",'
        f'"reference":"{order.key}","credit":{money(order.cents)},'
        f'"currency":"{order.currency}","memo":"web order"}}')


def generate(folder: Path, keys: int, seed: int) -> dict[str, int]:
    rng = random.Random(seed)
    rows: dict[str, list[Row]] = {"orders": [], "payments": [], "ledger": []}
    counts = {"matched": 0, "mismatched": 0, "missing": 0, "duplicates": 0}
    for i in range(keys):
        order = Order(f"ord_{rng.getrandbits(96):024x}", START_MS + i // 10,
                      rng.randrange(100, 500_000), rng.choice(("EUR", "USD", "GBP")))
        fate = rng.random()
        status = "missing" if fate < NO_ENTRY else (
            "mismatched" if fate < WRONG_AMOUNT else "matched")
        counts[status] += 1
        rows["orders"].append(order_row(rng, order))
        if fate >= NO_PAYMENT:
            payment = payment_row(rng, order, order.cents + (status == "mismatched"))
            rows["payments"].append(payment)
            if rng.random() < 0.01:
                rows["payments"].append(payment)
                counts["duplicates"] += 1
        if not NO_PAYMENT <= fate < NO_ENTRY:
            rows["ledger"].append(ledger_row(rng, order, i))
    folder.mkdir(parents=True, exist_ok=True)
    for source, lines in rows.items():
        with open(folder / f"{source}.jsonl", "w") as out:
            out.writelines(line + "\n" for _, line in sorted(lines))
    counts["events"] = sum(map(len, rows.values()))
    (folder / "expected.json").write_text(json.dumps(counts) + "\n")
    return counts


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    key_count = int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000
    print(generate(Path(sys.argv[1]), key_count, int(sys.argv[3]) if len(sys.argv) > 3 else 1))
