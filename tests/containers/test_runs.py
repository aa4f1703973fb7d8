"""Whole runs of pytest, with containers in recqual.toml."""

import json
import os
import signal
import sys
from types import SimpleNamespace

import pytest
from support.engine import PYTHON_MOUNTS
from support.workspace import Workspace, wait_until

from recqual.builders import model
from recqual.core.config.configuration import configure
from recqual.core.config.family import find_family, load_family
from recqual.core.config.tables import short_id
from recqual.core.results.entries import Command, ContainerUsed, Interpreter, Measurement, ModeUsed
from recqual.core.results.record import Record
from recqual.core.results.set_up import set_up_of
from recqual.hosts.host import Host
from recqual.reports.notes.sections import sections

SHORT = ["--qps=30", "--duration=1", "--warmup=0.2", "--repeat=1", "--retries=0", "--batch=1-4"]
OWN_TEST = """
import pytest
from recqual.hosts.process import Launch

@pytest.mark.contract
def test_recqual_cannot_be_imported(recqual_host):
    for name in recqual_host.settings.containers.keys() - {"absent"}:
        argv = [recqual_host.python(None, name), "-c", "import numpy, recqual"]
        log = recqual_host.new_folder("import") / "log"
        with recqual_host.launcher.start(Launch("it", argv, log, container=name)) as process:
            assert process.wait(60) == 1
            assert "No module named 'recqual'" in process.output()
"""


@pytest.fixture(scope="module")
def two(engine, tmp_path_factory):
    """As users have it: one container mounts the workspace, the other the folder above it."""
    home = tmp_path_factory.mktemp("home")
    workspace = Workspace(home / "工作 space")
    train, infer = engine.name("train"), engine.name("infer")
    images = {train: engine.image("train"), infer: engine.image("infer")}
    running = engine.run(train, images[train], [f"{workspace.root}:/workspace", *PYTHON_MOUNTS])
    workspace.configure(f"""
build_container = "{train}"
validate_container = "{train}"
[modes.gone]
container = "absent"
[modes.boxed]
container = "{infer}"
env = {{ TF_ENABLE_ONEDNN_OPTS = "0" }}
[containers.absent]
image = "absent:v1"
optional = true
[containers.{train}]
image = "{images[train]}"
python = "{sys.executable}"
[containers.{infer}]
image = "{images[infer]}"
python = "{sys.executable}"
cpus = "{min(os.sched_getaffinity(0))}"
memory_nodes = "0"
quota_cores = 0.75
mounts = {json.dumps(["..:/workspace", *PYTHON_MOUNTS])}
""")
    workspace.write("test_own.py", OWN_TEST)
    chosen = "every_request_succeeds or cannot_be_imported or (test_scores and finite)"
    arguments = ["-m", "contract or serving", "-k", chosen, "--model=wd_dcn", "--mode=gone,boxed"]
    run = workspace.finish(workspace.start("pytest", *arguments, *SHORT, env=engine.env))
    assert run.folder, run.output
    record = Record.read(run.folder)
    return SimpleNamespace(**locals())


def test_wd_dcn_is_built_in_one_container_and_served_in_another(two):
    assert not two.run.checks("failed", "error"), two.run.output
    assert "test_recqual_cannot_be_imported" in two.run.checks("passed")
    commands = {each.purpose: each.command for each in two.record.all(Command)}
    assert (
        f" {two.train} {sys.executable} /workspace/tmp/recqual-scratch/worker-"
        in commands["the build of wd_dcn"]
    )
    assert f" {two.train} " in commands["the wd_dcn worker (boxed)"]
    server = commands["the wd_dcn server (boxed)"]
    assert f" recqual-{two.infer}-" in server
    assert "'TMPDIR=/workspace/工作 space/tmp/recqual-scratch'" in server
    assert "'--model_path=/workspace/工作 space/tmp/recqual-scratch/runs/" in server
    (window,) = two.run.report["measurements"]
    assert window["success"] == window["total"] > 0
    assert window["outputs_checked"]
    assert not window["wrong_outputs"]


def test_the_notes_name_the_image_that_built_the_model(two):
    image = f"image `{two.images[two.train]}`, id `{short_id(two.running.attrs['Image'])}`"
    assert f"Container `{two.train}`: {image}" in sections(two.record)["wd_dcn"]


def test_cpu_is_reported_against_the_containers_quota(two):
    cpu = two.run.report["measurements"][0]["cpu"]
    assert cpu["quota_cores"] == 0.75
    assert cpu["cores_mean"] > 0
    assert cpu["pct_mean"] == pytest.approx(100 * cpu["cores_mean"] / 0.75)
    assert cpu["throttled_s"] is not None


def test_the_record_and_the_page_say_where_it_ran(two):
    origins = {each.name: each.origin for each in two.record.all(ContainerUsed)}
    assert origins == {two.train: "reused", two.infer: "temporary", "absent": "absent"}
    (mode,) = two.record.all(ModeUsed)
    assert (mode.container, mode.image) == (two.infer, two.images[two.infer])
    (builder,) = (each for each in two.record.all(Interpreter) if each.container == two.train)
    assert builder.image_id == two.running.attrs["Image"]
    assert f"in container {two.train}, which is not where that mode serves" in two.run.notes
    page = (two.run.folder / "report.html").read_text()
    assert f"in container {two.infer} ({mode.image})" in page
    assert "0.75 cores" in page
    compared = set_up_of(two.record, mode.host).modes["boxed"]
    assert compared["container's quota cores"] == "0.75"
    assert compared["TensorFlow's build"] == builder.tensorflow_build


def test_an_absent_optional_container_skips_only_its_own_mode(two):
    skipped = two.run.checks("skipped")
    assert {check["marker"] for check in skipped.values()} == {"contract", "serving"}
    assert skipped == {k: v for k, v in two.run.checks().items() if v["mode"] == "gone"}
    assert all("no image absent:v1" in check["reason"] for check in skipped.values())
    assert "The optional container absent is absent" in two.run.output


def test_only_the_users_own_container_is_left(two):
    assert two.engine.temporary(two.infer) == []
    assert two.engine.commands(two.running) == ["sleep 3600"]


def test_a_build_is_kept_for_its_image(two, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", two.engine.address)
    monkeypatch.setattr(model, "made_once", lambda folder, make: {})  # where, without building
    settings = configure(two.workspace.root, {})
    family = load_family(find_family(settings.workspace, "wd_dcn"), settings.settings.set)
    host = Host(settings, two.home / "工作 space/tmp/again", lambda _: None)
    try:
        assert model.build_model(host, family, None, two.train).saved_model.is_dir()
        assert not model.build_model(host, family, None, two.infer).saved_model.is_dir()
    finally:
        host.close()


def test_a_run_whose_checks_all_need_an_absent_container_is_not_green(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.configure('build_container = "a"\n[containers.a]\nimage = "x"\noptional = true')
    nowhere = {"DOCKER_HOST": f"unix://{tmp_path}/no.sock"}
    run = workspace.finish(workspace.start("pytest", "-m", "serving", env=nowhere))
    assert run.exit_code == 4, run.output
    assert run.checks() == run.checks("skipped") != {}
    assert "no Docker engine answers" in run.output


def test_a_gate_is_not_passed_without_the_first_mode(workspace, tmp_path):
    workspace.configure('modes.gone.container = "a"\ncontainers.a.optional = true')
    arguments = ["-m", "serving", "-k", "the_gate", "--gate=better", "--mode=gone,baseline"]
    nowhere = {"DOCKER_HOST": f"unix://{tmp_path}/no.sock"}
    run = workspace.finish(workspace.start("pytest", *arguments, env=nowhere))
    assert run.exit_code == 10, run.output
    assert "baseline cannot be compared with gone" in run.output


WAITING = """
import pytest
from recqual.hosts.process import Launch

@pytest.mark.contract
def test_waits(recqual_host):
    for name in recqual_host.settings.containers:
        log = recqual_host.new_folder("wait") / "log"
        argv = ["sh", "-c", "setsid sleep 302 & sleep 301"]
        process = recqual_host.launcher.start(Launch("it", argv, log, container=name))
    process.wait(300)
"""


@pytest.mark.parametrize(
    ("number", "more"),
    [(signal.SIGINT, []), (signal.SIGKILL, []), (signal.SIGKILL, ["-n1"])],
    ids=["Ctrl-C", "SIGKILL", "SIGKILL under xdist"],
)
@pytest.mark.slow
def test_nothing_of_ours_outlives_pytest(engine, image, root, number, more):
    workspace, temporary, reused = Workspace(root), engine.name("ours"), engine.name("theirs")
    running = engine.run(reused, image, [f"{root}:/workspace"])
    workspace.configure(f'[containers.{temporary}]\nimage = "{image}"\n[containers.{reused}]')
    workspace.write("test_own.py", WAITING)
    process = workspace.start("pytest", "test_own.py", *more, env=engine.env)
    try:
        wait_until(lambda: {"sleep 301", "sleep 302"} < {*engine.commands(running)})
        assert len(engine.temporary(temporary)) == 1
        process.send_signal(number)
    finally:
        run = workspace.finish(process)
    if number == signal.SIGINT:  # It has tidied up by the time that it exits.
        assert (run.exit_code, engine.temporary(temporary)) == (2, [])
    wait_until(lambda: not engine.temporary(temporary), 60)
    wait_until(lambda: engine.commands(running) == ["sleep 3600"], 60)


@pytest.mark.slow
def test_modes_take_turns_in_a_container_and_none_stays_paused(engine, image, root):
    workspace, name = Workspace(root), engine.name("theirs")
    running = engine.run(name, image, [f"{root}:/workspace", *PYTHON_MOUNTS])
    workspace.configure(
        f'[containers.{name}]\npython = "{sys.executable}"\n'
        f'[modes.boxed]\nbase = "baseline"\ncontainer = "{name}"'
    )
    selected = ["-m", "serving", "--mode=boxed", "--control", *SHORT, "--repeat=2"]
    process = workspace.start("pytest", *selected, "--timeout-ms=20000", env=engine.env)

    def paused():
        rows = running.top(ps_args="-eo pid,stat,args")["Processes"]
        return [command for _, state, command in rows if state.startswith("T")]

    def measured():
        records = workspace.root.glob("reports/runs/*/record.jsonl")
        return [each for path in records for each in Record.read(path.parent).all(Measurement)]

    try:
        wait_until(lambda: process.poll() is not None or (len(measured()) == 4 and paused()), 120)
        assert all("--model_path" in command for command in paused())
        process.kill()
    finally:
        run = workspace.finish(process)
    assert run.exit_code == -signal.SIGKILL, run.output
    assert {(w.schedule, w.success, w.turns > 1) for w in measured()} == {("interleaved", 30, True)}
    wait_until(lambda: engine.commands(running) == ["sleep 3600"], 60)
