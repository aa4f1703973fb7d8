"""A process in a container: its streams, limits and end."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from support.engine import PYTHON_MOUNTS
from support.needs import need
from support.workspace import wait_until

from recqual.core.config.selection import at_each_threads
from recqual.core.errors import CutShort, InputError, ProcessError
from recqual.hosts import process as process_module
from recqual.hosts.process import Launch
from recqual.serving.collectors.base import Watch
from recqual.serving.collectors.cpu import CpuCollector
from recqual.serving.engines import serve
from recqual.serving.engines.server import Server

STUBBORN = "trap '' TERM INT; sleep 301 & setsid sleep 302 & echo ready; wait"
CPU = max(os.sched_getaffinity(0))


def start(host, container, script, **more):
    log = host.new_folder("job") / "log"
    return host.launcher.start(
        Launch("the job", ["sh", "-c", script], log, container=container, **more)
    )


@pytest.fixture
def running(engine, image, root):
    return engine.run(engine.name("box"), image, [f"{root.parent}:/workspace"])


def test_streams_folder_environment_and_exit_code_are_the_processs_own(host_with, running, root):
    host, inner = host_with(), f"/workspace/{root.name}"
    script = 'echo "$PWD|$TMPDIR|$A" >&2; cat; exit 3'
    with start(host, running.name, script, env={"A": "b '字'"}, cwd=root, pipes=True) as process:
        data = bytes(range(256)) * 4096
        assert process.popen.communicate(data, timeout=60)[0] == data
        assert process.output() == f"{inner}|{inner}/tmp/recqual-scratch|b '字'\n"
        assert process.ending() == "exited with code 3"
    command = host.entries[-1].command
    assert command.startswith("docker exec -i ")
    again = subprocess.run(command, shell=True, input="in", capture_output=True, text=True)
    assert (again.returncode, again.stdout, again.stderr) == (3, "in", process.output())

    with pytest.raises(ProcessError, match="was killed by SIGSEGV before it was ready"):
        start(host, running.name, "cat; kill -SEGV $$").wait_for_line("ready", 60)
    with pytest.raises(ProcessError, match=r"could not start: container .* cannot run /gone"):
        host.launcher.start(Launch("the job", ["/gone"], root / "log", container=running.name))
    with pytest.raises(ProcessError, match=r"could not start in container .*no such file"):
        start(host, running.name, "true", cwd=root / "gone")


def test_several_start_together_or_none_does(engine, host_with, running, root):
    def job(name, script, **more):
        return Launch(name, ["sh", "-c", script], root / name, container=running.name, **more)

    launcher = host_with().launcher
    started = launcher.start_all([job("a", "exit 3"), job("b", "exit 4")])
    assert [each.wait(60) for each in started] == [3, 4]
    with pytest.raises(ProcessError, match="c could not start"):
        launcher.start_all([job("c", "true", cwd=root / "gone"), job("d", "sleep 303")])
    assert engine.commands(running) == ["sleep 3600"]


def test_the_process_inside_is_ended_politely_then_by_force(
    engine, host_with, running, monkeypatch
):
    host = host_with()
    script = "trap 'echo bye; exit 0' INT; echo ready; while :; do sleep 1; done"
    with start(host, running.name, script, stop_signal=signal.SIGINT) as polite:
        polite.wait_for_line("ready", 60)
    assert (polite.exit_code, polite.output()) == (0, "ready\nbye\n")

    monkeypatch.setattr(process_module, "_GRACE_S", 0.5)
    for is_relay_killed in (False, True):
        stubborn = start(host, running.name, STUBBORN)
        wait_until(lambda: {"sleep 301", "sleep 302"} < {*engine.commands(running)})
        if is_relay_killed:
            stubborn.popen.kill()
            stubborn.popen.wait()
            stubborn.stop()
        else:
            with pytest.raises(CutShort, match="was ended"):
                stubborn.wait(0.1)
        wait_until(lambda: engine.commands(running) == ["sleep 3600"], 30)


def test_another_users_process_is_ended_from_inside(engine, running, root):
    """Without CAP_KILL, root stands where an ordinary user does."""
    need(os.getuid() == 0 and shutil.which("setpriv"), "it takes root and setpriv")
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o777)
    root.parent.chmod(0o755)
    (root / "recqual.toml").write_text(f'format = 1\ncontainers.{running.name}.user = "4321"')
    script = f"""
import pathlib
from recqual.core.config.configuration import configure
from recqual.hosts.host import Host
from recqual.hosts.process import Launch
here = pathlib.Path.cwd()
argv = ["sh", "-c", "setsid sh -c 'echo ready; sleep 302' & wait"]
launch = Launch("it", argv, here / "log", container="{running.name}")
with Host(configure(here, {{}}), here, lambda _: None).launcher.start(launch) as process:
    process.wait_for_line("ready", 60)
print(process.ending())
"""
    argv = ["setpriv", "--bounding-set=-kill", sys.executable, "-c", script]
    said = subprocess.check_output(argv, cwd=root, env=os.environ | engine.env, text=True)
    assert said == "was killed by SIGTERM\n"
    assert engine.commands(running) == ["sleep 3600"]


def test_a_container_that_goes_away_is_an_error(host_with, running):
    host = host_with()
    process = start(host, running.name, "echo ready; sleep 300")
    process.wait_for_line("ready", 60)
    running.kill()
    assert process.wait(60) != 0
    running.wait()
    with pytest.raises(ProcessError, match="is not running"):
        start(host, running.name, "true")


def test_an_orphan_in_a_container_counts_for_the_process_that_started_it(image, host_with):
    host = host_with(f'[containers.box]\nimage = "{image}"')
    busy = "(setsid sh -c 'while :; do :; done' &); echo ready; sleep 60"
    with start(host, "box", "sleep 60") as idle, start(host, "box", busy) as process:
        wait_until(lambda: process.tree.refresh() or process.tree.cpu_s > 0.3, seconds=30)
        idle.tree.refresh()
        assert idle.tree.cpu_s < 0.2


def test_cpu_is_measured_against_the_quota_and_throttling_shows(image, host_with):
    host = host_with(f'[containers.box]\nimage = "{image}"\nquota_cores = 0.05')
    with start(host, "box", "echo ready; while :; do :; done") as process:
        process.wait_for_line("ready", 60)
        watch, began = Watch([Server("", None, process, 1)]), time.monotonic()
        usage = watch.get(CpuCollector)

        def so_far():
            watch.take_readings()
            now = time.monotonic()
            return usage.cpu_s([began, now])[0], usage.gain([began, now])[0, 0], now - began

        wait_until(lambda: so_far()[0] > 0.1)
        cpu_s, throttled_s, elapsed_s = so_far()
        assert psutil.Process(process.pid).cmdline()[-1].startswith("echo ready")
    assert usage.quota_cores == 0.05
    assert throttled_s > 0
    assert cpu_s / elapsed_s < 0.1  # Other load can only lower it.


def test_what_it_writes_is_usable_by_whoever_runs_recqual(image, host_with, root, monkeypatch):
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o777)
    monkeypatch.setattr(os, "getuid", lambda: 4321)
    table = f'image = "{image}"\n'
    host = host_with(f'[containers.ours]\n{table}[containers.theirs]\n{table}user = "0"')
    for name in ("ours", "theirs"):
        assert start(host, name, f'mkdir "$TMPDIR/{name}"').wait(60) == 0
    assert (root / "tmp/recqual-scratch/ours").stat().st_uid == 4321
    theirs = (root / "tmp/recqual-scratch/theirs").stat()
    assert (theirs.st_uid, theirs.st_mode & 0o777) == (0, 0o777)


def test_it_is_pinned_with_numactl_or_else_by_affinity(engine, image, host_with, root):
    numactl = need(shutil.which("numactl"), "numactl is not installed")
    mounts = [f"{root}:/workspace", f"{numactl}:/sbin/numactl:ro", *PYTHON_MOUNTS]
    host = host_with(
        f'[containers.numa]\nimage = "{image}"\nmounts = {mounts}\n'
        f'[containers.narrow]\nimage = "{image}"\ncpus = "{CPU}"\n'
        f'[containers.bare]\nimage = "{engine.image("bare", without=["taskset"])}"\n'
        # Not busybox's shell, which has a taskset built in.
        f"mounts = {[f'{root}:/workspace', '/bin/sh:/sbin/sh:ro', *PYTHON_MOUNTS]}"
    )
    script = "grep Cpus_allowed_list /proc/$$/status; head -n 1 /proc/$$/numa_maps"

    def pinned(name, nodes):
        with start(host, name, script, cpus=str(CPU), memory_nodes=nodes) as process:
            process.wait(60)
        assert f"Cpus_allowed_list:\t{CPU}\n" in process.output()
        return process

    bound = pinned("numa", "0")
    assert f" numactl -C {CPU} -m 0 sh " in bound.launch.command
    assert " bind:0 " in bound.output()
    assert host.notes() == ""
    assert f" taskset -c {CPU} sh " in pinned("narrow", None).launch.command
    assert " taskset " not in pinned("bare", "63").launch.command
    assert "Memory was not bound to node 63: `numactl -m 63` does not work in" in host.notes()
    with pytest.raises(InputError, match=f"not among those of container narrow. Choose from {CPU}"):
        start(host, "narrow", "true", cpus=str(CPU + 1))


SERVER_WITHOUT_KDNN = """
case "$*" in *enable_kdnn*) exit 1 ;; esac
echo "recqual-server: TensorFlow 0 from nowhere, with $*; is serving on port=1."; sleep 300
"""


def test_a_server_there_loses_a_flag_that_it_lacks_and_its_session_config_is_read(
    host_with, running, root
):
    server = json.dumps(["sh", "-c", SERVER_WITHOUT_KDNN, "sh"])
    host = host_with(
        f'[modes.m]\ncontainer = "{running.name}"\nserver = {server}\nthreads = "1x1"\n'
        'flags = ["--session_config_pbtxt=/only-inside.pbtxt"]'
    )
    (mode,) = at_each_threads(host.configuration, "m")

    def log_with(count):
        write = f"echo intra_op_parallelism_threads: {count} >/only-inside.pbtxt"
        assert running.exec_run(["sh", "-c", write]).exit_code == 0
        with serve(host, "m", lambda: root, mode, root) as started:
            return started.log()

    assert "enable_kdnn" not in log_with(1)
    with pytest.raises(InputError, match="intra_op_parallelism_threads to 4"):
        log_with(4)
