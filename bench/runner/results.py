"""The samples of one run of the benchmark, and the ratios that follow from them."""
from dataclasses import dataclass, field
from statistics import median

from runner.model import MODES, TENTH, Sample
from runner.tables import CASES

LABELS = {
    "match": "recon match --summary", "duckdb": "DuckDB",
    **{f"{who}-{mode}": f"{label}, matched: {mode}" for mode in MODES
       for who, label in (("cluster", "One node"), ("bare", "Bare client"))},
    "flink": "Flink, heap state", "flink-rocksdb": "Flink, RocksDB state", "postgres": "PostgreSQL",
}


@dataclass
class Ratio:
    what: str
    value: float
    target: float
    is_ceiling: bool

    @property
    def is_met(self) -> bool:
        return self.value <= self.target if self.is_ceiling else self.value >= self.target


@dataclass
class Results:
    keys: int
    events: int
    machine: str
    versions: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    samples: dict[str, list[Sample]] = field(default_factory=dict)

    def median(self, name: str) -> Sample:
        runs = self.samples[name]
        return Sample(median(run.wall for run in runs), median(run.cpu for run in runs),
                      median(run.memory for run in runs), median(run.broker_cpu for run in runs),
                      {key: median(run.details[key] for run in runs) for key in runs[0].details})

    def full_size(self) -> list[str]:
        return [name for name in LABELS if name in self.samples]

    def ratios(self) -> list[Ratio]:
        found: list[Ratio] = []

        def add(what: str, above: str, below: str, target: float, is_ceiling: bool = False,
                measure: str = "wall") -> None:
            if above in self.samples and below in self.samples:
                value = getattr(self.median(above), measure) / getattr(self.median(below), measure)
                found.append(Ratio(what, value, target, is_ceiling))

        add("Speed of `recon match` to DuckDB's", "duckdb", "match", 2.5)
        for name, case in CASES.items():
            add(f"{case.label}: speed to DuckDB's", f"duckdb-{name}", f"match-{name}", 2)
        add("Speed of `recon match` to Flink's, heap state", "flink", "match", 15)
        for mode in MODES:
            add(f"Rate of one node to the bare client's, `{mode}`", f"bare-{mode}",
                f"cluster-{mode}", 0.8)
        add("CPU time of one node to Flink's, `batch`", "cluster-batch", "flink", 0.25, True, "cpu")
        for name in ("match", "cluster-batch"):
            add(f"Time for all keys to that for a tenth: {LABELS[name]}", name, name + TENTH, 12,
                True)
        return found
