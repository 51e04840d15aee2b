"""The body of scripts/check-k8s, which runs it in namespaces of its own."""

import argparse
import os
import sys
from pathlib import Path

from container import Machine
from control_plane import ControlPlane, Failure, kubectl
from deployment import Deployment
from manifests import Manifests

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def check_deployment(deployment: Deployment, quick: bool) -> None:
    try:
        deployment.check_start()
        deployment.check_drill(rounds=1 if quick else 3)
        if not quick:
            deployment.check_crash()
            deployment.check_nats_restart()
            deployment.check_rollout()
        deployment.check_totals()
        if not quick:
            deployment.check_drill_can_fail()
    finally:
        for fault in deployment.kubelet.faults:
            print(fault, file=sys.stderr)


def check(work: Path, crds: Path, quick: bool) -> None:
    machine = Machine(work)
    plane = ControlPlane(work)
    kubectl("create", "-f", crds)
    kubectl("wait", "--for=condition=Established", "crd", "--all", "--timeout=120s")
    plane.start_controllers()
    manifests = Manifests(plane, ROOT / "k8s")
    # It starts up while the other manifests are checked.
    deployment = Deployment(plane, machine, manifests.tree, login=not quick)
    manifests.check()
    check_deployment(deployment, quick)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-k8s")
    parser.add_argument("--work", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--crds", type=Path, default=HERE / "crds")
    options = parser.parse_args()
    if os.getpid() != 1:
        parser.error("this changes the network and the mounts; start it with scripts/check-k8s")
    os.umask(0o022)
    os.environ.update(no_proxy="*", NO_PROXY="*")
    try:
        check(options.work, options.crds, options.quick)
    except Failure as failure:
        for log in sorted(options.work.glob("*.log")):
            lines = log.read_text(errors="replace").splitlines()[-8:]
            print(f"\n--- {log.name}", *(line[:300] for line in lines), sep="\n", file=sys.stderr)
        print(f"\nFailed: {failure}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
