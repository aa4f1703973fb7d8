import pytest

from recqual.analysis import protos
from recqual.analysis.timeline import Event, Timeline
from recqual.analysis.timeline_changes import (
    OpChange,
    fusions,
    op_changes,
    read_wired_timeline,
)

PLAIN = """
x = Parse()
w = Const()
m1 = MatMul(x:1, w, ^check)
a1 = AddV2(b, m1)
r1 = Relu(a1)
m2 = MatMul(r1, w)
a2 = AddV2(m2, b)
cross = BatchMatMulV2(x, w)
score = ConcatV2(a2, cross)
"""


@pytest.fixture
def trace(tmp_path):
    def read(labels):
        metadata = protos.RunMetadata()
        device = metadata.step_stats.dev_stats.add(device="/cpu:0")
        for start, label in enumerate(labels.strip().splitlines(), 1):
            device.node_stats.add(
                node_name=label.split()[0],
                timeline_label=f"[cpu 0.1MB 0.1MB] {label.strip()}",
                all_start_micros=start,
                all_end_rel_micros=1,
            )
        (tmp_path / "trace").write_bytes(metadata.SerializeToString())
        return read_wired_timeline(tmp_path / "trace")

    return read


def found(baseline, candidate):
    """Every node takes 1 µs."""
    return [
        (each.op, each.count, each.replaces, each.fused, each.saving_us.value)
        for each in fusions([baseline], [candidate])
    ]


def timed(**times):
    return Timeline([Event(op, op, 0, took, 1, "cpu") for op, took in times.items()])


def test_inputs_are_nodes_without_ports_or_control_edges(trace):
    inputs = trace(PLAIN).inputs
    assert (inputs["m1"], inputs["x"]) == (["x", "w"], [])


def test_the_same_graph_has_no_fusion(trace):
    assert found(trace(PLAIN), trace(PLAIN)) == []


def test_a_fusion_is_told_from_a_swapped_kernel(trace):
    dnn = """
    x = Parse()
    w = Const()
    r1 = _MklNativeFusedMatMul(x:1, w, b)
    a2 = _MklNativeFusedMatMul(r1, w, b)
    cross = _MklBatchMatMulV2(x, w)
    score = ConcatV2(a2, cross)
    """
    assert found(trace(PLAIN), trace(dnn)) == [
        ("_MklNativeFusedMatMul", 2, {"MatMul": 2, "AddV2": 2, "Relu": 1}, True, 5 - 2),
        ("_MklBatchMatMulV2", 1, {"BatchMatMulV2": 1}, False, 0),
    ]


@pytest.mark.parametrize(
    ("clusters", "count"),
    [
        ("c/compile = _XlaCompile(x)\nc/out = _XlaRun(x, c/compile)", 1),
        ("c/run = _XlaRun(x)\nc/out = Merge(c/run, c/fallback)", 1),
        ("first/run = _XlaRun(x)\nc/out = _XlaRun(first/run:1)", 2),
    ],
)
def test_clusters_with_new_names_are_found_from_their_consumers(trace, clusters, count):
    xla = f"""x = Parse()
    w/clone_1 = Const()
    {clusters}
    cross = BatchMatMulV2(x, w/clone_1)
    score = ConcatV2(c/out, cross)
    """
    assert found(trace(PLAIN), trace(xla)) == [
        ("_XlaRun", count, {"MatMul": 2, "AddV2": 2, "Relu": 1}, True, 5 - count)
    ]


def test_a_renamed_or_folded_node_is_no_fusion(trace):
    changed = PLAIN.replace("r1", "renamed").replace("BatchMatMulV2(x, w)", "Const()")
    assert found(trace(PLAIN), trace(changed)) == []


def test_ops_that_gained_and_lost_time():
    baseline = [timed(MatMul=t, Gather=10, Relu=r) for t, r in [(99, 5), (100, 50), (101, 5)]]
    candidate = [timed(Fused=t, Gather=10, Relu=30) for t in (59, 60, 61)]
    changes = op_changes(baseline, candidate)
    assert [(c.op, c.baseline_us, c.candidate_us, c.verdict) for c in changes] == [
        ("MatMul", 100, 0, "removed"),
        ("Fused", 0, 60, "new"),
        ("Relu", 20, 30, "unclear"),
        ("Gather", 10, 10, "unclear"),
    ]
    # 60 ± 8.860 / √3, where 8.860 is Student's t for 2 degrees of freedom, and 5% over four ops.
    assert (changes[1].low_us, changes[1].high_us) == pytest.approx((54.885, 65.115), abs=1e-3)


def test_too_few_traces():
    assert op_changes([timed(A=1)] * 2, [timed(A=900)] * 5) == [
        OpChange("A", 1, 900, None, None, "unclear", 1, 1)
    ]
    with pytest.raises(ValueError, match="one trace of each mode"):
        op_changes([], [timed(A=1)])


def test_an_op_of_both_modes_is_slower_or_faster():
    baseline, candidate = (
        [timed(A=a + n, B=b + n) for n in range(3)] for a, b in [(9, 90), (90, 9)]
    )
    assert [each.verdict for each in op_changes(baseline, candidate)] == ["slower", "faster"]


def test_a_rewrite_that_renames_its_nodes_is_found_by_counts(trace):
    before = trace("g = GatherNd(x)\ns = SparseMatMul(g)\nt = Relu(s)\nm = MatMul(t)")
    after = trace("m = MatMul(x)\nr = Relu(m)\nm_1 = MatMul(r)")
    assert found(before, after) == [("MatMul", 1, {"GatherNd": 1, "SparseMatMul": 1}, False, 1)]
