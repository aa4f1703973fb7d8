import numpy as np
import pytest
from support import records
from support.records import write_run

from recqual.core.results import points
from recqual.reports.charts import axes
from recqual.reports.charts.gallery import Gallery
from recqual.serving.client.result import Outcome


def charts_of(folder, entries):
    record = write_run(folder, entries)
    found = Gallery(record).serving(points.rows(record))
    return {plot.kind: "".join(plot.marks) for plot in found.rows[0]}, found.left_out


def test_a_million_requests_make_small_charts_that_lose_no_failure_and_no_outlier(tmp_path):
    window = records.requests(tmp_path, total=10**6, failed=1)
    arrays = dict(np.load(tmp_path / window.requests_file))
    assert (arrays["outcome"][0], arrays["outcome"][-1]) == (Outcome.SUCCESS, Outcome.TIMEOUT)
    arrays["latency_us"][123_456] = 900_000
    np.savez(tmp_path / window.requests_file, **arrays)
    drawn, left_out = charts_of(tmp_path, [window, records.point()])

    assert left_out == []
    assert sum(map(len, drawn.values())) < 8000
    assert "900 ms at most" in drawn["distribution"]
    assert "1 of 1,000,000 failed" in drawn["distribution"]
    assert "1 failed near 9.95 s" in drawn["over-time"]
    assert drawn["over-time"].count("V1.1M") == 1  # 900 ms, on a scale from 0.1 to 1,000


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:999]), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: np.savez(path, due_s=[0.0]), "is damaged"),
        (
            lambda path: np.savez(path, due_s=[0], latency_us=[1], outcome=[0]),
            "does not match the record",
        ),
    ],
)
def test_a_bad_requests_file_costs_only_its_own_charts(tmp_path, harm, words):
    good, bad = records.requests(tmp_path), records.requests(tmp_path, mode="b")
    harm(tmp_path / bad.requests_file)
    drawn, left_out = charts_of(tmp_path, [good, bad])

    assert left_out == [f"The requests of b at 120 QPS are not drawn: requests-1.npz {words}."]
    assert [drawn[kind].count('class="marker') for kind in drawn] == [
        1,
        0,
    ]  # one load makes no curve


@pytest.mark.parametrize(("total", "failed"), [(0, 0), (1, 0), (3, 3), (500, 500)])
def test_a_window_with_few_replies_or_none_is_drawn(tmp_path, total, failed):
    drawn, left_out = charts_of(tmp_path, [records.requests(tmp_path, total=total, failed=failed)])
    assert left_out == []
    assert "nan" not in "".join(drawn.values())
    assert ('class="failure"' in drawn.get("over-time", "")) == bool(failed)


@pytest.mark.parametrize("values", [[0.0031], [3.8, 19], [0.2, 990], [123_456, None, float("inf")]])
@pytest.mark.parametrize("axis", [axes.from_zero, axes.around, axes.latency])
def test_an_axis_has_room_for_its_values_and_few_ticks(axis, values):
    made = axis("ms", values)
    assert 2 <= len(made.ticks) <= 7
    assert all(min(made.ticks) <= v < max(made.ticks) for v in filter(axes.known, values))
    assert [float(words.replace(",", "")) for words in made.ticks.values()] == pytest.approx(
        list(made.ticks)
    )
