"""Generated records do not repeat within seconds, and runs with more of them still compare."""

import json

import pytest
from support import records
from support.modes import modes, own_wd_dcn
from support.workspace import SMALL

from recqual.builders.used_records import build_tsv
from recqual.core.config.family import PACKAGED_ZOO, load_family
from recqual.core.config.settings import Settings
from recqual.core.config.workspace import Workspace
from recqual.core.results.comparability import unlike_inputs
from recqual.core.results.entries import DataExtended, StorageRow
from recqual.core.results.history import read_history
from recqual.core.results.record import Record
from recqual.core.results.validity import validities
from recqual.serving.load.traffic import MOST_BYTES, rows_for

PLACE = records.HOST, "wd_dcn", "usual"


@pytest.mark.parametrize(
    ("qps", "window_s", "settings", "rows"),
    [
        (30, 10, {}, 50_000),
        (99, 120, {}, 50_000),
        (1000, 10, {"batch": "1"}, 50_000),
        (1000, 0.4, {"warmup": 0.4}, 50_000),
        (200, 10, {}, 200_000),
        (1000, 10, {}, 800_000),
        (1000, 1, {"warmup": 5}, 800_000),
        (20_000, 10, {}, MOST_BYTES // 684),
    ],
)
def test_a_window_and_its_warm_up_get_their_rows_up_to_the_limit(qps, window_s, settings, rows):
    assert rows_for(Settings(**settings), 50_000, 50_000 * 680, qps, window_s) == rows


def test_only_rows_that_the_user_did_not_state_are_extended(tmp_path):
    def extendable(folder, *overrides):
        return load_family(folder, overrides).extendable_cases

    packaged = PACKAGED_ZOO / "wd_dcn"
    assert extendable(packaged) == extendable(packaged, "steps=5") == {"usual", "full"}
    assert extendable(packaged, "usual.rows=50000") == {"full"}
    assert extendable(packaged, "*.rows=7") == set()
    assert extendable(PACKAGED_ZOO / "dlrm") == {"uniform", "zipf"}  # which state their rows
    text = (packaged / "model.toml").read_text()
    (tmp_path / "model.toml").write_text(text.replace("[cases.full]", "[cases.full]\nrows = 50000"))
    assert extendable(tmp_path) == extendable(tmp_path, "steps=5") == {"usual"}


def test_more_rows_begin_with_the_same_bytes(tmp_path):
    family, workspace = load_family(PACKAGED_ZOO / "wd_dcn", SMALL), Workspace(tmp_path)
    usual, longer = (build_tsv(workspace, family, "usual", rows=n) for n in (None, 2400))
    assert longer.read_bytes().startswith(usual.read_bytes())
    assert longer.read_bytes().count(b"\n") == 1 + 2400


def run_of(folder, qps, extended=None, purpose="serving", storage=None, **window):
    """50,000 generated records, in requests of 50.5."""
    load = {"target_qps": qps, "actual_qps": qps, "records_per_s": qps * 50.5} | window
    tables = {"storage": storage} if storage else {}
    entries = [records.machine(), records.check(), records.model(work="w", **tables)]
    entries += [records.data(work="d", rows=50_000), records.measurement(purpose=purpose, **load)]
    entries.append(records.point(**load) if purpose == "serving" else records.capacity())
    if extended:
        step = "serving" if purpose == "serving" else "capacity"
        about = dict(zip(("host", "model", "case"), PLACE, strict=True))
        entries.append(DataExtended(**about, step=step, rows=extended))
    start = {"run_id": folder.name, "qps": [qps]}
    return records.write_run(folder, entries, start=start)


@pytest.mark.parametrize("purpose", ["serving", "confirmation"])
@pytest.mark.parametrize(
    ("qps", "more", "is_doubted"),
    [
        (190, {}, False),
        (210, {}, True),
        (1000, {"records_per_s": None}, True),
        (1000, {"duration_s": 0.9}, False),
        (1000, {"extended": 800_000}, False),
        (20_000, {"extended": 1_500_000}, True),
        (1000, {"storage": [StorageRow(name="w", shape=[1], bytes=4, is_table=False)]}, False),
    ],
)
def test_records_that_repeat_within_seconds_are_a_doubt(tmp_path, purpose, qps, more, is_doubted):
    found = validities(run_of(tmp_path, qps, purpose=purpose, **more))
    assert any("repeated" in each.flaws for each in found) == is_doubted


@pytest.mark.parametrize("purpose", ["serving", "confirmation"])
@pytest.mark.parametrize(
    ("qps", "first", "second", "is_alike"),
    [
        (150, None, 100_000, True),
        (1000, None, None, True),
        (1000, 800_000, 1_500_000, True),
        (1000, None, 800_000, False),
        (20_000, None, 1_500_000, False),
    ],
)
def test_more_rows_are_alike_work_unless_the_fewer_repeated(
    tmp_path, purpose, qps, first, second, is_alike
):
    a, b = (run_of(tmp_path / n, qps, rows, purpose) for n, rows in (("a", first), ("b", second)))
    for before, after in (a, b), (b, a):
        assert len(list(unlike_inputs(before, PLACE, after, PLACE))) == (not is_alike)
    assert {len(each.figures) for each in read_history([tmp_path]).series} == {1 + is_alike}


@pytest.mark.slow
def test_a_run_extends_its_records_and_one_with_a_baseline_takes_as_many(workspace):
    own_wd_dcn(workspace)
    small = json.dumps([each for each in SMALL if "rows" not in each])
    fast = modes(fast={"scores_from_g": True})
    workspace.write("recqual.toml", f'format = 1\nlock_dir = "locks"\nset = {small}\n{fast}')
    load = "-m=serving", "--mode=fast", "--batch=1000", "--duration=2", "--warmup=0", "--repeat=1"
    load += "--retries=0", "--timeout-ms=20000"

    def measured(run):
        flaws = set().union(*(each.flaws for each in validities(Record.read(run.folder))))
        (window,) = run.report["measurements"]
        assert (window["failure"], window["wrong_outputs"]) == (0, None), run.output
        rows = [each["rows"] for each in run.report["data_extended"]]
        return rows, window["tsv_wraps"], "repeated" in flaws

    stating = [f"--set={each}" for each in (*json.loads(small), "usual.rows=50000")]
    stated = workspace.pytest(*load, "--qps=40", *stating)
    assert measured(stated) == ([], 1, True)
    extended = workspace.pytest(*load, "--qps=40")
    assert measured(extended) == ([100_000], 0, False)
    assert workspace.recqual("compare", stated.folder, extended.folder).exit_code == 4
    for baseline in stated, extended:
        again = workspace.pytest(*load, f"--baseline-run={baseline.folder}")
        assert measured(again) == measured(baseline)
    calibrated = workspace.pytest(*load)
    assert measured(calibrated)[1:] == (0, False)
