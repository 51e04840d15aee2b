"""A real etcd, kube-apiserver and kube-controller-manager on loopback, and ways to talk to them."""

import json
import os
import secrets
import ssl
import subprocess
import time
import urllib.request
from pathlib import Path
from typing import Any, Callable, Optional, TypeVar

Json = Any
T = TypeVar("T")

SERVER = "https://127.0.0.1:6443"
CONTROLLERS = ("statefulset,deployment,replicaset,serviceaccount,disruption,garbagecollector,"
               "horizontalpodautoscaling")


class Failure(Exception):
    pass


def expect(condition: object, claim: str) -> None:
    if not condition:
        raise Failure(f"expected {claim}")


def eventually(claim: str, attempt: Callable[[], Optional[T]], seconds: int = 120) -> T:
    deadline = time.monotonic() + seconds
    reason = ""
    while time.monotonic() < deadline:
        try:
            if result := attempt():
                return result
        except (Failure, OSError) as error:
            reason = f": {error}"
        time.sleep(0.3)
    raise Failure(f"expected within {seconds} s that {claim}{reason}")


def run(*command: object, text: str = "") -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, input=text, capture_output=True, text=True, timeout=300)
    if done.returncode != 0:
        raise Failure(f"{' '.join(words)}: {done.stdout}{done.stderr}")
    return done.stdout


def kubectl(*args: object, text: str = "") -> str:
    return run("kubectl", *args, text=text)


class ControlPlane:
    """Points kubectl at itself. Its processes end with the process namespace of the check."""

    def __init__(self, work: Path) -> None:
        self.work = work
        self.token = secrets.token_hex(16)
        self.key, self.certificate = work / "key.pem", work / "certificate.pem"
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-subj", "/CN=check", "-addext", "subjectAltName=IP:127.0.0.1",
            "-keyout", self.key, "-out", self.certificate)
        self.tls = ssl.create_default_context(cafile=self.certificate)
        self.write_access()
        self.start("etcd", f"--data-dir={work}/etcd", "--listen-client-urls=http://127.0.0.1:2379",
                   "--advertise-client-urls=http://127.0.0.1:2379",
                   "--listen-peer-urls=http://127.0.0.1:2380")
        self.start(
            "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1",
            "--advertise-address=10.88.0.1", "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={self.key}",
            f"--token-auth-file={work}/tokens.csv", "--authorization-mode=AlwaysAllow",
            f"--service-account-key-file={self.certificate}", f"--service-account-issuer={SERVER}",
            f"--service-account-signing-key-file={self.key}",
            "--service-cluster-ip-range=10.96.0.0/24",
            # So that only the namespace's profile can be what refuses a privileged pod.
            "--allow-privileged",
            # `kubectl exec` then reaches the kubelet as a WebSocket, which the stand-in speaks.
            "--feature-gates=TranslateStreamCloseWebsocketRequests=false")
        eventually("the API server is ready", lambda: self.request("GET", "/readyz"))

    def write_access(self) -> None:
        (self.work / "tokens.csv").write_text(f"{self.token},check,check,system:masters\n")
        (self.work / "kubeconfig").write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "check",
            "clusters": [{"name": "check", "cluster": {
                "server": SERVER, "certificate-authority": str(self.certificate)}}],
            "users": [{"name": "check", "user": {"token": self.token}}],
            "contexts": [{"name": "check", "context": {"cluster": "check", "user": "check"}}]}))
        os.environ.update(KUBECONFIG=f"{self.work}/kubeconfig", KUBECACHEDIR=f"{self.work}/cache")

    def start_controllers(self) -> None:
        self.start("kube-controller-manager", f"--kubeconfig={self.work}/kubeconfig",
                   f"--controllers={CONTROLLERS}", "--leader-elect=false", "--secure-port=0",
                   "--horizontal-pod-autoscaler-sync-period=2s")

    def start(self, *command: str) -> None:
        with open(self.work / f"{command[0]}.log", "wb") as log:
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def request(self, method: str, path: str, body: Json = None) -> bytes:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        request = urllib.request.Request(
            SERVER + path, None if body is None else json.dumps(body).encode(),
            {"Authorization": f"Bearer {self.token}", "Content-Type": kind}, method=method)
        with urllib.request.urlopen(request, timeout=30, context=self.tls) as answer:
            return bytes(answer.read())

    def get(self, path: str) -> Json:
        return json.loads(self.request("GET", path))
