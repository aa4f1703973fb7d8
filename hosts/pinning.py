"""Pinning with numactl, as far as it works where the process will run."""

import functools
import subprocess
from collections.abc import Callable, Sequence

from recqual.core.config.values import cpu_set
from recqual.hosts.containers.container import Container
from recqual.hosts.process import Launch


class Pinning:
    """For this machine, or for one container."""

    def __init__(self, container: Container | None, note: Callable[[str], None]) -> None:
        self._container, self._note = container, note
        self._succeeds = functools.cache(container.succeeds if container else _succeeds_here)

    def numactl(self, launch: Launch) -> list[str]:
        """The words to put before its command. With none, CPUs are left to affinity."""
        cpus = ["-C", launch.cpus] if launch.cpus else []
        if nodes := launch.memory_nodes:
            if self._works(both := ["numactl", *cpus, "-m", nodes]):
                return both
            if not (self._container and self._container.memory_nodes == cpu_set(nodes)):
                self._note_unbound(nodes)
        return ["numactl", *cpus] if cpus and self._works(["numactl", *cpus]) else []

    def _note_unbound(self, nodes: str) -> None:
        where = f"in container {self._container.name}" if self._container else "on this machine"
        remedy = "Install numactl, and check the nodes with `numactl -H`."
        if self._container:
            remedy += " A container also needs `--cap-add SYS_NICE`."
        self._note(
            f"Memory was not bound to node {nodes}: `numactl -m {nodes}` does not work {where}. "
            f"{remedy}"
        )

    def _works(self, words: Sequence[str]) -> bool:
        """Tried for real: numactl may be there, and yet be refused by the kernel."""
        return self._succeeds((*words, "sh", "-c", ":"))


def _succeeds_here(argv: Sequence[str]) -> bool:
    try:
        return subprocess.run(argv, capture_output=True, check=False).returncode == 0
    except OSError:
        return False
