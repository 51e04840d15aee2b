"""What is measured, and on what."""
import json
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
RULES = ROOT / "bench/workload/recon.yaml"
SUBJECTS = {"orders": "orders.created", "payments": "payments.captured", "ledger": "ledger.posted"}
STATUSES = ("matched", "mismatched", "missing")
MODES = ("count", "batch", "each")
TENTH = "-tenth"  # ends the name of a run on a tenth of the keys


class Failure(Exception):
    """The benchmark cannot go on."""


class WrongCount(Failure):
    """A run gave a wrong answer, so its time means nothing."""


class Unavailable(Exception):
    """A peer cannot be had on this machine."""


@dataclass
class Sample:
    """One timed run. Times are in seconds, and memory in bytes."""
    wall: float
    cpu: float
    memory: float
    broker_cpu: float = 0
    details: dict[str, float] = field(default_factory=dict)


Contestant = Callable[[], Sample]


class Workload:
    """A folder that bench/workload/generate.py wrote."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        try:
            self.expected: dict[str, int] = json.loads((folder / "expected.json").read_text())
            self.events = self.expected["events"]
            self.keys = sum(self.expected[status] for status in STATUSES)
        except (OSError, ValueError, KeyError) as error:
            raise Failure(f"{folder} is not from bench/workload/generate.py: {error}") from error

    @staticmethod
    def generate(keys: int) -> "Workload":
        folder = BUILD / "bench" / f"workload-{keys}"
        if not (folder / "expected.json").exists():
            say(f"Generating {keys:,} keys")
            subprocess.run([sys.executable, ROOT / "bench/workload/generate.py", folder, str(keys)],
                           check=True, stdout=subprocess.DEVNULL)
        return Workload(folder)

    def file(self, source: str) -> Path:
        return self.folder / f"{source}.jsonl"

    def bring_into_cache(self) -> None:
        for source in SUBJECTS:
            bring_into_cache(self.file(source))

    def check_keys(self, who: str, counts: Mapping[str, int]) -> None:
        for status in STATUSES:
            require_count(f"{who}: {status} keys", counts.get(status, 0), self.expected[status])

    def check_totals(self, who: str, text: str) -> None:
        """Checks what `recon match --summary` or `recon status --json` printed."""
        totals = json.loads(text)["reconciliations"]["checkout"]
        duplicates = self.expected["duplicates"]
        self.check_keys(who, totals["keys"])
        require_count(f"{who}: duplicates", totals["events"]["duplicate"], duplicates)
        require_count(f"{who}: accepted", totals["events"]["accepted"], self.events - duplicates)


def bring_into_cache(file: Path) -> None:
    """Otherwise the first contestant of a round would read the disk for the others."""
    with file.open("rb") as content:
        while content.read(1 << 20):
            pass


def require_count(what: str, found: float, expected: float) -> None:
    if found != expected:
        raise WrongCount(f"{what}: {found:,}, where {expected:,} is right")


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
