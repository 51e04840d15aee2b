"""The contestants that read the workload's files: recon match, DuckDB and Flink."""
import shutil
import tempfile
from pathlib import Path

from runner.model import BUILD, ROOT, RULES, SUBJECTS, Failure, Sample, Unavailable, Workload, say
from runner.processes import output, project_shell, timed

PEERS = ROOT / "bench/peers"


def conda_package(name: str, package: str, pattern: str, *options: str) -> list[Path]:
    """The files of a conda-forge package that match, installed under the build folder."""
    prefix = BUILD / "peers" / name
    if not any(prefix.glob(pattern)):
        if not shutil.which("micromamba"):
            raise Unavailable(f"install micromamba, which fetches {package} from conda-forge")
        say(f"Installing {package} from conda-forge")
        try:
            output(["micromamba", "create", "--yes", "--prefix", prefix, "--override-channels",
                    "--channel", "conda-forge", *options, package])
        except Failure as error:
            raise Unavailable(str(error)) from error
    if found := sorted(prefix.glob(pattern)):
        return found
    raise Unavailable(f"{package} has no {pattern}")


def debian_package(package: str) -> None:
    if not project_shell(f"install_packages {package}"):
        raise Unavailable(f"Debian's {package} could not be installed")


def counts_in(lines: str) -> dict[str, int]:
    """Reads lines of NAME,NUMBER."""
    pairs = (line.partition(",") for line in lines.splitlines())
    return {name: int(number) for name, _, number in pairs if number.isdigit()}


def recon_match(workload: Workload) -> Sample:
    workload.bring_into_cache()
    sample, totals = timed([BUILD / "recon", "match", "-c", RULES, "--summary", "--format", "jsonl",
                            *(f"{source}={workload.file(source)}" for source in SUBJECTS)],
                           fine=(0, 1))
    workload.check_totals("match", totals)
    return sample


class DuckDb:
    def __init__(self) -> None:
        self.program = conda_package("duckdb", "duckdb-cli", "bin/duckdb")[0]
        self.version = "DuckDB " + output([self.program, "--version"]).split()[0].lstrip("v")

    def run(self, workload: Workload) -> Sample:
        workload.bring_into_cache()
        query = (PEERS / "duckdb.sql").read_text()
        sample, rows = timed([self.program, "-csv", "-c", query], workload.folder)
        workload.check_keys("duckdb", counts_in(rows))
        return sample


class Flink:
    def __init__(self, scratch: Path) -> None:
        jars = conda_package("flink", "apache-flink-libraries", "**/pyflink/lib/*.jar", "--no-deps")
        if not shutil.which("javac"):
            debian_package("default-jdk-headless")
        self._scratch = scratch
        self._class_path = ":".join(map(str, [scratch / "classes", *jars]))
        self.version = next(jar.stem.replace("flink-dist-", "Flink ") for jar in jars
                            if jar.name.startswith("flink-dist-"))
        output(["javac", "-proc:none", "-cp", self._class_path, "-d", scratch / "classes",
                PEERS / "FlinkReconcile.java"])

    def run(self, workload: Workload, state: str) -> Sample:
        """The job reports its own times, which leave out the start of the JVM and of Flink."""
        workload.bring_into_cache()
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            sample, lines = timed(
                ["java", "-Xmx4g", "-XX:+UseParallelGC", f"-Djava.io.tmpdir={folder}",
                 "--add-opens", "java.base/java.util=ALL-UNNAMED", "-cp", self._class_path,
                 "FlinkReconcile", workload.folder, state, folder])
        counts = counts_in(lines)
        workload.check_keys("flink", counts)
        return Sample(counts["wall_ms"] / 1000, counts["cpu_ms"] / 1000, sample.memory)
