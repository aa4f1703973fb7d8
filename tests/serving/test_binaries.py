"""The users' C++ pair: stand-ins with its faults, its recorded logs, and our own executables."""

import csv
import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import records
from support.workspace import BIN, REPOSITORY, Workspace

from recqual.analysis.client_log import read_client_log
from recqual.analysis.protos import SavedModel
from recqual.analysis.tsv import Records
from recqual.builders.binaries import prepare_binaries
from recqual.core.config.configuration import configure
from recqual.core.config.modes import Mode
from recqual.core.config.selection import at_each_threads, select
from recqual.core.errors import Inconclusive, InputError, ProcessError
from recqual.core.results.record import Record
from recqual.hosts.host import Host
from recqual.reports.user_files import user_files
from recqual.serving import priming
from recqual.serving.activity import judge_activity
from recqual.serving.client.result import Outcome
from recqual.serving.collectors.latency import shortfall
from recqual.serving.engines import serve
from recqual.serving.engines.server import Server
from recqual.serving.load.brpc_client import in_whole_seconds
from recqual.serving.load.clients import run_load
from recqual.serving.load.figures import load_figures
from recqual.serving.load.plan import Load
from recqual.serving.model_under_test import ModelUnderTest

SERVER = [sys.executable, str(REPOSITORY / "tests/support/predictor_stand_in.py")]
CLIENT = [sys.executable, str(REPOSITORY / "tests/support/brpc_client_stand_in.py")]
QUICK = ["--duration=1", "--warmup=0", "--timeout-ms=20000", "--retries=0"]


def host_in(folder, toml="", **options):
    (folder / "recqual.toml").write_text(f"format = 1\n{toml}")
    entries = []
    host = Host(configure(folder, options), folder, entries.append)
    host.notes = lambda: " ".join(getattr(each, "text", "") for each in entries)
    return host


def export(folder, signatures):
    """The least that is a SavedModel. `signatures` gives each one's input keys."""
    model = SavedModel()
    graph = model.meta_graphs.add()
    graph.meta_info_def.tags.append("serve")
    graph.graph_def.node.add(name="x", op="Placeholder")
    for name, keys in signatures.items():
        graph.signature_def[name].outputs["score"].name = "x:0"
        for key in keys:
            graph.signature_def[name].inputs[key].name = "x:0"
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    return folder


SOUND = {"serving_default": ["model_input"]}


@pytest.mark.parametrize(
    ("signatures", "flags", "why"),
    [
        (SOUND, ["--lose_model"], "its model:\n.*fail: NOT_FOUND\n  load from SavedModel fail"),
        (SOUND | {"__saved_model_init_op": []}, [], "`__saved_model_init_op`, which cannot be"),
        (SOUND | {"train": ["model_input"]}, [], r"has 2 \(`serving_default`, `train`\)"),
        ({"serving_default": ["examples"]}, [], "would give `examples` filler values"),
        (SOUND, ["--no_such_flag=1"], "exited with code 1 before it was ready\n.*no_such_flag"),
    ],
    ids=["not loaded", "init op", "two signatures", "other key", "unknown flag"],
)
def test_a_server_that_only_looks_healthy_is_refused(tmp_path, signatures, flags, why):
    mode = Mode(name="m", label="m", server=SERVER, flags=flags)
    started = serve(host_in(tmp_path), "m", lambda: export(tmp_path, signatures), mode, tmp_path)
    with pytest.raises(ProcessError, match=why), started:
        pass


def replayed(folder, name, load, exit_code=0, **options):
    """What is made of a client that prints a recording of the real one."""
    script = f'cat "$0" >&2; exit {exit_code}'
    client = ["sh", "-c", script, str(REPOSITORY / f"tests/data/brpc/client_{name}.log")]
    host = host_in(folder, f"client = {json.dumps(client)}", **options)
    (folder / "data.tsv").write_text("id\tmodel_input\n1\ta\n")
    subject = ModelUnderTest(
        host,
        SimpleNamespace(name="m", benchmark=None, inputs=None),
        "c",
        Records(folder / "data.tsv"),
        None,
    )
    server = Server("127.0.0.1:1", Mode(name="m", label="m"), None, 1)
    return run_load(subject, [server], load, folder)[0], host


def theirs(qps, duration_s, **more):
    return Load(qps, duration_s, 0, 1000, from_brpc_client=True, **more)


def test_what_the_client_does_not_print_is_null(tmp_path):
    result, _ = replayed(tmp_path, "ok_2s", theirs(100, 2))
    figures = load_figures([result])
    assert (figures["total"], figures["success"]) == (200, 200)
    assert figures["actual_qps"] == 100  # over the offered window
    assert figures["latency_us"].model_dump() == {
        "p999": None,
        "max": None,
        "mean": 594.86,
        "p50": None,
        "p95": None,
        "p99": 1249,
    }
    assert [figures[k] for k in ("records_per_s", "send_lateness_p99_us", "tsv_wraps")] == [
        None
    ] * 3
    assert shortfall(result) is None


def test_a_fixed_batch_gives_records_a_second(tmp_path):
    result, _ = replayed(tmp_path, "ok_2s", theirs(100, 2), batch="40")
    assert load_figures([result])["records_per_s"] == 4000


def test_a_client_that_sent_too_few_is_found_out(tmp_path):
    result, _ = replayed(tmp_path, "ok_2s", theirs(200, 2))
    assert shortfall(result) == "the client offered only 50% of 200 QPS"


@pytest.mark.parametrize(
    ("name", "load", "outcome", "count"),
    [
        ("dead_port", theirs(10, 2), Outcome.RPC_ERROR, 20),
        ("dead_port_each_latency", theirs(2, 1), Outcome.CONNECTION, 2),
        ("timeout", theirs(1, 1), Outcome.TIMEOUT, 1),
        ("drops", theirs(50, 2), Outcome.DROPPED, 83),
    ],
)
def test_exit_0_hides_no_failure(tmp_path, name, load, outcome, count):
    result, _ = replayed(tmp_path, name, load)
    figures = load_figures([result])
    assert (result.outcome == outcome).sum() == figures["failure"] == count
    assert sum(figures["causes"].values()) == count
    assert figures["latency_us"].p99 is None


def test_results_csv_has_the_p99_that_the_client_printed_despite_drops(tmp_path):
    figures = load_figures([replayed(tmp_path, "drops", theirs(50, 2))[0]])
    printed = read_client_log((REPOSITORY / "tests/data/brpc/client_drops.log").read_text())
    point = records.point(client="brpc_client", **figures)
    files = dict(user_files(Record(tmp_path, [records.started(), point, records.ended()])))
    (row,) = csv.DictReader(files[Path("wd_dcn/results.csv")].splitlines())
    assert (float(row["p99_latency_us"]), row["dropped"]) == (printed.p99_latency_us, "83")


def test_the_false_drops_of_a_closed_loop_are_no_failures(tmp_path):
    result, host = replayed(tmp_path, "unlimited_qps", theirs(0, 1))
    figures = load_figures([result])
    assert [figures[k] for k in ("total", "success", "failure", "dropped")] == [4194, 4194, 0, 0]
    assert "counts each wait for a reply as a dropped request" in host.notes()


@pytest.mark.parametrize(
    ("name", "exit_code", "load", "why"),
    [
        ("missing_tsv", 255, theirs(1, 1), "code 255 and printed no summary\n.*Failed to open"),
        ("unknown_flag", 0, theirs(1, 1), "code 0 and printed no summary"),
        ("ok_2s", 3, theirs(100, 2), "exited with code 3"),
        ("ok_2s", 0, theirs(100, 2, needs_each_latency=True), "0 latencies for 200.*--log_each"),
    ],
)
def test_a_client_without_a_usable_result_is_an_error(tmp_path, name, exit_code, load, why):
    with pytest.raises(ProcessError, match=why):
        replayed(tmp_path, name, load, exit_code)


def test_a_searched_load_is_rounded_to_what_the_clients_take():
    load = in_whole_seconds(Load(13.7, 1.2, 0.5, 1000))
    assert (load.qps, load.duration_s, load.warmup_s) == (13.7, 2, 1)


@pytest.mark.parametrize(
    ("option", "why"),
    [
        ({"duration": "2.5"}, "--duration: brpc_client takes whole seconds, not 2.5. Use 3"),
        ({"arrivals": "poisson"}, "--arrivals works with recqual's client alone"),
        ({"client": "no-such-client"}, "--client: cannot run no-such-client"),
    ],
)
def test_what_their_client_cannot_do_is_refused_at_once(tmp_path, option, why):
    with pytest.raises(InputError, match=why):
        select(configure(tmp_path, {"client": "sh"} | option), contract_alone=False)


def building(script):
    command = json.dumps(["sh", "-c", script])
    return f'[modes.m]\nserver = ["bazel-bin/server"]\n[binaries]\ncommand = {command}\n'


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("echo no compiler; exit 2", "build of server exited with code 2\n  no compiler\n  log: "),
        ("true", "succeeded, but did not make .*bazel-bin/server"),
    ],
)
def test_a_build_that_gives_no_binary_is_an_error(tmp_path, script, why):
    host = host_in(tmp_path, building(script), mode="m")
    with pytest.raises(ProcessError, match=why):
        prepare_binaries(host, select(host.configuration, False).modes)


def test_missing_binaries_are_built_once_and_the_log_is_kept(tmp_path):
    host = host_in(
        tmp_path, building("mkdir bazel-bin; cp /bin/true bazel-bin/server; echo made"), mode="m"
    )
    for _ in range(2):
        prepare_binaries(host, select(host.configuration, False).modes)
    assert [log.read_text() for log in tmp_path.glob("binaries*/build.log")] == ["made\n"]


def configure_pair(workspace, client, **flags_by_mode):
    tables = (
        f"[modes.{name}]\nserver = {json.dumps(SERVER)}\nflags = {json.dumps(flags)}\n"
        for name, flags in flags_by_mode.items()
    )
    workspace.configure(f"client = {json.dumps(client)}\n{''.join(tables)}")


@pytest.fixture(scope="module")
def pair(tmp_path_factory, shared_builds):
    """Three modes under their client, on a TSV that it would misread."""
    workspace = Workspace(tmp_path_factory.mktemp("pair"), shared_builds)
    seen = workspace.root / "seen"
    configure_pair(
        workspace,
        [*CLIENT, "--thread_num=16", "--attachment=theirs"],
        light=["--cpu_ms=2", f"--seen={seen}"],
        heavy=["--cpu_ms=20"],
        failing=["--fails_from=theirs"],
    )
    workspace.write("no header.tsv", '1\t"g=1"\textra\r\n2\tg=2\textra\r\n')
    arguments = (
        "--model=wd_dcn",
        "--tsv=no header.tsv",
        "--mode=light,heavy,failing",
        "--repeat=1",
    )
    return workspace.pytest("-m", "serving", *QUICK, "--qps=9.5", *arguments), seen


def test_a_failed_inference_fails_though_their_client_counts_a_success(pair):
    run, _ = pair
    (failed,) = run.checks("failed").values()
    assert (run.exit_code, failed["mode"]) == (1, "failing")
    assert "10 × brpc_client counted a success, but the server logged" in failed["reason"]


def test_their_client_sends_the_records_that_recqual_reads(pair):
    assert set(pair[1].read_bytes().split(b"\n")) == {b"g=1", b"g=2", b""}


def test_modes_are_compared_by_request_and_the_report_says_why(pair):
    run, _ = pair
    (headline,) = (c for c in run.report["comparisons"] if c["headline"] and c["ratio"])
    assert (headline["candidate"], headline["metric"]) == ("heavy", "cpu_per_request")
    assert headline["ratio"] > 2
    page = (run.folder / "report.html").read_text()
    assert "batches differed between modes" in run.notes
    assert "batches differed between modes" in page
    assert "Stability not judged" in page


def test_the_users_files_hold_their_clients_figures(pair):
    run, _ = pair
    (results,) = run.folder.rglob("results.csv")
    light = next(csv.DictReader(results.read_text().splitlines()))
    assert (light["mode"], light["total"], light["failure"]) == ("light", "10", "0")
    assert float(light["p99_latency_us"]) >= 2000
    assert "client_thread_num=16\n" in results.with_name("metadata.txt").read_text()


@pytest.mark.slow
def test_our_own_executables_stand_in_for_both_with_a_bound_and_a_timeline(workspace):
    server, client = (json.dumps([str(BIN / f"recqual-{name}")]) for name in ("server", "client"))
    workspace.configure(f"client = {client}\n[modes.baseline]\nserver = {server}\n")
    run = workspace.pytest(
        "-m",
        "serving or timeline",
        *QUICK,
        "--qps=5",
        "--batch=2",
        "--slo-p99-ms=0.01",
        "--traces=1",
    )
    (failed,) = run.checks("failed").values()
    assert "5 of 5 requests were over it" in failed["reason"]
    (window,) = run.report["measurements"]
    assert window["client"] == "brpc_client"
    assert window["latency_us"]["p50"] > 0
    assert window["cpu"]["us_per_record"] > 0
    assert json.loads((run.folder / run.report["timelines"][0]["chrome_trace"]).read_text())
    commands = " ".join(each["command"] for each in run.report["commands"])
    assert "--log_each_latency=true" in commands
    assert "--listen_addr=127.0.0.1:" in commands


def test_the_example_set_up_loads_with_its_build_command(tmp_path):
    text = (REPOSITORY / "examples/recqual.toml").read_text()
    live, _, commented = text.partition("# [binaries]")
    (tmp_path / "recqual.toml").write_text(live + "[binaries]" + commented.replace("\n# ", "\n"))
    configuration = configure(tmp_path, {"mode": "baseline,dnn,opt"})
    selected = select(configuration, contract_alone=False).modes
    assert [mode.env["TF_ENABLE_ONEDNN_OPTS"] for mode in selected] == ["0", "1", "1"]
    assert configuration.settings.binaries.command[0] == "bazel"


@pytest.mark.parametrize(
    ("name", "log", "active"),
    [
        ("dnn", "", None),
        ("opt", "-- Add node: [_FusedMatMul] dense", True),
        ("opt", "", False),
        ("annc", "ANNCOptimizer graph rewrite completed successfully", True),
        ("annc", "ANNCOptimizer graph rewrite completed successfully\ncompile_failed", False),
    ],
)
def test_the_example_asks_for_evidence_that_its_flags_produce(name, log, active):
    configuration = configure(REPOSITORY / "examples", {})
    (mode,) = at_each_threads(configuration, name)
    assert judge_activity(mode, [["MatMul"]], [log])[0] is active


def test_the_example_does_not_measure_anncs_compiler(monkeypatch, tmp_path):
    """The stand-in takes 7 s to compile a new shape: a second for each of the fewest kernels."""
    sizes, tsv = [], tmp_path / "one.tsv"
    tsv.write_text("id\tmodel_input\n0\tg=1\n")
    monkeypatch.setattr(priming, "time", SimpleNamespace(monotonic=lambda: 7 * len({*sizes})))

    def prime(options):
        configuration = configure(REPOSITORY / "examples", options)
        (mode,) = at_each_threads(configuration, "annc")
        subject = SimpleNamespace(host=configuration, records=Records(tsv))
        server = SimpleNamespace(mode=mode, predict=lambda batch: sizes.append(len(batch)))
        priming.prime(subject, [server])
        return mode, configuration.settings.batches.sizes

    text = (REPOSITORY / "examples/recqual.toml").read_text()
    mode, measured = prime({"batch": re.search(r"annc_off,annc .*--batch (\S+)", text)[1]})
    assert sizes == list(measured) == [100]
    with pytest.raises(Inconclusive, match="--batch"):
        prime({})
    events = "compiled", "hit", "compile_failed"
    logged = [e for e in events if re.search(mode.compile_log, f"[ANNC-JIT-CACHE] {e} key=1")]
    assert logged == ["compiled"]
