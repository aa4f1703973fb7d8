import os
import threading

import pytest
from support.workspace import wait_until

from recqual.core.config.placing import share_out
from recqual.hosts.cgroups import quota_cores, throttled_s
from recqual.hosts.host import file_name
from recqual.hosts.machine import cpu_model, describe_machine
from recqual.hosts.machine_lock import machine_lock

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
        with machine_lock(tmp_path / "locks", alone):
            order.append(name)

    def waiting():
        inodes = {str(path.stat().st_ino) for path in (tmp_path / "locks").iterdir()}
        with open("/proc/locks") as locks:
            return sum("->" in line and line.split()[6].split(":")[2] in inodes for line in locks)

    threads = [threading.Thread(target=take, args=a) for a in (("timing", True), ("late", False))]
    with machine_lock(tmp_path / "locks", alone=False):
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


def kunpeng(root, version, part="0xd03"):
    """Four nodes of 80 threads, in a container with a quota of 16. CPU 7 is offline."""
    core = (
        f"model name\t: ARMv8 Processor rev 0 (v8l)\nCPU implementer\t: 0x48\nCPU part\t: {part}\n"
    )
    quota = {"cpu.cfs_quota_us": "1600000", "cpu.cfs_period_us": "100000"}
    quota = quota if version is V1 else {"cpu.max": "1600000 100000"}
    system = "sys/devices/system"
    files = {
        "proc/cpuinfo": "\n".join(f"processor\t: {cpu}\n{core}" for cpu in range(320)),
        "proc/meminfo": "MemTotal:       1048576 kB",
        "proc/loadavg": "0.50 0.40 0.30 1/900 77",
        f"proc/{os.getpid()}/cgroup": version[0],
        "proc/self/mountinfo": f"30 20 0:26 / {root}/sys/fs/cgroup rw - {version[1]}",
        **{f"sys/fs/cgroup/a/{name}": text for name, text in quota.items()},
        **{f"{system}/node/node{n}/cpulist": f"{80 * n}-{80 * n + 79}" for n in range(4)},
        **{f"{system}/cpu/cpu{n}/cpufreq/scaling_governor": "performance" for n in range(320)},
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    offline = root / system / "cpu/cpu7/cpufreq/scaling_governor"
    offline.unlink()
    offline.symlink_to("/proc/self/mem")  # it opens, and reading it fails
    return [root / name for name in files if "cpufreq" not in name]


@pytest.mark.parametrize("version", [V1, V2])
def test_a_kunpeng_with_an_offline_cpu_is_described(tmp_path, version):
    kunpeng(tmp_path, version)
    found = describe_machine("k", tmp_path)
    assert (found.cpu_model, found.governor) == (
        "HiSilicon HIP10 (Kunpeng, part 0xd03)",
        "performance",
    )
    assert found.numa_nodes == ["0-79", "80-159", "160-239", "240-319"]
    assert (found.cfs_quota_cores, found.memory_bytes, found.load_average) == (16, 2**30, 0.5)
    shares = share_out(set(range(320)) - {7}, "per-numa", tmp_path / "sys/devices/system")
    assert [(len(cpus), node) for cpus, node in shares] == [
        (79, "0"),
        (80, "1"),
        (80, "2"),
        (80, "3"),
    ]


@pytest.mark.parametrize("version", [V1, V2])
@pytest.mark.parametrize("content", [None, b"", b"\xff 0 0\n"])
def test_no_fact_about_the_machine_stops_a_run(tmp_path, version, content):
    for path in kunpeng(tmp_path, version):
        whole = path.read_bytes()
        path.unlink() if content is None else path.write_bytes(content)
        assert describe_machine("k", tmp_path).governor == "performance"
        path.write_bytes(whole)


@pytest.mark.parametrize("part", ["0xd01", "0xd02", "0xd03", "0xd06"])
def test_every_kunpeng_is_named(part):
    assert "Kunpeng" in cpu_model(f"CPU implementer\t: 0x48\nCPU part\t: {part}\n")
