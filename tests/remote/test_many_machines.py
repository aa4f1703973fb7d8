"""Whole runs over two real ssh servers, neither of which can see the controller's workspace."""

import csv
import json
import re
import shutil
import signal
import sys
from types import SimpleNamespace
from urllib.parse import unquote

import psutil
import pytest
from support import fake_server
from support.modes import modes, own_wd_dcn
from support.sshd import Machines
from support.workspace import Workspace, is_alive, wait_until

from recqual.core.results.entries import Capacity
from recqual.core.results.record import Record
from recqual.core.results.runs import compare_runs
from recqual.reports import side_by_side
from recqual.reports.draw import draw, summary
from recqual.reports.renderers import markdown
from recqual.reports.sections import hosts

BOTH = ["--dist", "each", "--tx", "ssh=arm", "--tx", "ssh=x86"]
QUICK = ["--duration=0.3", "--warmup=0", "--batch=2", "--timeout-ms=20000", "--retries=0"]

OWN_TESTS = """
import fcntl, os, pathlib, time
import pytest
from beside import CONTROLLER, MEETING

pytestmark = pytest.mark.serving

def test_sees_no_controller():
    assert os.listdir(CONTROLLER) == []

def test_is_alone_here_while_the_other_host_times_too(recqual_host):
    with open("locks/machine.lock") as lock, pytest.raises(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    pathlib.Path(MEETING, recqual_host.name).touch()
    deadline = time.monotonic() + 200
    while len(os.listdir(MEETING)) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.05)
"""

STUCK_ON_X86 = """
import pathlib, time
import pytest

pytestmark = pytest.mark.serving

def test_own_first(saved_model, tsv):
    assert "supplied" in saved_model.parts and "supplied" in tsv.parts

def test_own_stuck(recqual_host, server):
    if recqual_host.name == "x86":
        pathlib.Path("stuck").touch()
        time.sleep(300)

def test_own_last(family):
    assert family.name == "wd_dcn"
"""

WAITS = """
import pathlib, time

def test_waits(recqual_host):
    pathlib.Path("waits.now").touch()
    time.sleep(300)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory, shared_builds):
    base = tmp_path_factory.mktemp("machines")
    workspace = Workspace(base / "work space", shared_builds)
    own_wd_dcn(workspace)
    machines = Machines(base / "ssh", ["arm", "x86"], hidden=workspace.root)
    folders = {
        "arm": machines.homes["arm"] / "recqual-work/arm",
        "x86": machines.homes["x86"] / "own folder",
    }
    for folder in folders.values():  # as if each host had built the model before
        (folder / "modelzoo/wd_dcn").mkdir(parents=True)
        (folder / "modelzoo/wd_dcn/result").symlink_to(shared_builds)
    slower = json.dumps(fake_server.command(scores_from_g=True, cpu_ms_per_record=18))
    settings = (
        'mode = ["fake"]\n'
        + modes(fake={"scores_from_g": True, "cpu_ms_per_record": 6})
        + f'[hosts.x86]\nfolder = "~/own folder"\n[hosts.x86.modes.fake]\nserver = {slower}\n'
    )

    def start(program, *arguments, more=""):
        workspace.configure(settings + more)
        return workspace.start(program, *arguments, env=machines.env)

    yield SimpleNamespace(
        base=base, workspace=workspace, machines=machines, folders=folders, start=start
    )
    machines.stop()


@pytest.fixture(scope="module")
def run(site):
    meeting, workspace = site.base / "meeting", site.workspace
    meeting.mkdir()
    workspace.write("checks/test_own.py", OWN_TESTS)
    workspace.write(
        "checks/beside.py", f"CONTROLLER, MEETING = {str(workspace.root)!r}, {str(meeting)!r}"
    )
    started = site.start("pytest", "-m", "serving", *BOTH, *QUICK, "--qps=20", "--repeat=3")
    finished = workspace.finish(started)
    assert finished.exit_code == 0, finished.output
    for folder in site.folders.values():
        shutil.rmtree(folder / "reports")
    return finished


def verdicts(run, host):
    own = (each for each in run.report["checks"] if each["host"] == host)
    return {each["id"].partition("::")[2].partition("[")[0]: each["verdict"] for each in own}


def test_each_host_makes_every_check_alone_and_at_the_same_time_as_the_other(run):
    assert verdicts(run, "arm") == verdicts(run, "x86")
    assert verdicts(run, "arm")["test_sees_no_controller"] == "passed"
    assert verdicts(run, "arm")["test_is_alone_here_while_the_other_host_times_too"] == "passed"
    assert {each["host"] for each in run.report["machines"]} == {"arm", "x86"}
    assert {each["state"] for each in run.report["remote_hosts"]} == {"finished"}
    # The fake server's scores match only the workspace's own reference.py.
    assert [each["scores"] for each in run.report["vetted"]] == ["match", "match"]


def test_the_evidence_is_in_the_run_folder_and_the_report_can_be_drawn_elsewhere(run, tmp_path):
    moved = shutil.copytree(run.folder, tmp_path / "moved")
    (moved / "report.html").unlink()
    assert draw(moved).name == "qualified"
    page = (moved / "report.html").read_text()
    links = {unquote(each) for each in re.findall(r'href="(hosts/[^"]+)"', page)}
    for each in run.report["measurements"]:
        assert each["requests_file"].startswith(f"hosts/{each['host']}/wd_dcn/")
        assert each["requests_file"] in links
    assert {each["log"] for each in run.report["commands"]} <= links
    assert all((moved / link).is_file() for link in links)
    assert not list(moved.glob("hosts/*/inputs"))
    assert "--dist=each --tx ssh=x86" in page

    def rows(path):
        return [row["mode"] for row in csv.DictReader((moved / path).read_text().splitlines())]

    assert sorted(rows("wd_dcn/results.csv")) == ["fake@arm", "fake@x86"]
    assert rows("hosts/x86/wd_dcn/results.csv") == ["fake"]


def test_hosts_are_compared_with_intervals(run):
    (headline,) = [each for each in run.report["host_comparisons"] if each["headline"]]
    assert (headline["baseline_host"], headline["host"]) == ("arm", "x86")
    assert headline["low"] < headline["ratio"] < headline["high"]
    assert 1.5 < headline["ratio"] < 4  # its server burns three times the CPU
    assert f"{headline['ratio']:.3f} {headline['low']:.3f} to " in " ".join(run.output.split())
    assert "arm and x86 have the same hostname" in run.output
    assert "server command" in (run.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("unlike", "said"),
    [("load", "20 QPS against 7 QPS. Each host calibrated"), ("work", "made from other settings")],
)
def test_unlike_work_gets_no_ratio(run, unlike, said):
    record = Record.read(run.folder)
    record.started.settings["qps"].value = None
    for entry in record.entries:
        if getattr(entry, "host", None) == "x86":
            if unlike == "load" and hasattr(entry, "target_qps"):
                entry.target_qps = 7
            if unlike == "work" and entry.kind == "model":
                entry.work = "other"
    text = summary(record, 300, colour=False)
    assert "No ratio of x86 to arm" in text
    assert said in text
    assert re.search(r"CPU per record, µs +[\d,.]+ +[\d,.]+ +– +–\n", text)
    assert not re.search(r"\d\.\d{3} +\d\.\d{3} to ", text)


@pytest.mark.parametrize("verdict", ["passed", "inconclusive"])
def test_only_confirmed_capacities_get_a_ratio(run, verdict):
    record = Record.read(run.folder)
    alike = {"model": "wd_dcn", "case": "usual", "mode": "fake", "reason": ""}
    alike |= {"cpu_target_pct": 60, "slo_p99_ms": None}
    record.entries[-1:-1] = [
        Capacity(host="arm", verdict="passed", qps=100, **alike),
        Capacity(host="x86", verdict=verdict, qps=150, **alike),
    ]
    text = markdown.render(hosts.section(record))
    expected = "150.0 | 1.500" if verdict == "passed" else "– | –"
    assert f"| QPS | 100.0 | {expected} | – |" in text
    assert ("no interval: each run made only one search" in text) == (verdict == "passed")


def test_two_runs_are_compared_host_by_host(run):
    old, new = Record.read(run.folder), Record.read(run.folder)
    new.started.run_id = "later"
    tables = side_by_side.of_runs(compare_runs(old, new), 5)
    assert sorted(each.title.rpartition(" on ")[2] for each in tables) == ["arm", "x86"]
    assert {each.lines[0].ratio for each in tables} == {"1.000"}


def test_lost_hosts_make_the_run_incomplete_and_the_other_goes_on(site, run, shared_builds):
    workspace = site.workspace
    workspace.write("modelzoo/wd_dcn/test_stuck.py", STUCK_ON_X86)
    used = {
        kind: run.report[kind][0]["path"].partition("/result/")[2] for kind in ("models", "data")
    }
    shutil.copytree(shared_builds / used["models"], workspace.root / "export")
    shutil.copy(shared_builds / used["data"], workspace.root / "own.tsv")
    supplied = ["--model", "wd_dcn", "--saved-model", "export", "--tsv", "own.tsv"]
    chosen = ["-m", "serving", "-k", "test_own", *supplied]
    process = site.start("recqual", "qualify", *chosen, *BOTH, "--tx", "ssh=down")
    try:
        wait_until(lambda: (site.folders["x86"] / "stuck").exists() or process.poll() is not None)
        there = site.machines.processes("x86")
        assert any("fake_server" in " ".join(each.cmdline()) for each in there)
        (ssh,) = [
            each for each in psutil.Process(process.pid).children() if "x86" in each.cmdline()
        ]
        ssh.send_signal(signal.SIGKILL)
    finally:
        lost = workspace.finish(process)
        (workspace.root / "modelzoo/wd_dcn/test_stuck.py").unlink()

    assert (lost.exit_code, lost.report["verdict"]) == (2, "incomplete"), lost.output
    assert "Host x86 was lost: the connection ended in mid-run" in lost.report["reason"]
    assert re.search(r"Host down was lost: ssh could not .*refused", lost.report["reason"])
    assert "Traceback" not in lost.output
    assert list(verdicts(lost, "arm").values()) == ["passed"] * 3
    assert verdicts(lost, "x86") == {"test_own_first": "passed"}
    assert [each["host"] for each in lost.report["never_ran"]] == ["x86", "x86"]
    assert not (site.folders["arm"] / "checks/test_own.py").exists()  # the earlier run's
    wait_until(lambda: not any(map(is_alive, there)) and not site.machines.processes("arm"))

    resumed = workspace.pytest(f"--resume={lost.folder}")
    assert resumed.exit_code == 4
    assert "was made on other machines" in resumed.output


def test_an_interrupted_controller_ends_the_work_on_its_hosts_before_it_exits(site):
    site.workspace.write("waits/test_waits.py", WAITS)
    process = site.start("pytest", "waits/test_waits.py", "--dist=each", "--tx=ssh=arm")
    try:
        wait_until(
            lambda: (site.folders["arm"] / "waits.now").exists() or process.poll() is not None
        )
        there = [each for each in site.machines.processes("arm") if "sshd" not in each.name()]
        process.send_signal(signal.SIGINT)
    finally:
        stopped = site.workspace.finish(process)
        shutil.rmtree(site.workspace.root / "waits")
    assert (stopped.exit_code, stopped.report["verdict"]) == (2, "incomplete"), stopped.output
    assert stopped.report["reason"].startswith("Stopped by SIGINT. Of 1 check: 1 never ran")
    assert there
    assert not any(map(is_alive, there))


def test_a_run_that_reaches_no_host_is_incomplete(site):
    alone = site.workspace.finish(site.start("pytest", "--dist=each", "--tx=ssh=down"))
    assert (alone.exit_code, alone.report["verdict"]) == (2, "incomplete"), alone.output
    assert alone.report["reason"].startswith("Host down was lost")


def test_hosts_that_cannot_do_the_run_say_why_before_anything_starts(site):
    older = site.base / "older"
    (older / "recqual").mkdir(parents=True)
    (older / "recqual/__init__.py").write_text('__version__ = "0.0.1"')
    for name, line in {"bare": f"{sys.executable} -S", "old": f"{sys.executable} -S"}.items():
        script = site.base / name
        script.write_text(f'#!/bin/sh\nPYTHONPATH={older if name == "old" else ""} {line} "$@"\n')
        script.chmod(0o755)
    (site.base / "taken").mkdir()
    (site.base / "taken/recqual.toml").write_text("# the user's own")
    tables = {
        "bare": (f'python = "{site.base}/bare"', "has no recqual. Install recqual"),
        "old": (f'python = "{site.base}/old"', "has recqual 0.0.1, and this machine has"),
        "none": ('python = "/no/python"', "cannot run its Python"),
        "lacks": ('modes.fake.server = ["~/predictor"]', "cannot run .*/homes/arm/predictor"),
        "taken": (f'folder = "{site.base}/taken"', "recqual.toml is not recqual's"),
    }
    more = "".join(f"[hosts.{name}]\n{table}\n" for name, (table, _) in tables.items())
    each_tx = [f"--tx=ssh=arm//id={name}" for name in tables]
    before = list(site.workspace.root.glob("reports/runs/*"))
    refused = site.workspace.finish(site.start("pytest", "--dist=each", *each_tx, more=more))
    assert refused.exit_code == 4, refused.output
    for name, (_, said) in tables.items():
        assert re.search(f"host {name}: .*{said}", refused.output), refused.output
    assert "Traceback" not in refused.output
    assert list(site.workspace.root.glob("reports/runs/*")) == before
    assert (site.base / "taken/recqual.toml").read_text() == "# the user's own"
