import os
import shutil
import subprocess
import sys

import psutil
import pytest
from support.needs import need
from support.workspace import is_alive, wait_until

from recqual.core.errors import CutShort, ProcessError
from recqual.hosts import process as process_module
from recqual.hosts.launcher import LocalLauncher
from recqual.hosts.process import Launch

# A child in the group, one that has left it, and a parent that ignores polite signals.
STUBBORN = "trap '' TERM INT; sleep 300 & setsid sleep 300 & echo ready; wait"


@pytest.fixture
def start(tmp_path):
    launcher = LocalLauncher(tmp_path / "tmp", on_stop=lambda _: None)
    yield lambda *argv, **more: launcher.start(Launch("the job", argv, tmp_path / "log", **more))
    launcher.stop_all()


def test_a_timeout_ends_the_process_and_all_that_it_started(start, monkeypatch):
    monkeypatch.setattr(process_module, "_GRACE_S", 0.5)
    process = start("sh", "-c", STUBBORN)
    process.wait_for_line("ready", 30)
    family = [psutil.Process(process.popen.pid), *process.descendants()]
    assert len(family) == 3
    with pytest.raises(CutShort, match=r"the job did not finish in 0\.1 s and was ended"):
        process.wait(0.1)
    assert not any(map(is_alive, family))


def test_processes_end_when_their_launcher_is_killed(tmp_path):
    script = f"""
import pathlib, time
from recqual.hosts.launcher import LocalLauncher
from recqual.hosts.process import Launch
here = pathlib.Path({str(tmp_path)!r})
wrapped = "sleep 300 & timeout 300 sleep 300 & setsid sleep 300 & sleep 1; echo ready; wait"
launch = Launch("job", ["sh", "-c", wrapped], here / "log")
LocalLauncher(here, print).start(launch).wait_for_line("ready", 30)
print("started", flush=True)
time.sleep(300)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        descendants = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert len(descendants) == 6
    wait_until(lambda: not any(map(is_alive, descendants)), 30)


def test_an_early_exit_quotes_the_log(start):
    with pytest.raises(ProcessError, match=r"exited with code 3 before it was ready\n  no model\n"):
        start("sh", "-c", "echo no model; exit 3").wait_for_line("ready", 30)


def test_a_process_that_never_gets_ready_is_ended(start):
    process = start("sleep", "300")
    with pytest.raises(CutShort, match="was not ready"):
        process.wait_for_line("ready", 0.1)
    assert process.exit_code is not None


def test_a_missing_program_is_named(start):
    with pytest.raises(ProcessError, match="could not start: /gone/server: No such file"):
        start("/gone/server")


def test_our_import_path_is_not_passed_on_and_scratch_goes_to_the_workspace(
    start, monkeypatch, tmp_path
):
    monkeypatch.setenv("PYTHONPATH", "/ours")
    process = start("sh", "-c", 'echo "$PYTHONPATH|$TMPDIR|$A"', env={"A": "b c"})
    process.wait(30)
    assert process.output() == f"|{tmp_path}/tmp|b c\n"
    again = subprocess.run(process.launch.command, shell=True, capture_output=True, text=True)
    assert again.stdout.endswith("|b c\n")


CPU = max(os.sched_getaffinity(0))
PLACE = "grep Cpus_allowed_list /proc/$$/status; head -n 1 /proc/$$/numa_maps"


def test_numactl_pins_cpus_and_memory(start):
    need(shutil.which("numactl"), "numactl is not installed")
    process = start("sh", "-c", PLACE, cpus=str(CPU), memory_nodes="0")
    process.wait(30)
    assert f"Cpus_allowed_list:\t{CPU}\n" in process.output()
    assert " bind:0 " in process.output()
    assert process.launch.command.startswith(f"numactl -C {CPU} -m 0 sh ")
    with pytest.raises(ProcessError, match="could not start: /gone/server: No such file"):
        start("/gone/server", cpus=str(CPU))


@pytest.mark.parametrize("has_numactl", [True, False])
def test_memory_that_cannot_be_bound_gets_a_note_and_cpus_are_still_pinned(
    tmp_path, monkeypatch, has_numactl
):
    argv, notes = [shutil.which("grep"), "Cpus_allowed_list", "/proc/self/status"], []
    if has_numactl:
        need(shutil.which("numactl"), "numactl is not installed")
    else:
        monkeypatch.setenv("PATH", str(tmp_path))
    launch = Launch("the job", argv, tmp_path / "log", cpus=str(CPU), memory_nodes="63")
    with LocalLauncher(tmp_path, lambda _: None, notes.append).start(launch) as process:
        process.wait(30)
    assert process.output() == f"Cpus_allowed_list:\t{CPU}\n"
    assert process.launch.command.startswith("numactl -C" if has_numactl else "taskset -c")
    assert " -m " not in process.launch.command
    assert [note[:31] for note in notes] == ["Memory was not bound to node 63"]


def test_the_command_line_changes_to_the_same_folder(start, tmp_path):
    (folder := tmp_path / "a b").mkdir()
    process = start("pwd", cwd=folder)
    process.wait(30)
    again = subprocess.check_output(process.launch.command, shell=True, text=True)
    assert process.output() == again == f"{folder}\n"
