"""A real node with people who have tokens. Each answer is held against the API's description."""

import base64
import http.client
import json
import os
import re
import socket
import ssl
import subprocess
import tempfile
import threading
import time
import unittest
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from jsonschema import Draft202012Validator

SOURCE = Path(__file__).resolve().parents[2]
RECON = os.environ.get("RECON_BINARY", str(SOURCE / "build/recon"))
PATIENCE = 60
# Clients must allow for later members, but this release must describe all of its own.
API = json.loads((SOURCE / "app/web/openapi.json").read_text(), object_hook=lambda value: (
    {"additionalProperties": False} | value if "properties" in value else value))


def shop(*settings, within="300ms"):
    return f"""reconciliations:
  shop:
    within: {within}
    shards: 2
    sources:
      orders: {{subject: shop.orders, key: id, fields: {{amount: amount, currency: currency}}}}
      payments: {{subject: shop.payments, key: id, fields: {{amount: amount, currency: currency}}}}
    compare: {{amount: decimal, currency: text}}
""" + "".join(f"    {setting}\n" for setting in settings)


def eventually(look):
    deadline = time.monotonic() + PATIENCE
    while not (seen := look()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return seen


def openssl(*arguments, given=None):
    return subprocess.run(["openssl", *map(str, arguments)], input=given, capture_output=True,
                          check=True).stdout


def url_base64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class LiveClient:
    """Enough of a WebSocket for short messages."""

    def __init__(self, connection, host, token):
        self.connection = connection
        self.incoming = connection.makefile("rb")
        connection.sendall((
            f"GET /api/v1/shop/live HTTP/1.1\r\nHost: {host}\r\nOrigin: https://{host}\r\n"
            "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            f"Sec-WebSocket-Key: {base64.b64encode(bytes(16)).decode()}\r\n"
            f"Sec-WebSocket-Protocol: recon, bearer.{url_base64(token.encode())}\r\n\r\n").encode())
        self.status = int(self.incoming.readline().split()[1])
        while self.incoming.readline().strip():
            pass

    def send(self, message):
        text = json.dumps(message).encode()
        self.connection.sendall(bytes([0x81, 0x80 | len(text), 0, 0, 0, 0]) + text)

    def await_message(self, kind):
        """Gives the close code in its place, if the node ends the connection."""
        while True:
            first, size = self.incoming.read(2)
            body = self.incoming.read(int.from_bytes(self.incoming.read(2)) if size > 125 else size)
            if first == 0x88:
                return int.from_bytes(body[:2])
            if first == 0x81 and json.loads(body)["type"] == kind:
                return json.loads(body)

    def close(self):
        self.incoming.close()
        self.connection.close()


class TeamCase(unittest.TestCase):
    maxDiff = None
    name = "shop"

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = {name: value for name, value in os.environ.items()
                            if not re.match("NATS_|RECON_(SERVER|TOKEN|CA)", name)}
        self.environment["XDG_CONFIG_HOME"] = str(self.folder / "config")
        self.access = {"tokens": {}, "grants": []}
        self.tokens = {}
        self.trust = None
        self.admit("producer", "ingest")

    def admit(self, who, *roles, **grant):
        made = self.recon("token", who)
        self.tokens[who] = made.stdout.strip()
        self.access["tokens"][who] = made.stderr.split()[-1]
        if roles:
            self.access["grants"].append({"people": who, "roles": roles, **grant})

    def write(self, name, text):
        (self.folder / "draft").write_text(text)
        (self.folder / "draft").replace(self.folder / name)

    def write_access(self):
        self.write("access.yaml", json.dumps(self.access))

    def serve(self, rules, *options):
        self.write("recon.yaml", rules)
        self.write_access()
        log = self.folder / "log"
        with log.open("w") as output:
            self.node = subprocess.Popen(
                [RECON, "serve", "-c", "recon.yaml", "--access", "access.yaml", "--nats-port", "0",
                 "--http", "127.0.0.1:0", "--log-format", "json", *options],
                cwd=self.folder, env=self.environment, stderr=output)
        self.addCleanup(self.node.wait)
        self.addCleanup(self.node.terminate)

        def started():
            assert self.node.poll() is None, log.read_text()
            return re.search(r'.*"started".*\n', log.read_text())
        facts = json.loads(eventually(started)[0])
        self.url, self.nats = facts["console"].rstrip("/"), facts["nats"]
        self.port = int(self.url.rpartition(":")[2])
        eventually(lambda: self.request("GET", "/readyz")[0] == 200)

    def stop(self):
        self.node.terminate()
        self.assertEqual(self.node.wait(), 0)

    def recon(self, *arguments, status=0, environment=None, given=""):
        done = subprocess.run([RECON, *map(str, arguments)], cwd=self.folder, input=given,
                              env=self.environment | (environment or {}), capture_output=True,
                              text=True, errors="surrogateescape", timeout=2 * PATIENCE)
        if status is not None:
            self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def command(self, who, command, *arguments, status=0):
        """Through the node, or with None for a name straight to NATS."""
        way = ["--server", self.url] if who else ["--nats", self.nats]
        done = self.recon(command, self.name, *arguments, *way, status=status,
                          environment={"RECON_TOKEN": self.tokens.get(who, "")})
        return done.stdout + done.stderr

    def request(self, method, path, body=None, headers=None):
        address = "127.0.0.1", self.port
        with closing(http.client.HTTPSConnection(*address, context=self.trust) if self.trust
                     else http.client.HTTPConnection(*address)) as connection:
            connection.request(method, path, body,
                               {"Content-Type": "application/json"} | (headers or {}))
            reply = connection.getresponse()
            return reply.status, reply.read()

    def call(self, who, route, body=None, status=200):
        """A POST if there is a body. `route` follows the reconciliation's name, if it has one."""
        listed = re.sub(r"\?.*|(?<=sources/).*", lambda rest: "{source}" * (rest[0][:1] != "?"),
                        route, count=1)
        place = "/api/v1/" if f"/api/v1/{listed}" in API["paths"] else "/api/v1/{name}/"
        method = "GET" if body is None else "POST"
        found, text = self.request(method, place.format(name=self.name) + route,
                                   None if body is None else json.dumps(body),
                                   {"Authorization": f"Bearer {self.tokens[who]}"} if who else {})
        self.assertEqual(found, status, text)
        answer = json.loads(text)
        if status == 200:
            content = API["paths"][place + listed][method.lower()]["responses"]["200"]["content"]
            schema = content["application/json"]["schema"] | {"components": API["components"]}
            Draft202012Validator(schema).validate(answer)
        return answer

    def ask_jetstream(self, operation, **request):
        server, body = urlsplit(self.nats), json.dumps(request)
        with socket.create_connection((server.hostname, server.port), PATIENCE) as connection:
            connection.sendall(f"CONNECT {{}}\r\nSUB reply 1\r\n"
                               f"PUB $JS.API.{operation} reply {len(body)}\r\n{body}\r\n".encode())
            with connection.makefile("rb") as lines:
                return json.loads(next(line for line in lines if line.startswith(b"{")))

    def send(self, source, key, amount, **fields):
        self.call("producer", f"sources/{source}",
                  {"id": key, "amount": amount, "currency": "EUR", **fields})

    def await_breaks(self, who, count, query=""):
        eventually(lambda: self.call(who, f"breaks?{query}")["count"] == count)

    def keys(self, who, query=""):
        return [each["key"] for each in self.call(who, f"breaks?{query}")["breaks"]]

    def connect(self, port=None):
        return socket.create_connection(("127.0.0.1", port or self.port), PATIENCE)

    def certify(self, name):
        """Makes NAME.pem and NAME.key, and gives the contexts of its server and its clients."""
        pem, key = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        openssl("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                "-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1,DNS:recon.test",
                "-keyout", key, "-out", pem)
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.load_cert_chain(pem, key)
        return server, ssl.create_default_context(cafile=pem)

    def listen(self, answer, tls=None):
        """Serves `answer(request, body)`, which gives a status and JSON. Returns the URL."""
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                size = int(self.headers["Content-Length"] or 0)
                status, body = answer(self, self.rfile.read(size))
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            do_POST = do_GET

            def log_message(self, *_):
                pass

        server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.addCleanup(server.shutdown)
        return f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
