"""A container that recqual starts, and that is gone when recqual is."""

import json
import os
import re
import secrets
import shlex
import subprocess
import sys
from pathlib import Path

from recqual.core.config.tables import ContainerDeclaration, split_mount
from recqual.core.config.workspace import Workspace
from recqual.core.errors import InputError
from recqual.hosts import signals

LABEL = "recqual.temporary"
_PERIOD_US = 100_000


class Temporary:
    def __init__(self, name: str, declared: ContainerDeclaration, workspace: Workspace) -> None:
        self._name, self._declared = name, declared
        # Never the plain name: another run would take it for one to reuse, and then lose it.
        plain = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
        self._engine_name = f"recqual-{plain}-{secrets.token_hex(4)}"
        self._mounts = list(map(split_mount, declared.mounts))
        self._mounts = self._mounts or [(str(workspace.root), "/workspace", False)]
        self._quota_us = round(declared.quota_cores * _PERIOD_US) if declared.quota_cores else None
        self._keeper: subprocess.Popen[bytes] | None = None

    def start(self) -> str:
        """Its id."""
        for source, _, _ in self._mounts:
            if not os.path.exists(source):
                raise InputError(
                    f"containers.{self._name}.mounts: {source} does not exist. Check the path."
                )
        with signals.held():
            self._keeper = keeper = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("keeper.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        assert keeper.stdin
        assert keeper.stdout
        keeper.stdin.write(json.dumps(self._order()).encode() + b"\n")
        keeper.stdin.flush()
        answer = json.loads(keeper.stdout.readline() or '{"error": "the engine gave no answer"}')
        if "error" in answer:
            raise InputError(
                f"container {self._name} could not start: {answer['error'].rstrip('.')}. "
                f"Check [containers.{self._name}], and that its image has `sh`."
            )
        return str(answer["id"])

    def remove(self) -> None:
        if self._keeper:
            self._keeper.communicate()

    @property
    def command(self) -> str:
        """A line that starts its like by hand, so that the `docker exec` lines can run again."""
        declared = self._declared
        flags = {
            "name": self._engine_name,
            "network": "host",
            "cap-add": "SYS_NICE",
            "cpuset-cpus": declared.cpus,
            "cpuset-mems": declared.memory_nodes,
            "cpu-period": self._quota_us and _PERIOD_US,
            "cpu-quota": self._quota_us,
            "entrypoint": "sh",
        }
        words = [f"--{flag}={value}" for flag, value in flags.items() if value]
        words += [f"--volume={s}:{t}{':ro' * read_only}" for s, t, read_only in self._mounts]
        return shlex.join(["docker", "run", "-di", "--rm", *words, str(declared.image)])

    def _order(self) -> dict[str, object]:
        limits = {
            "network_mode": "host",
            "cap_add": ["SYS_NICE"],  # without it, the engine's filter refuses `numactl -m`
            "cpuset_cpus": self._declared.cpus,
            "cpuset_mems": self._declared.memory_nodes,
            "cpu_period": self._quota_us and _PERIOD_US,
            "cpu_quota": self._quota_us,
            "mounts": [
                {"Type": "bind", "Source": source, "Target": target, "ReadOnly": read_only}
                for source, target, read_only in self._mounts
            ],
        }
        own = {"name": self._engine_name, "labels": {LABEL: self._name}}
        return own | {"image": self._declared.image, "limits": limits}
