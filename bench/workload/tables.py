#!/usr/bin/env python3
"""Write two pairs of CSV files, and the counts that each pair must reconcile to.

usage: tables.py DIR [ROWS] [SEED]

orders.csv and payments.csv have five columns, and old.csv and new.csv 60 beside their key and a
fifth as many rows. The second of a pair is in another order. It lacks 0.5% of the keys, has as many
of its own, and differs in one value of another 0.5%.
"""
import json
import random
import sys
from collections.abc import Callable
from pathlib import Path

ONLY_FIRST = 0.005
ONLY_SECOND = 0.01
DIFFERENT = 0.015
WIDE_COLUMNS = 60
TOWNS = ("Berlin", "Lyon", "Porto", "Gdansk", "Aarhus", "San Sebastian", "Cork", "Ghent")

# From a row's number, and whether it is to differ: its line in each file.
Rows = Callable[[random.Random, int, bool], tuple[str, str]]


def money(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02d}"


def day(number: int) -> str:
    return f"2026-{number // 28 % 12 + 1:02d}-{number % 28 + 1:02d}"


def narrow_rows(rng: random.Random, row: int, differs: bool) -> tuple[str, str]:
    key, cents = f"ord_{rng.getrandbits(64):016x}", rng.randrange(100, 500_000)
    currency = rng.choice(("EUR", "USD", "GBP"))
    return (f"{key},{day(row // 5000)},{rng.getrandbits(23)},{money(cents)},{currency}\n",
            f"pay_{row:09d},{key},{money(cents + differs)},{currency},{day(row // 4900)}\n")


def wide_rows(rng: random.Random, row: int, differs: bool) -> tuple[str, str]:
    cells = [str(row)]
    for _ in range(WIDE_COLUMNS // 5):
        bits = rng.getrandbits(64)
        cells += [str(bits % 100_000), money((bits >> 17) % 500_000), TOWNS[bits >> 36 & 7],
                  day(bits >> 39 & 511), f"SKU-{bits >> 48:05d}"]
    first = ",".join(cells) + "\n"
    if differs:
        cells[rng.randrange(WIDE_COLUMNS // 5) * 5 + 1] += "1"
    return first, ",".join(cells) + "\n"


def write_pair(rng: random.Random, headers: dict[Path, str], rows: Rows,
               count: int) -> dict[str, int]:
    counts = {"matched": 0, "mismatched": 0, "missing": 0}
    firsts, seconds = [], []
    for row in range(count):
        fate = rng.random()
        status = "missing" if fate < ONLY_SECOND else (
            "mismatched" if fate < DIFFERENT else "matched")
        counts[status] += 1
        first, second = rows(rng, row, status == "mismatched")
        if not ONLY_FIRST <= fate < ONLY_SECOND:
            firsts.append(first)
        if fate >= ONLY_FIRST:
            seconds.append(second)
    rng.shuffle(seconds)
    for (path, header), lines in zip(headers.items(), (firsts, seconds)):
        path.write_text(header + "\n" + "".join(lines))
    return counts


def generate(folder: Path, rows: int, seed: int) -> None:
    rng = random.Random(seed)
    folder.mkdir(parents=True, exist_ok=True)
    wide = ",".join(["id", *(f"c{number}" for number in range(WIDE_COLUMNS))])
    expected = {
        "narrow": write_pair(rng, {folder / "orders.csv": "id,created,customer,amount,currency",
                                   folder / "payments.csv": "payment,id,amount,currency,paid"},
                             narrow_rows, rows),
        "wide": write_pair(rng, {folder / "old.csv": wide, folder / "new.csv": wide}, wide_rows,
                           max(1, rows // 5))}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    generate(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1_500_000,
             int(sys.argv[3]) if len(sys.argv) > 3 else 1)
