"""Two CSV files without a rule, for recon match and for DuckDB. Both write their rows to a file."""
import csv
import json
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass

from runner.files import DuckDb
from runner.model import BUILD, ROOT, STATUSES, Sample, bring_into_cache, require_count, say
from runner.processes import timed_into


@dataclass(frozen=True)
class Case:
    label: str
    pair: str = "narrow"
    format: str = "csv"
    prints_all: bool = False

    def files(self) -> tuple[str, str]:
        return ("orders.csv", "payments.csv") if self.pair == "narrow" else ("old.csv", "new.csv")


CASES = {
    "csv": Case("Two CSV files, breaks as CSV"),
    "jsonl": Case("Two CSV files, breaks as JSON Lines", format="jsonl"),
    "all": Case("Two CSV files, `--all` as CSV", prints_all=True),
    "wide": Case("`--compare-all` over 60 columns", pair="wide"),
}


class Tables:
    def __init__(self, rows: int) -> None:
        self._folder = BUILD / "bench" / f"tables-{rows}"
        if not (self._folder / "expected.json").exists():
            say(f"Generating {rows:,} rows")
            subprocess.run([sys.executable, ROOT / "bench/workload/tables.py", self._folder,
                            str(rows)], check=True)
        self._expected = json.loads((self._folder / "expected.json").read_text())

    def recon(self, case: Case) -> Sample:
        options = ["--compare-all"] if case.pair == "wide" else ["--compare", "amount,currency"]
        return self._checked("match", case, [
            str(BUILD / "recon"), "match", *case.files(), "--key", "id", *options, "--format",
            case.format, *["--all"] * case.prints_all])

    def duckdb(self, peer: DuckDb, case: Case) -> Sample:
        """It too finds the types by itself, and gives each key's status and values in order."""
        first, second = case.files()
        with (self._folder / first).open() as rows:
            names = next(csv.reader(rows))[1:] if case.pair == "wide" else ["amount", "currency"]
        differs = " OR ".join(f"a.{name} IS DISTINCT FROM b.{name}" for name in names)
        values = ", ".join(f"{side}.{name} AS {side}_{name}" for side in "ab" for name in names)
        query = f"""
            SELECT coalesce(a.id, b.id) AS key,
                   CASE WHEN a.id IS NULL OR b.id IS NULL THEN 'missing'
                        WHEN {differs} THEN 'mismatched' ELSE 'matched' END AS status, {values}
            FROM '{first}' a FULL JOIN '{second}' b ON a.id = b.id
            WHERE {'true' if case.prints_all else "status <> 'matched'"} ORDER BY key"""
        return self._checked("duckdb", case, [
            str(peer.program), "-c",
            f"COPY ({query}) TO '/dev/stdout' (FORMAT {case.format.removesuffix('l')})"])

    def _checked(self, who: str, case: Case, command: list[str]) -> Sample:
        for name in case.files():
            bring_into_cache(self._folder / name)
        with tempfile.TemporaryFile("w+") as lines:
            sample = timed_into(lines, command, self._folder, fine=(0, 1))
            rows = csv.DictReader(lines) if case.format == "csv" else map(json.loads, lines)
            counts = Counter(row["status"] for row in rows)
        for status in STATUSES:
            is_printed = case.prints_all or status != "matched"
            require_count(f"{who}: {status} rows", counts[status],
                          self._expected[case.pair][status] * is_printed)
        return sample
