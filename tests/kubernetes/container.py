"""Runs a pod's one container as a process, with this build's programs in place of the images.

It gets the pod's user, host name and address, a read-only root, the pod's volumes and environment,
and files that state its limits as cgroup v2 would. Nothing enforces those limits.
"""

import base64
import os
import re
import shlex
import shutil
import urllib.error
from pathlib import Path

from control_plane import ControlPlane, Failure, Json, run

ENTRYPOINTS = {"recon": ["recon"]}
SYSTEM_FOLDERS = ("usr", "lib", "lib64", "bin")
UNITS = {"m": 0.001, "Mi": 2**20, "Gi": 2**30}


def quantity(text: str) -> float:
    number = text.rstrip("mMGi")
    return float(number) * UNITS.get(text[len(number):], 1)


def expanded(text: str, environment: dict[str, str]) -> str:
    return re.sub(r"\$\((\w+)\)", lambda found: environment.get(found[1], found[0]), text)


def is_real_root() -> bool:
    return Path("/proc/self/uid_map").read_text().split()[2] != "1"


class Machine:
    """What the pods share: the programs, a bridge, and a hosts file in place of DNS."""

    def __init__(self, work: Path) -> None:
        self.work = work
        self.programs, self.hosts = work / "programs", work / "hosts"
        self.addresses: dict[str, str] = {}
        self.programs.mkdir()
        self.hosts.touch()
        shutil.copy(os.environ["RECON_BINARY"], self.programs / "recon")
        shutil.copy(os.environ["RECON_NATS_SERVER"], self.programs / "nats-server")
        shutil.copy(Path(__file__).parents[1] / "tsan.supp", self.programs)
        run("mount", "-t", "tmpfs", "tmpfs", "/run")  # where ip keeps its namespaces
        run("ip", "-batch", "-", text="link set lo up\nlink add name pods type bridge\n"
            "address add 10.88.0.1/24 dev pods\nlink set pods address 02:00:00:00:00:01 up\n")

    def connect(self, pod: str) -> str:
        """Returns the address of the pod's network namespace, which its successors keep."""
        if pod not in self.addresses:
            number = len(self.addresses) + 2
            run("ip", "-batch", "-", text=f"netns add {pod}\n"
                f"link add name pod{number} type veth peer name eth0 netns {pod}\n"
                f"link set pod{number} master pods up\n")
            run("nsenter", f"--net=/run/netns/{pod}", "ip", "-batch", "-", text="link set lo up\n"
                f"address add 10.88.0.{number}/24 dev eth0\nlink set eth0 up\n")
            self.addresses[pod] = f"10.88.0.{number}"
        return self.addresses[pod]


class Container:
    def __init__(self, plane: ControlPlane, machine: Machine, pod: Json) -> None:
        self.plane, self.machine, self.pod = plane, machine, pod
        (self.spec,) = pod["spec"]["containers"]
        self.name: str = pod["metadata"]["name"]
        self.folder: Path = machine.work / "pods" / pod["metadata"]["uid"]
        self.root = self.folder / "root"
        self.environment = self.make_environment()
        self.mounts = [(self.make_volume(mount["name"]), mount["mountPath"],
                        mount.get("readOnly", False))
                       for mount in self.spec.get("volumeMounts", [])]
        self.make_root()

    def data_of(self, kind: str, name: str, optional: bool) -> dict[str, str]:
        path = f"/api/v1/namespaces/{self.pod['metadata']['namespace']}/{kind}/{name}"
        try:
            data: dict[str, str] = self.plane.get(path).get("data", {})
        except urllib.error.HTTPError as error:
            if optional and error.code == 404:
                return {}
            raise Failure(f"{self.name} needs {kind}/{name}: {error}") from error
        return {key: base64.b64decode(value).decode() if kind == "secrets" else value
                for key, value in data.items()}

    def make_environment(self) -> dict[str, str]:
        environment = {"PATH": "/programs",
                       "TSAN_OPTIONS": "suppressions=/programs/tsan.supp history_size=7"}
        for source in self.spec.get("envFrom", []):
            kind = "secrets" if "secretRef" in source else "configmaps"
            (reference,) = source.values()
            environment |= self.data_of(kind, reference["name"], reference.get("optional", False))
        for variable in self.spec.get("env", []):
            environment[variable["name"]] = (
                expanded(variable["value"], environment) if "value" in variable
                else self.value_from(variable["valueFrom"]))
        return environment

    def value_from(self, source: Json) -> str:
        if secret := source.get("secretKeyRef"):
            return self.data_of("secrets", secret["name"], False)[secret["key"]]
        if resource := source.get("resourceFieldRef"):
            kind, name = resource["resource"].split(".")
            return f"{quantity(self.spec['resources'][kind][name]):.0f}"
        part, field = source["fieldRef"]["fieldPath"].split(".")
        return str(self.pod[part][field])

    def make_volume(self, name: str) -> Path:
        (volume,) = (each for each in self.pod["spec"]["volumes"] if each["name"] == name)
        folder = self.folder / "volumes" / name
        files, mode = {}, 0o644
        if claim := volume.get("persistentVolumeClaim"):
            folder = self.machine.work / "claims" / claim["claimName"]
            (folder / "lost+found").mkdir(0o700, parents=True, exist_ok=True)
        elif secret := volume.get("secret"):
            files = self.data_of("secrets", secret["secretName"], secret.get("optional", False))
            mode = secret["defaultMode"]
        elif config := volume.get("configMap"):
            files = self.data_of("configmaps", config["name"], False)
        folder.mkdir(parents=True, exist_ok=True)
        for file, text in files.items():
            (folder / file).write_text(text)
            (folder / file).chmod(mode)
        if is_real_root() and (group := self.pod["spec"]["securityContext"].get("fsGroup")):
            for path in [folder, *(folder / file for file in files)]:
                os.chown(path, 0, group)
            folder.chmod(0o2775)
        return folder

    def make_root(self) -> None:
        limits = self.spec["resources"]["limits"]
        files = {"etc/hosts": "", "etc/nsswitch.conf": "hosts: files\n",
                 "etc/host.conf": "multi on\n",
                 "sys/cgroup": "0::/\n",
                 "sys/mountinfo": "2 1 0:2 / /sys/fs/cgroup ro - cgroup2 cgroup2 rw\n",
                 "sys/fs/cgroup/cpu.max": f"{quantity(limits['cpu']) * 100000:.0f} 100000\n",
                 "sys/fs/cgroup/memory.max": f"{quantity(limits['memory']):.0f}\n"}
        for file, text in files.items():
            (self.root / file).parent.mkdir(parents=True, exist_ok=True)
            (self.root / file).write_text(text)
        self.mounts += [(self.machine.programs, "/programs", True)]
        self.mounts += [(Path("/", name), f"/{name}", True) for name in SYSTEM_FOLDERS
                        if Path("/", name).exists()]
        for place in ["/proc", "/dev", *(place for _, place, _ in self.mounts)]:
            (self.root / place[1:]).mkdir(parents=True, exist_ok=True)

    def main_command(self) -> list[str]:
        entrypoint = self.spec.get("command") or ENTRYPOINTS[self.spec["image"].split(":")[0]]
        return [expanded(word, self.environment) for word in entrypoint + self.spec.get("args", [])]

    def wrapped(self, command: list[str]) -> list[str]:
        """The command line that runs `command` inside. Each step execs the next, in one process."""
        root = shlex.quote(str(self.root))
        steps = [f"hostname {self.name}", f"mount --bind -o ro {root} {root}",
                 f"mount --rbind /proc {root}/proc", f"mount --rbind /dev {root}/dev",
                 f"mount --bind {shlex.quote(str(self.machine.hosts))} {root}/etc/hosts"]
        steps += [f"mount --bind {root}/sys/{file} {root}/proc/$$/{file}"
                  for file in ("cgroup", "mountinfo")]
        steps += [f"mount --rbind {'-o ro' if read_only else ''} {shlex.quote(str(source))} "
                  f"{root}{place}" for source, place, read_only in self.mounts]
        context = self.pod["spec"]["securityContext"]
        user, group = context["runAsUser"], context["runAsGroup"]
        identity = ([f"--setuid={user}", f"--setgid={group}"] if is_real_root()
                    else [f"--map-user={user}", f"--map-group={group}"])
        return ["nsenter", f"--net=/run/netns/{self.name}", "unshare", "--mount", "--uts",
                "sh", "-ec", "\n".join([*steps, 'exec "$@"']), "sh",
                "setpriv", "--no-new-privs", "unshare", f"--root={self.root}", *identity,
                "/usr/bin/env", "-i", *(f"{k}={v}" for k, v in self.environment.items()), *command]
