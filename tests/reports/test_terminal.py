import pytest
from rich.console import Console
from support import records
from support.records import check, feature, qualification, write_run

from recqual.core.entries import Latency
from recqual.reports import units
from recqual.reports.terminal import inventory_table, summary


def squeezed(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_a_summary_fits_80_columns_and_ends_with_the_path(tmp_path):
    folder = tmp_path / ("long" * 25)
    skips = [check(f"test_{n}", "skipped", reason="No reference.") for n in "ab"]
    entries = [*qualification(), *skips, check("test_c", "failed"), records.note("Shared cores.")]
    text = summary(write_run(folder, entries), 80, colour=False)

    *body, last = text.splitlines()
    assert last == f"Report: {folder / 'report.html'}"
    assert body[-1] == "FAILED  Of 6 checks: 1 failed, 3 passed, 2 skipped."
    assert max(map(len, body)) <= 80
    assert set(squeezed(text)) >= {
        "w wide ids id list 41 of 41 0 to 599,999 12",
        "wd_dcn baseline 1-100 120 119.8 4.83 14.3 0/1,200",
        "SparseTensorDenseMatMul 2.50 ms 62.5% of op time",
        "note Shared cores.",
        "2 skipped No reference.",
        "failed test_c[wd_dcn]: The reason why it is failed.",
    }


def test_several_models_take_a_line_each(tmp_path):
    models = [records.model("a"), records.model("b", overrides=["t.dim=4"])]
    lines = squeezed(summary(write_run(tmp_path, [*models, check(model="a")]), 80, colour=False))
    assert lines[1:4] == [
        "a full size, 3 features, 57.5 MiB of weights",
        "b changed (t.dim=4), 3 features, 57.5 MiB of weights",
        "",
    ]
    assert "not checked The contract was not checked for b." in lines
    assert "not checked Serving was not checked for a, b." in lines


def test_a_row_shows_the_worst_at_the_highest_load_and_every_failure(tmp_path):
    measurements = [
        records.measurement(target_qps=50, failure=3, latency_us=Latency(p50=1e3, p99=9e5)),
        records.measurement(target_qps=350, failure=20, latency_us=Latency(p50=2e3, p99=None)),
        records.measurement(target_qps=350, latency_us=Latency(p50=3e3, p99=8e3)),
    ]
    lines = squeezed(summary(write_run(tmp_path, measurements), 80, colour=False))
    assert "wd_dcn baseline 1-100 350 119.8 2.00 – 23/3,600" in lines


def test_a_killed_run_with_no_check_has_a_summary(tmp_path):
    lines = summary(write_run(tmp_path, [], killed=True), 80, colour=False).splitlines()
    assert lines[:-1] == ["INCOMPLETE  The run has not ended, or was killed. Nothing was checked."]


def test_users_text_has_no_say_over_the_terminal(tmp_path, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    odd = "[/b]:cat:"
    entries = [*qualification([odd], [odd]), check(verdict="failed", reason=f"{odd}\x1b[2J")]
    record = write_run(tmp_path, entries)

    plain = summary(record, 100, colour=False)
    assert "\x1b" not in plain
    for place in (f"Model {odd}:", f"{odd}  {odd}", f"Timeline of {odd}", f"[wd_dcn]: {odd}"):
        assert place in plain
    coloured = summary(record, 100, colour=True)
    assert "\x1b[1;31mFAILED" in coloured
    assert "\x1b[2J" not in coloured


def test_runs_of_alike_features_are_folded():
    rows = [feature(f"c{n}") for n in range(1, 27)] + [feature(key, dim=4) for key in "xy"]
    console = Console(width=100, color_system=None)
    with console.capture() as capture:
        console.print(inventory_table(rows))
    keys = [line.split("  ")[0] for line in capture.get().splitlines()[3:]]
    assert [key for key in keys if key] == ["c1 … c26", "26 alike", "x", "y"]


@pytest.mark.parametrize(
    ("value", "text"),
    [(None, "–"), (0, "0"), (0.01234, "0.0123"), (9.996, "10.0"), (12345.6, "12,346")],
)
def test_a_figure_has_three_digits_and_a_missing_one_is_no_zero(value, text):
    assert units.figure(value) == text
