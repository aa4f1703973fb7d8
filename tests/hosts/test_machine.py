import os
import threading

import pytest
from support.workspace import wait_until

from recqual.hosts.cgroups import quota_cores, throttled_s
from recqual.hosts.host import file_name
from recqual.hosts.machine import cpu_model
from recqual.hosts.turns import turn

V1 = ("3:cpu,cpuacct:/a/b", "cgroup cgroup rw,cpu,cpuacct")
V2 = ("0::/a/b", "cgroup2 cgroup2 rw")


@pytest.mark.parametrize(
    ("version", "files", "expected"),
    [
        (V2, {"a/b/cpu.max": "50000 100000"}, 0.5),
        (V2, {"a/b/cpu.max": "max 100000", "a/cpu.max": "25000 100000"}, 0.25),
        (V2, {"a/b/cpu.max": "99900000 1000"}, None),
        (V1, {"a/b/cpu.cfs_quota_us": "75000", "a/b/cpu.cfs_period_us": "100000"}, 0.75),
        (V1, {"a/b/cpu.cfs_quota_us": "-1", "a/b/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_the_quota_is_the_least_limit(tmp_path, version, files, expected):
    """A machine has only one cgroup version, so both are laid out as files."""
    files = {f"mount/{name}": text for name, text in files.items()}
    files[f"{os.getpid()}/cgroup"] = version[0]
    files["self/mountinfo"] = f"30 20 0:26 / {tmp_path}/mount rw - {version[1]}"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert quota_cores(proc=tmp_path) == (expected or len(os.sched_getaffinity(0)))


def test_cpus_are_named_on_x86_and_arm():
    assert cpu_model("processor\t: 0\nmodel name\t: Xeon 8380\n") == "Xeon 8380"
    assert "Kunpeng 920" in cpu_model("CPU implementer\t: 0x48\nCPU part\t: 0xd01\n")
    assert cpu_model("") is None


def test_users_text_makes_safe_and_distinct_file_names():
    names = [file_name(text) for text in ("a/b", "a_b", "a b", "..", "")]
    assert len(set(names)) == 5
    assert not any("/" in name or name.startswith(".") or not name for name in names)


def test_timing_waits_for_the_others_and_then_goes_first(tmp_path):
    order = []

    def take(name, alone):
        with turn(tmp_path / "locks", alone):
            order.append(name)

    def waiting():
        inodes = {str(path.stat().st_ino) for path in (tmp_path / "locks").iterdir()}
        with open("/proc/locks") as locks:
            return sum("->" in line and line.split()[6].split(":")[2] in inodes for line in locks)

    threads = [threading.Thread(target=take, args=a) for a in (("timing", True), ("late", False))]
    with turn(tmp_path / "locks", alone=False):
        take("together", alone=False)
        for number, thread in enumerate(threads, 1):
            thread.start()
            wait_until(lambda number=number: waiting() == number, 30)
        assert order == ["together"]
    for thread in threads:
        thread.join()
    assert order == ["together", "timing", "late"]


def test_throttling_is_read_under_both_cgroup_versions(tmp_path):
    (tmp_path / "v1").write_text("nr_throttled 3\nthrottled_time 1500000000\n")
    (tmp_path / "v2").write_text("usage_usec 9\nthrottled_usec 250000\n")
    assert [throttled_s([tmp_path / name]) for name in ("v1", "v2", "gone")] == [1.5, 0.25, None]
