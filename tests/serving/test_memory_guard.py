"""The memory guard, on a machine of four NUMA nodes that is laid out as files."""

import os
from types import SimpleNamespace

import pytest

from recqual.core.config.modes import Mode
from recqual.core.config.settings import Settings
from recqual.serving.arms.op import OpArm
from recqual.serving.experiment import Experiment
from recqual.serving.memory_guard import lack_of_memory, pools

GIB = 1 << 30
PIDS = {None: os.getpid(), "one": 1 << 23, "two": 2 << 23}
V1 = ("4:memory:/{}", "cgroup cgroup rw,memory")
V2 = ("0::/{}", "cgroup2 cgroup2 rw")
# Of 8 GiB, 7 are in use: 4 by cached files, and 3 by processes and shared memory.
LIMITED = {
    V1: {
        "memory.limit_in_bytes": 8 * GIB,
        "memory.usage_in_bytes": 7 * GIB,
        "memory.stat": f"active_file 0\ntotal_rss {2 * GIB}\ntotal_cache {5 * GIB}\n"
        f"total_active_file {GIB}\ntotal_inactive_file {3 * GIB}",
    },
    V2: {
        "memory.max": 8 * GIB,
        "memory.high": "max",
        "memory.current": 7 * GIB,
        "memory.stat": f"anon {2 * GIB}\nfile {5 * GIB}\n"
        f"active_file {GIB}\ninactive_file {3 * GIB}",
    },
}


def lay_out(root, version=V2, limited=(), cpuset="0-3"):
    """Each node has 10 GiB to give, of which 1 is unused. `cpuset` is the containers'."""
    files = {
        "proc/meminfo": f"MemAvailable: {39 << 20} kB",
        "proc/self/mountinfo": f"30 20 0:26 / {root}/cgroup rw - {version[1]}",
        "cgroup/memory.limit_in_bytes": 9223372036854771712,
    }
    gib = {"MemFree": 1, "Active(file)": 3, "Inactive(file)": 5, "SReclaimable": 1, "Shmem": 7}
    for node in range(4):
        lines = (f"Node {node} {key}:  {size << 20} kB" for key, size in gib.items())
        files[f"sys/devices/system/node/node{node}/meminfo"] = "\n".join(lines)
    for name, pid in PIDS.items():
        files[f"proc/{pid}/cgroup"] = version[0].format(f"docker/{name}" if name else "own")
        files[f"proc/{pid}/status"] = f"Mems_allowed_list:\t{cpuset if name else '0-3'}"
    for group in limited:
        files |= {f"cgroup/{group}/{name}": text for name, text in LIMITED[version].items()}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


def arm(gib, nodes=None, container=None, instances=()):
    mode = Mode(name="m", label="m", memory_nodes=nodes, container=container)
    placed = [mode.model_copy(update={"memory_nodes": each}) for each in instances] or [mode]
    subject = SimpleNamespace(
        host=SimpleNamespace(container=lambda name: SimpleNamespace(pid=PIDS[name])),
        engine=lambda _: SimpleNamespace(instances=lambda: placed),
    )
    return SimpleNamespace(
        subject=subject, mode=mode, memory_bytes=lambda: gib * GIB, obstacle_to_turns=lambda _: None
    )


def lacking(arms, root):
    """The first pool that is too small: its name, and the GiB that are needed and free."""
    why = lack_of_memory(arms, root)
    for pool in pools(arms, root):
        if why and f"{pool.place}," in why:
            return pool.place.split()[-1], pool.needed / GIB, pool.free / GIB
    return why


@pytest.mark.parametrize(
    ("arms", "expected"),
    [
        ([arm(15), arm(15)], None),
        ([arm(16), arm(16)], ("machine", 32, 39)),
        ([arm(4, "0"), arm(4, "0")], None),
        ([arm(5, "0"), arm(4, "0")], ("0", 9, 10)),
        ([arm(7, "0"), arm(7, "1")], None),
        ([arm(7, "0"), arm(10, "0-1")], ("0-1", 17, 20)),
        ([arm(13, "0-1"), arm(13, "1-2")], ("0-2", 26, 30)),
        ([arm(8, instances="01")] * 2, None),
        ([arm(10, instances="01")] * 2, ("0", 10, 10)),
    ],
)
def test_arms_add_up_on_the_nodes_that_they_share(tmp_path, arms, expected):
    assert lacking(arms, lay_out(tmp_path)) == expected


def test_a_containers_cpuset_binds_a_mode_that_names_no_node(tmp_path):
    root = lay_out(tmp_path, cpuset="0")
    assert lacking([arm(5, container="one"), arm(5, container="two")], root) == ("0", 10, 10)
    assert lacking([arm(5, container="one"), arm(5)], root) is None


def test_a_worker_is_one_process_whatever_the_instances(tmp_path, monkeypatch):
    like = arm(0, "0", instances="0123")
    monkeypatch.setattr(OpArm, "memory_bytes", lambda _: 9 * GIB)
    worker = OpArm(like.subject, like.mode, "ops", cuts=None, profile=None)
    assert lacking([worker], lay_out(tmp_path)) == ("0", 9, 10)


@pytest.mark.parametrize("version", [V1, V2])
@pytest.mark.parametrize(
    ("limited", "containers", "short"),
    [
        (["docker/one"], ["one", "one"], "one"),
        (["docker/one", "docker/two"], ["one", "two"], None),
        (["docker"], ["one", "two"], "/docker"),
        (["own"], ["one", "one"], None),
        (["own"], [None, None], "/own"),
    ],
)
def test_arms_add_up_under_the_limits_of_their_own_containers(
    tmp_path, version, limited, containers, short
):
    root = lay_out(tmp_path, version, limited)
    assert lacking([arm(2, container=name) for name in containers], root) is None
    found = lacking([arm(3, container=name) for name in containers], root)
    assert found == (short and (short.replace("/", f"{root}/cgroup/"), 6, 5))


def test_a_kernel_that_says_nothing_stops_no_run(tmp_path):
    assert lack_of_memory([arm(5, "0"), arm(5, container="one")], tmp_path) is None


@pytest.mark.parametrize(("gib", "schedule"), [(1 << 20, "windows"), (0.001, "interleaved")])
def test_arms_that_do_not_fit_take_whole_windows(gib, schedule):
    notes = []
    subject = SimpleNamespace(host=SimpleNamespace(settings=Settings()), note=notes.append)
    assert Experiment(subject, []).schedule_for([arm(gib)] * 2) == schedule
    assert len(notes) == (schedule == "windows")
