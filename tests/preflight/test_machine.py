"""Free disk, and the signs of a noisy machine."""

import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from recqual.hosts.preflight.machine import free_disk, governor, judge_load

ZERO = "cpu 9 9 9 9 9 9 9 9 9 9\ncpu0 0 0 0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0 0 0\nintr 5"


def stat(*cpus):
    """Each CPU's user, idle and stolen ticks."""
    return "\n".join(f"cpu{n} {u} 0 0 {i} 0 0 0 {s} 0 0" for n, (u, i, s) in enumerate(cpus))


def test_a_busy_process_is_seen_and_so_are_client_cpus_that_are_not_there(look, monkeypatch):
    cpu = min(os.sched_getaffinity(0))
    # On a large machine, one busy CPU is no noise.
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {cpu})
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as busy:
        try:
            os.sched_setaffinity(busy.pid, {cpu})
            found = look(client_cpus="9000").at("machine")
        finally:
            busy.kill()
    assert found["host load"].startswith("warning: The machine is noisy")
    assert found["client CPUs"].startswith("blocked: Of 9000")


@pytest.mark.parametrize(
    ("after", "cpus", "wanted"),
    [
        (stat((2, 98, 0), (1, 99, 0)), {0, 1}, ["ready", "ready"]),
        (stat((0, 100, 0), (60, 40, 0)), {0, 1}, ["warning", "ready"]),
        (stat((0, 100, 0), (60, 40, 0)), {0}, ["ready", "ready"]),
        (stat((0, 70, 30), (0, 100, 0)), {0, 1}, ["ready", "warning"]),
        (ZERO, {0, 1}, ["not checked"]),
    ],
)
def test_load_and_steal_on_our_cpus(after, cpus, wanted):
    assert [each.state for each in judge_load(ZERO, after, cpus)] == wanted


def test_only_the_performance_governor_is_steady():
    found = [governor(each).state for each in ("performance", "performance, powersave", None)]
    assert found == ["ready", "warning", "not checked"]


@pytest.mark.parametrize(("gib", "state"), [(0.1, "blocked"), (2, "warning"), (50, "ready")])
def test_free_disk(tmp_path, monkeypatch, gib, state):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=gib * 2**30))
    (item,) = free_disk({"builds": tmp_path / "not/yet", "the run": tmp_path})
    assert item.state == state
    assert f"{gib:.1f} GiB for builds, the run" in item.found


def test_a_file_in_a_folders_place_blocks(tmp_path):
    (tmp_path / "tmp").touch()
    (item,) = free_disk({"scratch files": tmp_path / "tmp"})
    assert item.state == "blocked"
    assert "is not a folder that you can write to" in item.found
