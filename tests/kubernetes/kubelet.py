"""A stand-in for the scheduler, the kubelet and DNS, for the pods of one namespace.

It starts a process for each pod, runs its probes and its preStop hook, reports its readiness,
restarts it, ends it within its grace period, and serves `kubectl exec` without standard input.
"""

import base64
import hashlib
import http.server
import json
import socket
import ssl
import struct
import subprocess
import threading
import time
import traceback
import urllib.parse
import urllib.request
from typing import Callable

from container import Container, Machine
from control_plane import ControlPlane, Json

NODE = "stand-in"
PORT = 10250
TICK = 0.25
LEAST_GRACE = 2  # seconds between SIGTERM and SIGKILL, however long the hook took
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


def selects(labels: dict[str, str], pod: Json) -> bool:
    return bool(labels.items() <= pod["metadata"]["labels"].items())


class Probe:
    def __init__(self, container: Container, address: str, kind: str) -> None:
        self.spec = container.spec.get(kind)
        self.address = address
        self.ports = {port["name"]: port["containerPort"]
                      for port in container.spec.get("ports", [])}
        self.passing = self.spec is None
        self.failures = 0
        self.due = 0.0

    def has_given_up(self) -> bool:
        return self.spec is not None and self.failures >= self.spec["failureThreshold"]

    def poll(self) -> None:
        if self.spec is None or time.monotonic() < self.due:
            return
        self.due = time.monotonic() + self.spec["periodSeconds"]
        try:
            self.ask(self.spec["timeoutSeconds"])
            self.passing, self.failures = True, 0
        except OSError:
            self.failures += 1
            self.passing = self.passing and not self.has_given_up()

    def ask(self, timeout: int) -> None:
        if get := self.spec.get("httpGet"):
            url = f"http://{self.address}:{self.ports[get['port']]}{get['path']}"
            urllib.request.urlopen(url, timeout=timeout).close()
        else:
            port = self.ports[self.spec["tcpSocket"]["port"]]
            socket.create_connection((self.address, port), timeout).close()


class Worker:
    """The life of one pod. `pod` is kept current from outside."""

    def __init__(self, plane: ControlPlane, machine: Machine, pod: Json) -> None:
        self.plane, self.pod = plane, pod
        self.name: str = pod["metadata"]["name"]
        self.path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{self.name}"
        self.address = machine.connect(self.name)
        self.container = Container(plane, machine, pod)
        self.log = machine.work / f"{self.name}.log"
        self.ready = False
        self.exits: list[int] = []
        self.process = self.launch()

    def launch(self) -> "subprocess.Popen[bytes]":
        with open(self.log, "ab") as log:
            return subprocess.Popen(self.container.wrapped(self.container.main_command()),
                                    stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def is_deleted(self) -> bool:
        return "deletionTimestamp" in self.pod["metadata"]

    def live(self) -> None:
        self.plane.request("POST", f"{self.path}/binding", {
            "metadata": {"name": self.name}, "target": {"kind": "Node", "name": NODE}})
        while True:
            self.report(False)
            self.watch()
            self.end()
            if self.is_deleted():
                break
            time.sleep(1)
            self.process = self.launch()
        self.plane.request("DELETE", self.path, {
            "gracePeriodSeconds": 0, "preconditions": {"uid": self.pod["metadata"]["uid"]}})

    def watch(self) -> None:
        """Returns when the process has ended, or should."""
        startup, liveness, readiness = (Probe(self.container, self.address, f"{kind}Probe")
                                        for kind in ("startup", "liveness", "readiness"))
        while self.process.poll() is None and not self.is_deleted():
            if not startup.passing:
                startup.poll()
            if startup.passing:
                liveness.poll()
                readiness.poll()
                if readiness.passing != self.ready:
                    self.report(readiness.passing)
            if startup.has_given_up() or liveness.has_given_up():
                return
            time.sleep(TICK)

    def end(self) -> None:
        self.ready = False
        if self.process.poll() is None:
            grace = self.pod["metadata"].get("deletionGracePeriodSeconds",
                                             self.pod["spec"]["terminationGracePeriodSeconds"])
            deadline = time.monotonic() + grace
            hook = self.container.spec.get("lifecycle", {}).get("preStop", {})
            if "sleep" in hook:
                time.sleep(min(hook["sleep"]["seconds"], grace))
            if "exec" in hook:
                subprocess.run(self.container.wrapped(hook["exec"]["command"]), check=True)
            self.process.terminate()
            try:
                self.process.wait(max(deadline - time.monotonic(), LEAST_GRACE))
            except subprocess.TimeoutExpired:
                self.process.kill()
        self.exits.append(self.process.wait())

    def report(self, ready: bool) -> None:
        self.ready = ready
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        self.plane.request("PATCH", f"{self.path}/status", {"status": {
            "phase": "Running", "podIP": self.address,
            "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": now}]}})


class Kubelet:
    def __init__(self, plane: ControlPlane, machine: Machine, namespace: str) -> None:
        self.plane, self.machine = plane, machine
        self.api = f"/api/v1/namespaces/{namespace}"
        self.workers: dict[str, Worker] = {}  # by the pod's uid, past pods included
        self.faults: list[str] = []  # of the stand-in itself
        plane.request("POST", "/api/v1/nodes", {"metadata": {"name": NODE}, "status": {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": PORT}}}})
        self.in_background(self.follow_pods)
        self.in_background(self.serve_exec)

    def in_background(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except Exception:
                self.faults.append(traceback.format_exc())

        threading.Thread(target=guarded, daemon=True).start()

    def worker(self, name: str) -> Worker:
        return [each for each in list(self.workers.values()) if each.name == name][-1]

    def follow_pods(self) -> None:
        services = self.plane.get(f"{self.api}/services")["items"]
        while True:
            pods = self.plane.get(f"{self.api}/pods")["items"]
            for pod in pods:
                uid = pod["metadata"]["uid"]
                if uid not in self.workers and "deletionTimestamp" not in pod["metadata"]:
                    self.workers[uid] = Worker(self.plane, self.machine, pod)
                    self.in_background(self.workers[uid].live)
                elif uid in self.workers:
                    self.workers[uid].pod = pod
            self.publish_names(services, [self.workers[uid] for pod in pods
                                          if (uid := pod["metadata"]["uid"]) in self.workers])
            time.sleep(TICK)

    def publish_names(self, services: list[Json], workers: list[Worker]) -> None:
        """A Service's name stands for its pods' addresses, as there is no kube-proxy."""
        text = "127.0.0.1 localhost\n"
        for service in services:
            name, spec = service["metadata"]["name"], service["spec"]
            for worker in workers:
                if selects(spec["selector"], worker.pod) and (
                        worker.ready or spec.get("publishNotReadyAddresses")):
                    text += f"{worker.address} {name}\n"
                    if worker.pod["spec"].get("subdomain") == name:
                        text += f"{worker.address} {worker.name}.{name}\n"
        # In place and never shorter, since the pods have the file mounted and may be reading it.
        with open(self.machine.hosts, "r+") as hosts:
            hosts.write(text.ljust(2048, "\n"))

    def serve_exec(self) -> None:
        kubelet = self

        class Handler(ExecHandler):
            def container(self, pod: str) -> Container:
                return kubelet.worker(pod).container

        server = http.server.ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.plane.certificate, self.plane.key)
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.serve_forever()


class ExecHandler(http.server.BaseHTTPRequestHandler):
    """Answers /exec/NAMESPACE/POD/CONTAINER. A message's first byte names its stream."""

    protocol_version = "HTTP/1.1"

    def container(self, pod: str) -> Container:
        raise NotImplementedError

    def log_request(self, code: object = None, size: object = None) -> None:
        pass

    def do_GET(self) -> None:
        url = urllib.parse.urlparse(self.path)
        command = self.container(url.path.split("/")[3]).wrapped(
            urllib.parse.parse_qs(url.query)["command"])
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode())
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(digest.digest()).decode())
        self.send_header("Sec-WebSocket-Protocol", "v5.channel.k8s.io")
        self.end_headers()
        status: Json = {"status": "Success"} if done.returncode == 0 else {
            "status": "Failure", "reason": "NonZeroExitCode",
            "details": {"causes": [{"reason": "ExitCode", "message": str(done.returncode % 256)}]}}
        for stream, data in (1, done.stdout), (2, done.stderr), (3, json.dumps(status).encode()):
            if data:
                self.wfile.write(struct.pack("!BBQB", 0x82, 127, len(data) + 1, stream) + data)
        self.wfile.write(struct.pack("!BBH", 0x88, 2, 1000))
        self.rfile.read(1)  # closing before the client has would cut its answer short
        self.close_connection = True
