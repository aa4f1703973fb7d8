"""predictor_server runs KDNN unless a flag says not to, and a stock build exits on that flag."""

import csv
import json
import sys

import pytest
from support import fake_server

from recqual.core.config.configuration import configure
from recqual.core.config.selection import at_each_threads
from recqual.core.errors import ProcessError
from recqual.core.results.entries import Command
from recqual.hosts.host import Host
from recqual.serving.engines import serve

# It has no --help. Each start leaves the KDNN flags that it got as a line of the file `starts`.
SERVER = """
import os, sys, time
kind, flags = os.environ["KIND"], [word for word in sys.argv if "enable_kdnn" in word]
is_first = not os.path.exists("starts")
print(*flags, file=open("starts", "a"), flush=True)
if flags and kind == "stock":
    sys.exit("ERROR: unknown command line flag 'enable_kdnn'")
if (flags and kind == "mute") or (is_first and kind == "flaky") or kind == "broken":
    sys.exit(1)
if kind == "recqual":
    os.execv(sys.argv[1], sys.argv[1:])
print("Server[example::EchoServiceImpl] is serving on port=1.", flush=True)
time.sleep(600)
"""
OFF, ON = "--enable_kdnn=false", "--enable_kdnn=true"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a mode's server, behind a shell, and gives the KDNN flags of every try."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("recqual.serving.engines.binary.silent_fault", lambda _: None)
    (tmp_path / "server.py").write_text(SERVER)
    server = ["sh", "-c", f'exec {sys.executable} server.py "$@"', "sh", *fake_server.command()]

    def started(kind, name="baseline", table="", times=1):
        toml = f'[modes.{name}]\nserver = {json.dumps(server)}\nenv.KIND = "{kind}"\n{table}'
        (tmp_path / "recqual.toml").write_text(toml)
        host = Host(configure(tmp_path, {}), tmp_path, lambda _: None)
        (mode,) = at_each_threads(host.configuration, name)
        for _ in range(times):
            with serve(host, "m", lambda: tmp_path, mode, tmp_path) as running:
                assert "cannot take effect" not in running.log()
        starts = (tmp_path / "starts").read_text().splitlines()
        recorded = [each.command.split() for each in host.recorded().all(Command)]
        assert [" ".join(w for w in words if "enable_kdnn" in w) for words in recorded] == starts
        return starts

    return started


@pytest.mark.parametrize(
    ("name", "table", "flag"),
    [
        ("baseline", "", OFF),
        ("dnn", "", OFF),
        ("xla", "", OFF),
        ("kdnn", "", ON),
        ("mine", "", OFF),
        ("mine", 'base = "kdnn"', ON),
        ("mine", "env.TF_ENABLE_KDNN_OPTS = 1", ON),
        ("baseline", f'flags = ["{ON}"]', ON),
        ("kdnn", 'flags = ["--noenable_kdnn"]', "--noenable_kdnn"),
    ],
)
def test_a_server_that_has_the_flag_gets_the_modes_switch(start, name, table, flag):
    assert start("patched", name, table) == [flag]


@pytest.mark.parametrize("kind", ["stock", "mute"])
def test_a_server_that_lacks_the_flag_runs_without_it_and_is_asked_once(start, kind):
    assert start(kind, times=2) == [OFF, OFF, "", ""]


def test_recquals_own_server_is_not_left_with_a_flag_that_it_warns_of(start):
    assert start("recqual", "kdnn") == [ON, ON, ""]


def test_a_flag_that_the_user_gave_is_never_dropped(start):
    with pytest.raises(ProcessError, match="unknown command line flag"):
        start("stock", table=f'flags = ["{OFF}"]')


@pytest.mark.parametrize("kind", ["flaky", "broken"])
def test_a_crash_is_not_taken_for_a_missing_flag(start, kind):
    with pytest.raises(ProcessError, match="exited with code 1 before it was ready"):
        start(kind)


def test_a_run_passes_the_flag_and_the_shells_switches_reach_no_mode(workspace):
    seen = 'echo "$0 $TF_ENABLE_ONEDNN_OPTS $TF_ENABLE_KDNN_OPTS" >>seen; exec "$@"'
    tables = {"mine": "", "fast": "env.TF_ENABLE_ONEDNN_OPTS = 1\n"}
    workspace.configure(
        "".join(
            f"[modes.{name}]\n{table}"
            f"server = {json.dumps(['sh', '-c', seen, name, *fake_server.command(scores=False)])}\n"
            for name, table in tables.items()
        )
    )
    load = ["--qps=20", "--duration=0.5", "--warmup=0", "--batch=2", "--timeout-ms=20000"]
    chosen = ["-m", "serving", "--mode=mine,fast", "--repeat=1", "--retries=0"]
    shell = {"TF_ENABLE_ONEDNN_OPTS": "1", "TF_ENABLE_KDNN_OPTS": "1"}
    run = workspace.finish(workspace.start("pytest", *chosen, *load, env=shell))
    assert set((workspace.root / "seen").read_text().splitlines()) == {"mine 0 0", "fast 1 0"}
    servers = [each["command"] for each in run.report["commands"] if "seen" in each["command"]]
    assert {OFF in command for command in servers} == {True}
    with (run.folder / "wd_dcn/results.csv").open() as file:
        columns = {row["mode"]: row["dnn"] for row in csv.DictReader(file)}
    assert columns == {"mine": "false", "fast": "true"}
    assert [each["flags"] for each in run.report["modes"]] == [[OFF], [OFF]]
