"""PostgreSQL, as a server of our own that listens only on a socket in its folder."""
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from signal import SIGQUIT

from runner.backlog import in_time_order
from runner.files import PEERS, counts_in, debian_package
from runner.model import Failure, Sample, Workload
from runner.processes import cpu_time, output, peak_memory, serving

SETTINGS = ("listen_addresses=", "shared_buffers=2GB", "max_wal_size=8GB", "jit=off",
            "synchronous_commit=off")  # JetStream does not wait for the disk either


def installed() -> list[Path]:
    return sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))


class Postgres:
    def __init__(self) -> None:
        if not installed():
            debian_package("postgresql")
        self._programs = installed()[-1].parent
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self.version = "PostgreSQL " + output([self._programs / "postgres", "-V"]).split()[2]

    def run(self, workload: Workload) -> Sample:
        with tempfile.TemporaryDirectory() as folder:
            if self._user:
                shutil.chown(folder, self._user)
            data = Path(folder) / "data"
            subprocess.run([self._programs / "initdb", "--no-sync", "--no-locale", "-A", "trust",
                            "-U", "bench", data], cwd=folder, user=self._user, check=True,
                           stdout=subprocess.DEVNULL)
            command = [str(self._programs / "postgres"), "-D", str(data), "-k", folder,
                       *(f"--{setting}" for setting in SETTINGS)]
            address = ["-h", folder, "-U", "bench", "-d", "postgres"]
            with serving(command, Path(folder) / "log", self._user, SIGQUIT) as server:
                server.wait_until("PostgreSQL is up", lambda: not subprocess.call(
                    [str(self._programs / "pg_isready"), "-q", *address]))
                psql = [str(self._programs / "psql"), "-XqAt", "-F,", "-vON_ERROR_STOP=1", *address]
                load(psql, workload)
                return consume(psql, workload)


def load(psql: list[str], workload: Workload) -> None:
    with subprocess.Popen([*psql, "-c", "CREATE UNLOGGED TABLE feed (n bigint, body text)",
                           "-c", "COPY feed FROM STDIN", "-c", "CREATE INDEX ON feed (n)",
                           "-c", "VACUUM ANALYZE feed"], stdin=subprocess.PIPE) as client:
        assert client.stdin
        client.stdin.writelines(b"%d\t%b\n" % (number, body)
                                for number, (_, _, body) in enumerate(in_time_order(workload)))
    if client.returncode != 0:
        raise Failure("PostgreSQL could not load the events")


def consume(psql: list[str], workload: Workload) -> Sample:
    """CPU time and memory are those of the connection's process, read before that ends."""
    script = (PEERS / "postgres.sql").read_text() + "SELECT 'pid', pg_backend_pid();\n"
    with subprocess.Popen(psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
        assert client.stdin and client.stdout
        start = time.monotonic()
        print(script, file=client.stdin, flush=True)
        counts: dict[str, int] = {}
        for line in client.stdout:
            counts |= counts_in(line)
            if pid := counts.get("pid"):
                workload.check_keys("postgres", counts)
                return Sample(time.monotonic() - start, cpu_time(pid), peak_memory(pid))
    raise Failure("PostgreSQL could not reconcile the events")
