"""Child processes, and what they cost."""
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from signal import SIGKILL
from typing import IO

from runner.model import ROOT, Failure, Sample

Command = Sequence[str | Path]


def timed_into(out: IO[str], command: Command, folder: Path | None, fine: Sequence[int]) -> Sample:
    """A child's peak memory counts ours too, so a large output must be read piece by piece."""
    with tempfile.TemporaryFile("w+") as err:
        start = time.monotonic()
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=out,
                              stderr=err) as child:
            try:
                _, status, usage = os.wait4(child.pid, 0)
            except KeyboardInterrupt:
                child.kill()
                raise
            wall = time.monotonic() - start
            child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if child.returncode not in fine:
            raise Failure(f"{command[0]} ended with {child.returncode}:\n{err.read()[-2000:]}")
        return Sample(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def timed(command: Command, folder: Path | None = None,
          fine: Sequence[int] = (0,)) -> tuple[Sample, str]:
    """Runs a program to its end. Returns its cost and its output."""
    with tempfile.TemporaryFile("w+") as out:
        return timed_into(out, command, folder, fine), out.read()


def output(command: Command) -> str:
    return timed(command)[1].strip()


def project_shell(script: str) -> bool:
    """Runs commands that use the functions of the project's scripts."""
    return subprocess.run(["bash", "-c", f"set -euo pipefail; source scripts/lib/project.sh; "
                           f"{script}"], cwd=ROOT).returncode == 0


class Server:
    """A program that runs until it is stopped."""

    def __init__(self, child: "subprocess.Popen[bytes]", log: Path) -> None:
        self.pid = child.pid
        self._child = child
        self._log = log

    def wait_until(self, what: str, holds: Callable[[], bool], period: float = 0.05,
                   patience: float = 60) -> None:
        deadline = time.monotonic() + patience
        while not holds():
            if self._child.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"gave up waiting until {what}:\n{self._log.read_text()[-2000:]}")
            time.sleep(period)


@contextmanager
def serving(command: Command, log: Path, user: str | None = None,
            stop: int = SIGKILL) -> Iterator[Server]:
    with log.open("w") as out:
        child = subprocess.Popen(command, cwd=log.parent, stdin=subprocess.DEVNULL, stdout=out,
                                 stderr=out, user=user)
    try:
        yield Server(child, log)
    finally:
        child.send_signal(stop)
        child.wait()


def cpu_time(pid: int) -> float:
    """Of a living process and the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def peak_memory(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
