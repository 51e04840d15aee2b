"""NATS servers of our own, and as much of a client as setting a run up needs."""
import base64
import http.client
import json
import socket
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from signal import SIGTERM
from typing import Any

from runner.model import BUILD, Failure
from runner.processes import Server, cpu_time, free_port, serving

ELECTION_SECONDS = 10  # a request to a stream without a leader gets no answer


def http_get(port: int, path: str) -> str:
    """Empty if nothing answers on that port of this machine."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("GET", path)
        return connection.getresponse().read().decode()
    except OSError:
        return ""
    finally:
        connection.close()


def seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


class Broker:
    """One server for each replica. Clients connect to the first."""

    def __init__(self, stack: ExitStack, folder: Path, replicas: int = 1) -> None:
        self._replicas = replicas
        self._folder = folder
        self._routes = [f"127.0.0.1:{free_port()}" for _ in range(replicas)]
        self._running = stack.enter_context(ExitStack())
        self.restart()

    def restart(self, storage: str = "") -> None:
        """Keeps the streams. `storage` has more of JetStream's settings."""
        self._running.close()
        ports = [(free_port(), free_port()) for _ in self._routes]
        self._servers = [self._start(index, *own, storage) for index, own in enumerate(ports)]
        for server, (_, monitor) in zip(self._servers, ports):
            server.wait_until("NATS is up", lambda: '"ok"' in http_get(monitor, "/healthz"))
        port, self._monitor = ports[0]
        self.url = f"nats://127.0.0.1:{port}"
        self._socket = self._running.enter_context(
            socket.create_connection(("127.0.0.1", port), 120))
        self._replies = self._running.enter_context(self._socket.makefile("rb"))
        self.send(b'CONNECT {"verbose":false}\r\nSUB reply 1\r\n')
        time.sleep(ELECTION_SECONDS * (self._replicas > 1))

    def _start(self, index: int, port: int, monitor: int, storage: str) -> Server:
        routes = json.dumps([f"nats://{route}" for route in self._routes])
        cluster = (f'server_name: n{index}\ncluster {{ name: bench, '
                   f'listen: "{self._routes[index]}", routes: {routes} }}\n')
        # This client answers pings only while it asks something.
        (self._folder / f"nats{index}.conf").write_text(
            f'listen: "127.0.0.1:{port}"\nhttp: "127.0.0.1:{monitor}"\nping_interval: "24h"\n'
            f'jetstream {{ store_dir: "store{index}"\n{storage} }}\n' +
            cluster * (self._replicas > 1))
        return self._running.enter_context(
            serving([BUILD / "nats-server", "--config", f"nats{index}.conf"],
                    self._folder / f"nats{index}.log", stop=SIGTERM))

    def cpu_time(self) -> float:
        return sum(cpu_time(server.pid) for server in self._servers)

    def send(self, protocol: bytes) -> None:
        self._socket.sendall(protocol)

    def reply(self) -> Any:
        """The next message on the subject `reply`."""
        while not (line := self._replies.readline()).startswith(b"MSG"):
            if not line or line.startswith(b"-ERR"):
                raise Failure(f"NATS closed the connection: {line!r}")
            if line.startswith(b"PING"):
                self.send(b"PONG\r\n")
        answer = json.loads(self._replies.read(int(line.split()[-1]) + 2))
        if "error" in answer:
            raise Failure(f"NATS says: {answer['error']}")
        return answer

    def api(self, operation: str, **request: object) -> Any:
        body = json.dumps(request) if request else ""
        self.send(f"PUB $JS.API.{operation} reply {len(body)}\r\n{body}\r\n".encode())
        return self.reply()

    def create_stream(self, name: str, subject: str) -> None:
        self.api(f"STREAM.CREATE.{name}", name=name, subjects=[subject], storage="file",
                 num_replicas=self._replicas)

    def delete_streams(self, prefix: str) -> None:
        for name in self.api("STREAM.NAMES")["streams"]:
            if name.startswith(prefix):
                self.api(f"STREAM.DELETE.{name}")

    def state(self, stream: str) -> Any:
        return self.api(f"STREAM.INFO.{stream}")["state"]

    def disk_bytes(self, stream: str) -> int:
        """Unlike the stream's own count, this is after compression."""
        files = (self._folder / "store0/jetstream/$G/streams" / stream).rglob("*.blk")
        return sum(file.stat().st_size for file in files)

    def last_body(self, stream: str, subject: str) -> str:
        message = self.api(f"STREAM.MSG.GET.{stream}", last_by_subj=subject)["message"]
        return base64.b64decode(message["data"]).decode()

    def last_header(self, stream: str, subject: str, name: str) -> str:
        message = self.api(f"STREAM.MSG.GET.{stream}", last_by_subj=subject)["message"]
        return base64.b64decode(message["hdrs"]).decode().partition(f"{name}:")[2].split()[0]

    def bytes_from(self, client: str) -> int:
        """The payloads and headers that the connections of that name have published."""
        connections = json.loads(http_get(self._monitor, "/connz"))["connections"]
        return sum(each["in_bytes"] for each in connections if each.get("name") == client)
