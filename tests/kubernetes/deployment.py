"""Runs the demo overlay on the stand-in kubelet, and puts it through what an operator would."""

import json
import re
import secrets
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from container import Machine, is_real_root
from control_plane import ControlPlane, Json, eventually, expect, kubectl
from kubelet import Kubelet
from manifests import apply, expect_refusal, kustomization

DRILL = Path(__file__).resolve().parents[2] / "scripts/failover-drill"
NAMESPACE = "recon-demo"
NODES = ("recon-0", "recon-1", "recon-2")
SERVERS = ("nats-0", "nats-1", "nats-2")


def in_namespace(*args: object) -> str:
    return kubectl("--namespace", NAMESPACE, *args)


def drill(*args: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([str(DRILL), "checkout", "--namespace", NAMESPACE, "--yes", *args],
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def scheduler_threads(process: int) -> int:
    """CAF starts them before its clock. Later threads of that name have only inherited it."""
    threads = sorted(Path(f"/proc/{process}/task").iterdir(), key=lambda each: int(each.name))
    names = [(thread / "comm").read_text().strip() for thread in threads]
    return names[:names.index("caf.clock")].count("caf.multiplexer")


def events(status: Json) -> int:
    return int(sum(status["events"].values()))


class Deployment:
    def __init__(self, plane: ControlPlane, machine: Machine, tree: Path, login: bool) -> None:
        self.tree, self.login = tree, login
        self.token = secrets.token_hex(16)
        # Unquoted, NATS would take the start of these for a number.
        self.passwords = {user: f"12e{secrets.token_hex(16)}"
                          for user in ("recon", "client", "route")}
        self.overlay = tree / "overlays/demo"
        if login:
            self.overlay = kustomization(tree / "with-login", resources=["../overlays/demo"],
                                         namespace=NAMESPACE,
                                         components=["../components/nats-login"])
        apply(self.overlay)
        if login:
            in_namespace("create", "secret", "generic", "nats-login", *(
                f"--from-literal={user}={word}" for user, word in self.passwords.items()))
        self.kubelet = Kubelet(plane, machine, NAMESPACE)

    def await_rollout(self, name: str) -> None:
        in_namespace("rollout", "status", f"statefulset/{name}", "--timeout=180s")

    def fetch(self, pod: str, path: str, headers: Json = None) -> tuple[int, str]:
        port = 8640 if pod in NODES else 8222
        request = urllib.request.Request(f"http://{self.kubelet.worker(pod).address}:{port}{path}",
                                         headers=headers or {})
        try:
            with urllib.request.urlopen(request, timeout=30) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read().decode()

    def recon(self, *args: str) -> str:
        return in_namespace("exec", NODES[0], "--", "recon", *args)

    def status(self) -> Json:
        status = json.loads(self.recon("status", "--json"))["reconciliations"]["checkout"]
        expect(status["complete"], "every shard to report")
        return status

    def await_progress(self) -> None:
        before = events(eventually("the nodes report", self.status))
        eventually("more events are counted", lambda: events(self.status()) > before)

    def check_start(self) -> None:
        self.await_rollout("nats")
        self.await_rollout("recon")
        self.await_progress()
        for pod in NODES + SERVERS:
            worker = self.kubelet.worker(pod)
            expect(not worker.exits, f"{pod} to start at its first attempt")
            process = Path(f"/proc/{worker.process.pid}")
            facts = (process / "status").read_text()
            expect(re.search(r"CapEff:\s0+\n", facts), f"{pod} to have no capabilities")
            expect("Uid:\t65532" in facts or not is_real_root(), f"{pod} not to be root")
        expect_refusal(lambda: in_namespace("exec", NODES[0], "--", "/usr/bin/touch", "/file"),
                       "Read-only file system")
        for pod in NODES:
            expect(re.search(r"^recon_shards_owned{.*} 4$", self.fetch(pod, "/metrics")[1], re.M),
                   f"a scrape of {pod} to show a third of the shards")
        expect(self.fetch(NODES[0], "/api/v1/status")[0] == 401, "a closed API without a token")
        self.check_nats()
        print("Three NATS servers and three nodes are ready, unprivileged, and count the traffic")

    def check_nats(self) -> None:
        for pod in SERVERS:
            report = json.loads(self.fetch(pod, "/jsz?streams=true&config=true")[1])
            expect(report["config"].get("sync_always"), f"{pod} to flush each write")
            streams = report["account_details"][0]["stream_detail"]
            expect({stream["config"]["num_replicas"] for stream in streams} == {3},
                   "three replicas of each stream")
        if self.login:
            expect("Authorization Violation" in self.forge("recon", "wrong"),
                   "a wrong password to be refused")
            expect("Permissions Violation" in self.forge("client", self.passwords["client"]),
                   "a client not to publish outcomes")

    def forge(self, user: str, password: str) -> str:
        """Publishes an outcome that no log gives, and returns the server's answer."""
        login = json.dumps({"user": user, "pass": password, "verbose": False})
        with socket.create_connection((self.kubelet.worker(SERVERS[0]).address, 4222), 30) as nats:
            answers = nats.makefile()
            answers.readline()
            nats.sendall(f"CONNECT {login}\r\nPUB recon.checkout.break.missing.0 2\r\n{{}}\r\n"
                         "PING\r\n".encode())
            return answers.readline()

    def check_drill(self, rounds: int) -> None:
        done = drill("--rounds", str(rounds), "--timeout", "120")
        print(done.stdout, end="")
        expect(done.returncode == 0, "the drill to pass")
        first = next(each for each in self.kubelet.workers.values() if each.is_deleted())
        expect(first.exits == [0] and "handing work over" in first.log.read_text(),
               "the first deleted node to hand over and end by itself")

    def check_crash(self) -> None:
        worker = self.kubelet.worker(self.status()["router"])
        worker.process.kill()
        eventually("the killed node is back", lambda: bool(worker.exits) and worker.ready)
        self.await_progress()
        print("The router's node was killed, and came back on its volume")

    def check_nats_restart(self) -> None:
        servers = [self.kubelet.worker(pod) for pod in SERVERS]
        nodes = [(self.kubelet.worker(pod), len(self.kubelet.worker(pod).exits)) for pod in NODES]
        in_namespace("rollout", "restart", "statefulset/nats")
        self.await_rollout("nats")
        self.await_progress()
        for server in servers:
            expect(server.exits == [0] and "lame duck" in server.log.read_text(),
                   f"{server.name} to leave in good order, not with {server.exits}")
        expect(all(len(node.exits) == exits for node, exits in nodes), "no node to restart")
        print("NATS was restarted server by server, and no node with it")

    def check_rollout(self) -> None:
        """Changes the rule alone, and then the limits. New pods also find the token."""
        in_namespace("create", "secret", "generic", "recon",
                     f"--from-literal=RECON_READ_TOKEN={self.token}")
        rules = self.tree / "components/demo/recon.yaml"
        rules.write_text(rules.read_text().replace("within: 5s", "within: 6s\n    version: 2"))
        apply(self.overlay)
        self.await_rollout("recon")
        expect(self.status()["version"] == 2, "the changed rule to be in force")
        headers = {"Authorization": f"Bearer {self.token}",
                   "Host": f"recon.{NAMESPACE}.svc.cluster.local:8640"}
        for pod in NODES:
            expect(self.fetch(pod, "/api/v1/status", headers)[0] == 200, "the token to be taken")
        print("A changed rule rolled out, and the Secret's token opens the API")

        in_namespace("set", "resources", "statefulset/recon", "--requests=memory=256Mi",
                     "--limits=cpu=500m,memory=512Mi")
        self.await_rollout("recon")
        self.await_progress()
        for pod in NODES:
            worker = self.kubelet.worker(pod)
            started = json.loads(re.findall(r'.*"started".*', worker.log.read_text())[-1])
            expect((started["threads"], started["memory_bytes"]) == ("1", str(256 * 2**20)),
                   f"{pod} to follow its limits, not: {started}")
            expect(scheduler_threads(worker.process.pid) == 1, f"one scheduler thread in {pod}")
        print("With 500m and 512Mi, each node works with one scheduler thread and 256 MiB")

    def check_totals(self) -> None:
        in_namespace("scale", "deployment/recon-traffic", "--replicas=0")
        (shop,) = (each for each in self.kubelet.workers.values() if "traffic" in each.name)
        eventually("the traffic ends", lambda: shop.exits)
        expect(shop.exits == [0], "the traffic to have run without a restart")
        stored = int(re.findall(r"NATS stored (\d+) events", shop.log.read_text())[0])
        eventually(f"all {stored} events are counted once", lambda: events(self.status()) == stored)
        self.recon("verify", "checkout")
        expect(not self.kubelet.faults, "no fault in the stand-in")
        print(f"Each of the {stored} events is counted once, and recon verify passes")

    def check_drill_can_fail(self) -> None:
        """It comes last, with the traffic stopped, and spoils the outcome stream."""
        done = drill("--timeout", "1")
        expect(done.returncode == 2 and "needs load" in done.stdout,
               f"no drill without traffic, not: {done.stdout}")
        in_namespace("scale", "deployment/recon-traffic", "--replicas=1")
        self.forge("recon", self.passwords["recon"])
        done = drill("--rounds", "1", "--timeout", "120")
        expect(done.returncode == 1 and "inserted" in done.stdout,
               f"the drill to find a forged outcome, not: {done.stdout}")
        print("The drill refuses a cluster without traffic, and fails on a forged outcome")
