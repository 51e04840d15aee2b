"""A NATS server of our own, and as much of a client as setting a run up needs."""
import base64
import http.client
import json
import socket
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

from runner.model import BUILD, Failure
from runner.processes import free_port, serving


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
    def __init__(self, stack: ExitStack, folder: Path) -> None:
        self._streams = folder / "store/jetstream/$G/streams"
        port, self._monitor = free_port(), free_port()
        self.url = f"nats://127.0.0.1:{port}"
        # This client answers pings only while it asks something.
        (folder / "nats.conf").write_text(
            f'listen: "127.0.0.1:{port}"\nhttp: "127.0.0.1:{self._monitor}"\n'
            'ping_interval: "24h"\njetstream { store_dir: "store" }\n')
        self.server = stack.enter_context(
            serving([BUILD / "nats-server", "--config", "nats.conf"], folder / "nats.log"))
        self.server.wait_until("NATS is up", lambda: '"ok"' in http_get(self._monitor, "/healthz"))
        self._socket = stack.enter_context(socket.create_connection(("127.0.0.1", port), 120))
        self._replies = stack.enter_context(self._socket.makefile("rb"))
        self.send(b'CONNECT {"verbose":false}\r\nSUB reply 1\r\n')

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
        self.api(f"STREAM.CREATE.{name}", name=name, subjects=[subject], storage="file")

    def delete_streams(self, prefix: str) -> None:
        for name in self.api("STREAM.NAMES")["streams"]:
            if name.startswith(prefix):
                self.api(f"STREAM.DELETE.{name}")

    def state(self, stream: str) -> Any:
        return self.api(f"STREAM.INFO.{stream}")["state"]

    def disk_bytes(self, stream: str) -> int:
        """Unlike the stream's own count, this is after compression."""
        return sum(file.stat().st_size for file in (self._streams / stream).rglob("*.blk"))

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
