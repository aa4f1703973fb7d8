"""A running container: its limits, its view of our files, and its programs."""

import contextlib
import os
import secrets
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recqual.core.config.tables import ContainerDeclaration
from recqual.core.config.values import cpu_list, cpu_set
from recqual.core.config.workspace import use_scratch
from recqual.core.errors import InputError, ProcessError
from recqual.core.results.entries import ContainerUsed
from recqual.core.results.entries.subjects import Mount
from recqual.hosts import cgroups

if TYPE_CHECKING:
    from docker import APIClient

_IS_PROGRAM = 'case $1 in */*) [ -f "$1" ] && [ -x "$1" ] ;; *) command -v "$1" ;; esac'


class Container:
    def __init__(
        self,
        name: str,
        declared: ContainerDeclaration,
        engine: "APIClient",
        details: Mapping[str, Any],
        tmp: Path,
    ) -> None:
        self.name = name  # in the settings
        self.declared = declared
        self.id: str = details["Id"]
        self.engine_name: str = details["Name"].lstrip("/")
        self.is_temporary = self.engine_name != name
        self.image: str = declared.image or details["Config"]["Image"]
        self.image_id: str = details["Image"]
        self.mounts = mounts_of(details)
        self.has_host_network = details["HostConfig"]["NetworkMode"] == "host"
        pid = details["State"]["Pid"]
        self._require_local(pid)
        self.pid: int = pid  # of its first process
        status = Path(f"/proc/{pid}/status").read_text().splitlines()
        allowed = {key: value.strip() for key, _, value in (s.partition(":") for s in status)}
        limits = details["HostConfig"]
        self.cpus = cpu_set(limits["CpusetCpus"] or allowed["Cpus_allowed_list"])
        self.memory_nodes = cpu_set(limits["CpusetMems"] or allowed.get("Mems_allowed_list", "0"))
        self.quota_cores = min(cgroups.cfs_quotas(pid).values(), default=None)  # the CFS quota
        # Our own user, so that what it writes is ours. A rootless engine maps root to us.
        is_rootless = "name=rootless" in (engine.info().get("SecurityOptions") or [])
        self.user = declared.user or ("0:0" if is_rootless else f"{os.getuid()}:{os.getgid()}")
        self._engine, self._tmp = engine, tmp
        self._programs: dict[str, str] = {}

    def entry(self, host: str) -> ContainerUsed:
        return ContainerUsed(
            host=host,
            name=self.name,
            origin="temporary" if self.is_temporary else "reused",
            image=self.image,
            image_id=self.image_id,
            image_checked=self.declared.image is not None,
            cpus=cpu_list(self.cpus),
            memory_nodes=cpu_list(self.memory_nodes),
            quota_cores=self.quota_cores,
            mounts=self.mounts,
        )

    def inside(self, path: Path) -> str:
        # A link's text means something else in there, so links are followed out here.
        real = Path(os.path.realpath(path))
        if found := translate(self.mounts, real):
            return found
        link = f", which is {real}" if real != path.absolute() else ""
        seen = ", ".join(mount.source for mount in self.mounts if mount.source) or "nothing"
        remedy = f"add its folder to containers.{self.name}.mounts"
        raise InputError(
            f"container {self.name} cannot see {path}{link}. It mounts {seen}. Move it there, or "
            f"{remedy if self.is_temporary else 'start the container with its folder mounted'}."
        )

    def find_program(self, program: str) -> str | None:
        """`program` is a name or path inside, or else a path of this machine that is mounted."""
        if program not in self._programs:
            path = Path(program)
            # Its own link is not followed: a virtual environment's python is a link.
            ours = [Path(os.path.realpath(path.parent), path.name), path] if "/" in program else []
            names = [program, *(translate(self.mounts, each) for each in ours)]
            for name in filter(None, dict.fromkeys(names)):
                if self.succeeds(["sh", "-c", _IS_PROGRAM, "sh", name]):
                    self._programs[program] = name
                    break
        return self._programs.get(program)

    def python(self, named: str | None) -> str:
        named = named or self.declared.python
        tried = [named] if named else ["python3", "python"]
        if found := next(filter(None, map(self.find_program, tried)), None):
            return found
        raise InputError(
            f"container {self.name} cannot run {' or '.join(tried)}. Name a Python in it that has "
            f"TensorFlow, such as with containers.{self.name}.python."
        )

    @cached_property
    def tmp(self) -> str:
        """The workspace's scratch folder, once it is proven to be the same one inside."""
        use_scratch(self._tmp)
        inside = self.inside(self._tmp)
        mark = f".seen-{secrets.token_hex(4)}"
        self.succeeds(["sh", "-c", ': >"$1"', "sh", f"{inside}/{mark}"])
        with contextlib.suppress(FileNotFoundError):
            (self._tmp / mark).unlink()
            return inside
        raise InputError(
            f"container {self.name} cannot write to {self._tmp} as {inside} (user {self.user}). "
            "It needs `sh`, and a mount of the workspace that is not read-only. "
            "If the folder was recreated, start the container again."
        )

    def succeeds(self, argv: Sequence[str]) -> bool:
        """Whether a short command exits with 0."""
        from docker.errors import DockerException

        try:
            job = self._engine.exec_create(self.id, list(argv), user=self.user)["Id"]
            self._engine.exec_start(job)
            while (state := self._engine.exec_inspect(job))["Running"]:
                time.sleep(0.01)
        except (DockerException, OSError) as error:
            raise ProcessError(f"container {self.name} is lost: {reason_of(error)}") from None
        return bool(state["ExitCode"] == 0)

    def _require_local(self, pid: int) -> None:
        try:
            is_local = self.id in Path(f"/proc/{pid}/cgroup").read_text()
        except OSError:
            is_local = False
        if not is_local:
            raise InputError(
                f"the processes of container {self.name} cannot be seen from here, so they cannot "
                "be measured. Run recqual on the engine's own machine, outside any container."
            )


def reason_of(error: BaseException) -> str:
    """The engine's words, or the system's, without the layers of HTTP around them."""
    if explanation := getattr(error, "explanation", None):
        return str(explanation).rstrip(".")
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(getattr(error, "strerror", None) or error).rstrip(".")


def mounts_of(details: Mapping[str, Any]) -> list[Mount]:
    """From the engine's account of a running container."""
    mounts = [
        Mount(source=each.get("Source") or None, target=each["Destination"], writable=each["RW"])
        for each in details["Mounts"]
    ]
    scratch = details["HostConfig"].get("Tmpfs") or {}
    mounts += [Mount(source=None, target=target) for target in scratch]
    return sorted(mounts, key=lambda mount: mount.target)


def translate(mounts: Sequence[Mount], path: Path) -> str | None:
    """The name of `path` inside, or None. `path` is taken as it is, links and all."""
    found = []
    for mount in mounts:
        if mount.source and path.is_relative_to(source := os.path.realpath(mount.source)):
            inside = Path(mount.target) / path.relative_to(source)
            if _mount_at(mounts, inside) is mount:  # else another mount lies over that place
                found.append((mount.writable, len(source), str(inside)))
    return max(found)[2] if found else None


def outside(mounts: Sequence[Mount], inside: Path) -> Path | None:
    """The path of this machine that `inside` stands for. None if it is part of the image."""
    if not any(inside.is_relative_to(mount.target) for mount in mounts):
        return None
    mount = _mount_at(mounts, inside)
    return Path(mount.source, inside.relative_to(mount.target)) if mount.source else None


def _mount_at(mounts: Sequence[Mount], inside: Path) -> Mount:
    above = (mount for mount in mounts if inside.is_relative_to(mount.target))
    return max(above, key=lambda mount: len(Path(mount.target).parts))
