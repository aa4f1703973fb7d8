import json
from collections import Counter

import pytest

from recqual.analysis.errors import InputError
from recqual.analysis.timeline import Event, OpTime, Timeline, read_timeline


def spans(trace):
    return [event for event in trace["traceEvents"] if event["ph"] == "X"]


def test_the_chrome_trace_has_the_ops_and_times_of_tensorflows_own(exports):
    def summary(trace):
        origin = min(span["ts"] for span in spans(trace))
        return Counter(
            (span["args"]["name"], span["name"], span["ts"] - origin, span["dur"])
            for span in spans(trace)
            if not span["args"]["name"].startswith(("_SOURCE", "_arg", "_retval"))
        )

    timeline = read_timeline(exports / "full.runmeta.pb")
    ours = json.loads(json.dumps(timeline.chrome_trace()))
    assert summary(ours) == summary(json.loads((exports / "full.json").read_text()))
    assert {time.op: time.count for time in timeline.time_by_op()}["SparseTensorDenseMatMul"] == 1


def test_sums_and_rows():
    times = [("A", 0, 10), ("B", 5, 30), ("A", 10, 5)]
    timeline = Timeline([Event("n", op, start, took, 7, "cpu") for op, start, took in times])
    assert timeline.wall_us == 35
    assert timeline.time_by_op() == [OpTime("B", 1, 30), OpTime("A", 2, 15)]
    assert [span["tid"] for span in spans(timeline.chrome_trace())] == [1, 2, 1]


def test_a_run_that_computed_nothing_is_an_empty_trace(exports):
    with pytest.raises(InputError, match="empty trace"):
        read_timeline(exports / "empty.runmeta.pb")


def test_unusable_files(exports, tmp_path):
    path = tmp_path / "trace"
    with pytest.raises(InputError, match="cannot be read"):
        read_timeline(path)
    path.touch()
    with pytest.raises(InputError, match="empty trace"):
        read_timeline(path)
    path.write_bytes((exports / "full.runmeta.pb").read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        read_timeline(path)
