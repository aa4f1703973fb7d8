"""Variants in turns with the original and in its place, and mistakes in naming them."""

import contextlib
import json
import signal
import sys

import psutil
import pytest
from support.workspace import Workspace, is_alive, wait_until

from recqual.core.config.configuration import configure
from recqual.core.config.selection import select
from recqual.core.config.variants import variant_names
from recqual.core.errors import InputError
from recqual.core.results.comparability import unlike_inputs
from recqual.core.results.entries import ModelUsed
from recqual.core.results.record import Record
from recqual.fixtures.remote.inputs import HostInputs


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, shared_builds):
    return Workspace(tmp_path_factory.mktemp("in place"), shared_builds)


@pytest.fixture(scope="module")
def run(workspace):
    checks = "test_ops or test_tables or test_signature or test_timeline"
    return workspace.pytest("--variant=int8", "--traces=2", "-k", checks)


def test_the_variant_is_served_and_checked_against_its_own_scores(run):
    assert run.exit_code == 0, run.output
    assert run.checks("passed").keys() == run.checks().keys()
    (vetted,) = run.report["vetted"]
    assert vetted["reference"].startswith("TensorFlow on one thread")
    (model,) = run.report["models"]
    assert {row["bytes"] for row in model["storage"] if row["is_table"]} == {2000 * 12, 2000 * 5}
    assert model["training"] is None
    served = run.kept / "inputs/wd_dcn/saved_model/1/variables/variables.data-00000-of-00001"
    assert served.stat().st_size == model["variable_file_bytes"]


def test_the_first_screen_says_that_it_is_a_variant(run):
    assert "Model wd_dcn: variant int8" in run.output
    assert "not the original" in run.notes
    assert ">variant int8</strong>" in (run.folder / "report.html").read_text()


def test_a_variant_is_other_work_than_its_original(run):
    record = Record.read(run.folder)
    (used,) = record.all(ModelUsed)
    original = used.model_copy(update={"variant": None})
    before = Record(run.folder, [original if each is used else each for each in record.entries])
    place = (used.host, "wd_dcn", "usual")
    assert list(unlike_inputs(record, place, record, place)) == []
    (unlike,) = unlike_inputs(before, place, record, place)
    assert unlike.startswith("Model wd_dcn: the original against the variant int8")


def test_an_exported_variant_keeps_its_familys_contract(workspace, run):
    built = workspace.recqual("build", "--model=wd_dcn", "--variant=int8", "--out=out")
    assert built.exit_code == 0, built.output
    again = workspace.pytest("--model=wd_dcn", "--saved-model=out", "-k", "test_ops or test_tables")
    assert again.exit_code == 0, again.output
    assert "Model wd_dcn: variant int8, supplied" in again.output


def test_a_variant_cannot_be_its_own_original(workspace):
    refused = workspace.pytest("-m", "compression", "--variant=int8")
    assert refused.exit_code == 4
    assert "Use --variants int8" in refused.output


@pytest.mark.parametrize(
    ("own", "options", "words"),
    [
        (
            "mine",
            {"variants": "fp16,int"},
            "--variants: unknown variant `int`. Did you mean `int8`",
        ),
        ("mine", {"variant": "mien"}, "--variant: unknown variant `mien`. Did you mean `mine`"),
        ("int8", {}, 'own_variants.int8: that name is taken. Choose another, such as "my_int8"'),
        ("mine", {"variant": "mine", "model": "all"}, "mine is a variant of one model"),
    ],
)
def test_a_wrong_name_is_refused_up_front(tmp_path, own, options, words):
    workspace = Workspace(tmp_path, small=False)
    workspace.write("own/saved_model.pb", "")
    workspace.configure(f'[own_variants]\n{own} = "own"\n')
    with pytest.raises(InputError, match=words):
        select(configure(tmp_path, options), contract_alone=False)
    assert variant_names(configure(tmp_path, {}).settings)[:3] == ["fp16", "int8", "pruned"]


def test_an_own_variant_travels_to_a_host(tmp_path):
    home, there = Workspace(tmp_path / "home", small=False), tmp_path / "there"
    home.write("own/1/saved_model.pb", "the variant")
    home.configure('[own_variants]\nmine = "own"\n')
    inputs = HostInputs({"recqual.toml": home.root / "recqual.toml"}, {}, [])
    inputs = inputs.for_host(configure(home.root, {}), "arm")
    for place, file in inputs.files.items():
        (there / place).parent.mkdir(parents=True, exist_ok=True)
        (there / place).write_bytes(file.read_bytes())
    arrived = configure(there, inputs.options, as_host="arm").settings.own_variants["mine"]
    assert arrived.is_relative_to(there)
    assert (arrived / "1/saved_model.pb").read_text() == "the variant"


def in_turns(root, exports, trap=""):
    """A workspace and its options. `trap` is a `case` of the shell on a worker's arguments."""
    workspace = Workspace(root, small=False)
    script = f'#!/bin/sh\ncase "$*" in {trap} esac\nexec {sys.executable} "$@"\n'
    (python := workspace.write("python", script)).chmod(0o755)
    workspace.configure(
        f'[own_variants]\nslow = "{exports / "slow"}"\nstuck = "{exports / "plain"}"\n'
        f'[modes.own]\npython = "{python}"\n'
    )
    records = workspace.write("r.tsv", "".join(f"0\t{n},{n}\n" for n in range(200)))
    return workspace, (
        *(f"--saved-model={exports / 'plain'}", f"--tsv={records}"),
        *("--profile-repeats=20", "--profile-duration=0.5"),
    )


MEASURED = ("-m", "compression", "-k", "is_measured", "--mode=own")


@pytest.mark.slow
def test_a_slow_variant_is_found_and_a_hanging_one_costs_only_itself(exports, tmp_path):
    hang = tmp_path / "hang"
    hang.touch()
    trap = f"*/stuck-2) [ -e {hang} ] && exec sleep 300;;"
    workspace, options = in_turns(tmp_path / "w", exports, trap)
    run = workspace.pytest(
        *MEASURED, *options, "--variants=slow,stuck", "--repeat=3", "--step-timeout=30"
    )
    (slow,) = run.report["variant_comparisons"]
    assert (slow["variant"], slow["speed_verdict"], slow["repeats"]) == ("slow", "worse", 3)
    assert (slow["schedule"], slow["stopped"]) == ("interleaved", "repeats")
    assert slow["speedup"]["value"] < 0.5
    series = [json.loads((run.folder / slow["files"][n]).read_text())[0] for n in (0, 6)]
    assert len({(s["first_row"], s["batch"], len(s["latency_us"])) for s in series}) == 1
    (stuck,) = run.checks("error").values()
    assert "gave no answer in 30 s" in stuck["reason"]

    hang.unlink()
    resumed = workspace.pytest(f"--resume={run.folder}")
    assert resumed.exit_code == 0, resumed.output
    kept, stuck = resumed.report["variant_comparisons"]
    assert (kept, stuck["repeats"]) == (slow, 3)
    assert resumed.output.count("own-stuck: timing") == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_no_worker_stays_paused_after_a_signal(exports, tmp_path, number):
    workspace, options = in_turns(tmp_path, exports)
    process = workspace.start("pytest", *MEASURED, *options, "--variants=slow", "--repeat=9")

    def paused():
        with contextlib.suppress(psutil.NoSuchProcess):
            children = psutil.Process(process.pid).children(recursive=True)
            return any(each.status() == psutil.STATUS_STOPPED for each in children) and children

    try:
        children = wait_until(paused)
    finally:
        process.send_signal(number)
        workspace.finish(process)
    wait_until(lambda: not any(map(is_alive, children)), 20)


@pytest.mark.slow
def test_a_mode_that_breaks_in_its_turns_fails_alone(exports, tmp_path):
    workspace, options = in_turns(tmp_path, exports, "*/comparison/*) exit 7;;")
    run = workspace.pytest(
        *("-m", "profile", "-k", "is_compared", "--mode=baseline,own", "--control", "--repeat=1"),
        *options,
    )
    (failed,) = run.checks("failed", "error").values()
    assert "own was not compared" in failed["reason"]
    assert "exited with code 7" in failed["reason"]
    (control,) = run.report["comparisons"]
    assert (control["is_control"], control["verdict"]) == (True, "inconclusive")
    assert "--repeat" in control["reason"]
