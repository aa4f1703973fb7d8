"""Marked secrets, records, words and weights go through each marker and command that takes them."""

import json
import shutil
import sys

import numpy as np
import pytest
from support import marks
from support.fake_server import FakeServer
from support.modes import modes
from support.workspace import REPOSITORY, Workspace

from recqual.analysis import quoting
from recqual.analysis.records import counts_to_show
from recqual.analysis.tsv import Records
from recqual.core.config.tolerances import Parity
from recqual.serving.client.result import LoadResult
from recqual.serving.parity.comparing import differences

SECRET = f"{marks.STEM}-hunter2"  # found as a word is
QUICK = """
qps = [40]
batch = "4"
duration = 0.3
warmup = 0
confirm_duration = 0.3
timeout_ms = 20000
repeat = 1
retries = 0
budget = 1
traces = 1
timeline_batch = 4
profile_batches = [4]
profile_repeats = 5
profile_warmup = 1
profile_duration = 0.1
"""
OWN_TEST = """
def test_mine(records, predict):
    print(records[0])
    assert records[1] == b""
"""
# Each of these puts one leak back.
LEAKS = {
    "masks": "from recqual.analysis import quoting\nquoting.Mask.__call__ = lambda _, t, __: t",
    "copies": "from recqual.hosts.handing_over import Supplied\n"
    "Supplied._cleaned = lambda _, file: file.read_bytes()",
}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return marks.plant(tmp_path_factory.mktemp("planted"))


@pytest.fixture
def space(tmp_path):
    workspace = Workspace(tmp_path / "work space", small=False)
    env = f'env = {{ DB_PASSWORD = "{SECRET}", DB_URL = "pg://me:{SECRET}@db/x" }}\n'
    talkative = {"tells_all": True, "toml": f'{env}flags = ["--password={SECRET}"]'}
    tables = f'[modes.other]\n{env}vary = {{ DB_URL = ["pg://u:{SECRET}@db", "x"] }}\n'
    under_load = talkative | {"scores": False, "first_attempt": "fail_every=3"}
    workspace.configure(
        QUICK + tables + modes(failing=talkative | {"fail_every": 1}, late=under_load)
    )
    return workspace


def supplied(planted):
    return [f"--saved-model={planted.served}", f"--tsv={planted.tsv}"]


@pytest.mark.slow
def test_no_mark_is_in_anything_that_is_handed_over(space, planted, tmp_path):
    space.write("test_mine.py", OWN_TEST)
    every = "contract or preflight or serving or timeline or capacity or profile or compression"
    more = [f"--labelled={planted.labelled}", f"--reference={planted.frozen}", "--variants=fp16"]
    more += [f"--save-op={','.join(marks.NODES)}", *["--flame"] * bool(shutil.which("perf"))]
    runs = [
        space.pytest(*supplied(planted), "-m", f"{every} or ops", *more),
        space.pytest(*supplied(planted), "-m", "serving or tune", "--mode=other"),
        space.pytest(*supplied(planted), "-m", "serving", "--mode=failing,late"),
        space.pytest(*supplied(planted), "test_mine.py"),
    ]
    first, tuned, failing, own = (run.report for run in runs)
    made = ("points", "timelines", "capacities", "profiles", "variant_comparisons", "ops")
    assert [name for name in made if not first[name]] == [], runs[0].output
    assert (len(first["op_profiles"][0]["saved"]), len(tuned["tunings"])) == (4, 1)
    assert (failing["verdict"], own["verdict"]) == ("failed", "failed")
    assert "the pretend model refuses" in failing["measurements"][0]["server_said"]
    assert LoadResult.load(runs[0].folder / first["measurements"][0]["requests_file"]).rows == 200
    assert (runs[0].folder / first["timelines"][0]["runmeta"]).is_file()

    out = tmp_path / "out"
    commands = [
        ("compare", runs[0].folder, runs[1].folder, "--allow-unlike", "--out", out / "two.html"),
        ("history", "--out", out / "history.html"),
        ("notes", runs[0].folder, "--into", out / "notes.md"),
        ("report", runs[1].folder),
        ("twin", planted.frozen, "--name", "of_frozen"),
        ("twin", planted.named, "--name", "of_export"),
        ("fit", planted.tsv, "--model", "mine", "--case", "real"),
    ]
    space.write("modelzoo/mine/model.toml", marks.FAMILY)
    space.write(out / "notes.md", "")
    for command in commands:
        done = space.recqual(*command)
        assert done.exit_code == 0, done.output
    twin = space.pytest("-m", "profile", "--model=of_export", f"--reference={planted.named}")
    assert twin.report["fidelity"], twin.output

    families = (space.root / "modelzoo" / name for name in ("of_frozen", "of_export", "mine"))
    for folder in space.root / "reports", out, *families:
        assert marks.marks_in(folder) == {}
    # The marks did pass through, and the search finds each kind.
    assert marks.kinds_in(runs[0].kept) == {"word", "id", "weight", "float"}
    assert any(name.endswith("server.log") for name in marks.marks_in(runs[2].kept))
    assert space.recqual("clean").exit_code == 0
    assert marks.marks_in(space.root).keys() == {"recqual.toml"}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_leak_that_is_put_back_is_found(space, planted, leak):
    space.write("conftest.py", LEAKS[leak])
    run = space.pytest(*supplied(planted), "-m", "parity", "--mode=failing")
    found = marks.marks_in(run.folder)
    assert any(name.endswith("server.log") for name in found), run.output


def test_brpc_client_gets_its_copy_of_the_records_elsewhere(space, planted):
    headless = space.write("headless.tsv", planted.tsv.read_text().partition("\n")[2])
    client = [sys.executable, str(REPOSITORY / "tests/support/brpc_client_stand_in.py")]
    space.configure(f"{QUICK}client = {json.dumps(client)}\n")
    options = ["-m", "serving", "--duration=1", "--confirm-duration=1"]
    run = space.pytest(f"--saved-model={planted.served}", f"--tsv={headless}", *options)
    assert run.report["points"][0]["client"] == "brpc_client"
    assert marks.marks_in(run.folder) == {}
    assert any(name.endswith("client.tsv") for name in marks.marks_in(run.kept))


def test_an_inherited_secret_that_a_server_logs_is_withheld(workspace):
    workspace.configure(modes(talks={"tells_all": True}))
    options = ["-m", "parity", "--mode=talks", "--duration=0.3"]
    run = workspace.finish(workspace.start("pytest", *options, env={"DB_PASSWORD": SECRET}))
    assert "withheld-" in next(run.folder.rglob("server.log")).read_text()
    assert marks.marks_in(run.folder) == {}


def test_an_endpoints_errors_under_load_quote_no_record(space, planted):
    with FakeServer(tells_all=True, fail_every=9) as server:
        options = [f"--endpoint=http://{server.address}", "--served-name=wd_dcn", "--duration=1"]
        run = space.pytest("-m", "serving", f"--tsv={planted.tsv}", *options)
    assert "the pretend model refuses" in " ".join(run.report["points"][0]["causes"]), run.output
    assert marks.marks_in(run.folder) == {}


@pytest.mark.parametrize("form", ['{{"w": "{}", "u": "a?b=1"}}', "{}AAA="], ids=["json", "base64"])
def test_what_stands_before_an_equals_sign_is_not_always_a_key(tmp_path, form):
    lines = "".join(f"{n}\t{form.format(word)}\n" for n, word in enumerate(marks.WORDS))
    (path := tmp_path / "a.tsv").write_text(f"id\tmodel_input\n{lines}")
    assert counts_to_show(Records(path), 0, []) == {}


def test_wrong_ids_are_not_quoted(monkeypatch):
    monkeypatch.setattr(quoting, "masks", [quoting.Mask([])])
    found, wanted = ({"item": np.array([each])} for each in (736_901, 731_901))
    assert "901" not in differences(found, wanted, Parity())[1]
