import pytest
from support import records
from support.records import check, feature, qualification, write_run

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries import Latency, Setting
from recqual.reports import document as doc
from recqual.reports import units
from recqual.reports.draw import summary
from recqual.reports.renderers import terminal
from recqual.reports.sections.models import brief_inventory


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
        "Serving wd_dcn, usual, batch 1-100, at 120 QPS",
        "baseline 119.8 6,050 14.3 (13.1–16.0) 0/1,200 0.61 30% 612 MiB",
        "Op Nodes Time ms Share",
        "SparseTensorDenseMatMul 2 2.50 62.5%",
        "note Shared cores.",
        "2 skipped No reference.",
        "failed test_c[wd_dcn]: The reason why it is failed. A second line.",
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


def lines_of(folder, entries, width=80, **ending):
    text = summary(write_run(folder, entries, **ending), width, colour=False)
    assert max(map(len, text.splitlines()[:-1])) <= width
    return squeezed(text)


def test_without_a_point_a_row_shows_the_slowest_repeat_and_every_failure(tmp_path):
    measurements = [
        records.measurement(stable=False),
        records.measurement(attempt=2, failure=3),
        records.measurement(repeat=2, failure=20, latency_us=Latency(p50=2e3, p99=None)),
        records.measurement(target_qps=999, purpose="probe"),
    ]
    lines = lines_of(tmp_path, measurements, killed=True)
    assert lines[2:4] == [
        "baseline 119.8 6,050 – 23/3,600 0.61 30% 612 MiB",
        "unfinished; unstable; retried; p99 falls on a failed request",
    ]
    assert "999" not in " ".join(lines[:-1])


def test_a_comparison_names_the_change_and_the_op_behind_it(tmp_path):
    slower = records.comparison(ratio=4.2, low=3.9, high=4.6, verdict="worse")
    other = records.comparison(metric="p99_latency", headline=False)
    lines = lines_of(tmp_path, [*qualification(modes=["baseline", "dnn"]), slower, other])
    assert set(lines) >= {
        "worse: CPU per record +320.0% (+290.0% to +360.0%) against baseline",
        "SparseTensorDenseMatMul +7.00 +6.80 to +7.20 slower",
        "Fused 4 MatMul + 4 Relu → 4 _MklFusedMatMul",
    }


@pytest.mark.parametrize(
    ("changes", "mark"),
    [
        ({"outputs_checked": False}, "outputs not checked"),
        ({"client_limit": "It sent late."}, "client-limited"),
        ({"stable": False}, "unstable"),
        ({"retried": 1}, "retried"),
        (
            {"total": 19, "intervals": {"p99": Interval(low=1)}},
            "too few requests for a p99 confidence interval: 19",
        ),
        (
            {"failure": 9, "intervals": {"p99": Interval(low=1)}},
            "p99 has no upper bound: 9 of 1,200 requests failed",
        ),
        ({"stable": None}, "Load: half of the 240 QPS that a calibration reached"),
    ],
)
def test_a_doubt_stands_beneath_its_row(tmp_path, changes, mark):
    assert lines_of(tmp_path, [records.point(**changes)])[3] == mark


def test_what_is_no_result_shows_its_reason_and_no_number(tmp_path):
    entries = [
        records.point(mode="xla", void="It compiled."),
        records.comparison(candidate="xla"),
        records.vetted(mode="old", scores="wrong", remark="41 differ."),
        records.vetted(mode="idle", active=False, evidence="No _Mkl op."),
    ]
    assert lines_of(tmp_path, entries)[1:6] == [
        "xla invalid: It compiled.",
        "Not put under load: wd_dcn, usual",
        "old wrong scores: 41 differ.",
        "idle not active: No _Mkl op.",
        "",
    ]


@pytest.mark.parametrize(
    ("bounds", "gate", "sentence"),
    [
        ([], None, "No latency SLO or gate was set, so these figures are observations."),
        ([], "better", "No latency SLO was set, so the latencies are observations."),
        ([records.bound()], None, "No gate was set, so the changes are observations."),
        ([records.bound()], "better", None),
    ],
)
def test_figures_without_a_target_are_observations(tmp_path, bounds, gate, sentence):
    start = {"settings": {"gate": Setting(value=gate, source="option")}}
    lines = lines_of(tmp_path, [records.point(), records.comparison(), *bounds], start=start)
    assert [line for line in lines if "observations." in line] == [sentence] * bool(sentence)
    assert lines.count("passed: p99 ≤ 20 ms (--slo-p99-ms), 2 of 1,200 over") == len(bounds)


def test_an_inconclusive_reason_is_never_cut(tmp_path):
    reason = "Too few. " * 30 + "\n440 more would settle it."
    text = " ".join(lines_of(tmp_path, [check(verdict="inconclusive", reason=reason)]))
    assert " ".join(reason.split()) in text


def test_a_long_name_takes_its_own_line_and_leaves_the_figures_whole(tmp_path):
    lines = lines_of(tmp_path, [records.point(mode="m" * 40, threads="16x16")])
    assert lines[2] == "m" * 40 + "@16x16"
    assert lines[3] == "119.8 6,050 14.3 (13.1–16.0) 0/1,200 0.61 30% 612 MiB"


@pytest.mark.parametrize("width", [40, 60, 80, 120])
def test_no_figure_is_cut_or_hidden_at_any_width(tmp_path, width):
    words = " ".join(lines_of(tmp_path, [records.point()], width)).split()
    assert {"119.8", "6,050", "14.3", "(13.1–16.0)", "0/1,200", "0.61", "30%", "612"} <= set(words)


@pytest.mark.parametrize("width", range(20, 50))
def test_a_table_within_a_table_keeps_its_numbers(width):
    numbers = ["1,234,567", "2,345,678", "3,456,789"]
    inner = doc.Table([numbers], headers=doc.numbers(*"abc"))
    text = terminal.render(doc.Table([["x", "y"], *doc.remarks(inner)]), width, colour=False)
    assert set(numbers) <= set(text.split())


def test_a_killed_run_with_no_check_has_a_summary(tmp_path):
    lines = summary(write_run(tmp_path, [], killed=True), 80, colour=False).splitlines()
    assert lines[:-1] == [
        "There is no answer, since the run is incomplete.",
        "INCOMPLETE  The run has not ended, or was killed. Nothing was checked.",
    ]


def test_users_text_has_no_say_over_the_terminal(tmp_path, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    odd = "[/b]:cat:"
    entries = [*qualification([odd], [odd]), check(verdict="failed", reason=f"{odd}\x1b[2J")]
    record = write_run(tmp_path, entries)

    plain = summary(record, 100, colour=False)
    assert "\x1b" not in plain
    for place in (
        f"Model {odd}:",
        f"Serving {odd}",
        f"{odd}  119.8",
        f"Timelines\n{odd}, usual\n{odd}: batch",
        f"[wd_dcn]: {odd}",
    ):
        assert place in plain
    coloured = summary(record, 100, colour=True)
    assert "\x1b[1;31mFAILED" in coloured
    assert "\x1b[2J" not in coloured


def test_runs_of_alike_features_are_folded():
    rows = [feature(f"c{n}") for n in range(1, 27)] + [feature(key, dim=4) for key in "xy"]
    text = terminal.render(brief_inventory(rows), 100, colour=False)
    keys = [line.split("  ")[0] for line in text.splitlines()[3:]]
    assert [key for key in keys if key] == ["c1 … c26", "26 of this kind", "x", "y"]


@pytest.mark.parametrize(
    ("value", "text"),
    [(None, "–"), (0, "0"), (0.01234, "0.0123"), (9.996, "10.0"), (12345.6, "12,346")],
)
def test_a_figure_has_three_digits_and_a_missing_one_is_no_zero(value, text):
    assert units.figure(value) == text
