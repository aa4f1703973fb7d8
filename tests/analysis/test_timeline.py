import json
from collections import Counter

import pytest

from recqual.analysis import protos
from recqual.analysis.errors import InputError
from recqual.analysis.timeline import Event, OpTime, Timeline, read_ops, read_timeline

EPOCH_US = 1_790_000_000_000_000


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


@pytest.mark.parametrize(("start", "duration"), [(200, 90), (EPOCH_US + 200, EPOCH_US)])
def test_a_trace_that_mixes_clocks_is_refused_and_its_ops_are_still_known(
    tmp_path, start, duration
):
    trace = protos.RunMetadata()
    device = trace.step_stats.dev_stats.add()
    sound = [("MatMul", EPOCH_US + at, 90) for at in (0, 100, 300)]
    for op, began, took in [*sound, ("Relu", start, duration)]:
        times = {"all_start_micros": began, "all_end_rel_micros": took}
        device.node_stats.add(node_name="n", timeline_label=f"n = {op}()", **times)
    (path := tmp_path / "trace").write_bytes(trace.SerializeToString())
    with pytest.raises(InputError, match=r"mixes two clocks: by the times of n \(Relu\)"):
        read_timeline(path)
    assert read_ops(path).count("Relu") == 1
