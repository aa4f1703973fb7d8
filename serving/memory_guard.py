"""Whether arms can be alive together: on their NUMA nodes, in their cgroups and on the machine."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from recqual.core.config.values import cpu_list, cpu_set
from recqual.hosts import cgroups, memory
from recqual.hosts.machine import memory_bytes
from recqual.serving.arms.base import Arm
from recqual.serving.arms.model import ModelArm

_MOST_OF_FREE = 0.8


class _Need(NamedTuple):
    """What one process needs, and where it can get that."""

    size: float
    nodes: frozenset[int]
    cgroups: dict[Path, int]  # the free bytes of each that has a limit
    container: str | None


class Pool(NamedTuple):
    """Memory that several processes may share, in bytes."""

    place: str
    needed: float
    free: int


def lack_of_memory(arms: Sequence[Arm], root: Path = Path("/")) -> str | None:
    for pool in pools(arms, root):
        if pool.needed > _MOST_OF_FREE * pool.free:
            return (
                f"together they need about {pool.needed / 2**30:.1f} GiB {pool.place}, "
                f"and {pool.free / 2**30:.1f} are free"
            )
    return None


def pools(arms: Sequence[Arm], root: Path = Path("/")) -> Iterator[Pool]:
    by_node = memory.free_by_node(root)
    needs = [need for arm in arms for need in _needs(arm, set(by_node), root / "proc")]
    for folder, free in {f: free for need in needs for f, free in need.cgroups.items()}.items():
        inside = [need for need in needs if folder in need.cgroups]
        names = {need.container for need in inside}
        container = names.pop() if len(names) == 1 else None
        place = f"in container {container}" if container else f"in cgroup {folder}"
        yield Pool(place, _total(inside), free)
    # Processes whose nodes overlap in part also compete for all their nodes together.
    own = [need.nodes for need in needs if need.nodes]
    joined = [nodes.union(*(other for other in own if other & nodes)) for nodes in own]
    for nodes in dict.fromkeys(own + joined):
        if nodes != by_node.keys():  # for all of them, the kernel's own estimate is better
            needed = _total([need for need in needs if need.nodes <= nodes])
            free = sum(by_node[node] for node in nodes)
            yield Pool(f"on NUMA node {cpu_list(set(nodes))}", needed, free)
    if (available := memory_bytes("MemAvailable", root / "proc")) is not None:
        yield Pool("on this machine", _total(needs), available)


def _total(needs: Sequence[_Need]) -> float:
    return sum(need.size for need in needs)


def _needs(arm: Arm, known_nodes: set[int], proc: Path) -> Iterator[_Need]:
    if not (size := arm.memory_bytes()):
        return
    container = arm.mode.container
    pid = arm.subject.host.container(container).pid if container else os.getpid()
    allowed = memory.allowed_nodes(pid, proc) & known_nodes or known_nodes
    limited = cgroups.free_memory_bytes(pid, proc)
    is_one_worker = isinstance(arm, ModelArm) and not arm.through_server
    instances = [arm.mode] if is_one_worker else arm.subject.engine(arm.mode).instances()
    for each in instances:
        bound = allowed & cpu_set(each.memory_nodes) if each.memory_nodes else None
        yield _Need(size / len(instances), frozenset(bound or allowed), limited, container)
