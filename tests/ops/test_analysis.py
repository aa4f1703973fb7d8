"""Rows, formulas, fusions and perf's output, with no TensorFlow."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support import marks

from recqual.analysis import perf
from recqual.analysis.ops.fusions import fusion_candidates
from recqual.analysis.ops.nodes import Node, hottest
from recqual.analysis.ops.work import flops
from recqual.core.config.tolerances import Parity
from recqual.core.errors import ProcessError
from recqual.core.results.judge import Rules
from recqual.core.results.pairs import ratio_of
from recqual.serving.ops.cutting import Cuts, unlike_work
from recqual.worker.ops.values import Operand, with_stand_ins


def graph(*lines, us=100):
    """Each line reads `name Op input…`. One called w… is a weight."""
    nodes = [
        Node(name, op, inputs, work=op, run_us=us) for name, op, *inputs in map(str.split, lines)
    ]
    return {n.name: replace(n, is_constant=n.name.startswith("w")) for n in nodes}


def test_equal_nodes_are_one_row_unless_a_mode_tells_them_apart():
    before = graph("a MatMul", "b MatMul", "c MatMul", "w Const", "d Relu")
    assert hottest([before]) == [["a", "b", "c"], ["d"]]
    after = before | graph("b Fused", "new Other", us=10_000)
    assert hottest([before, after]) == [["a", "c"], ["b"], ["d"], ["new"]]
    assert hottest([after]) == [["b"], ["new"]]


@pytest.mark.parametrize(
    ("op", "inputs", "output", "attrs", "wanted"),
    [
        ("SparseTensorDenseMatMul", [[70, 2], [70], [2], [900, 8]], [4, 8], {}, 2 * 70 * 8),
        ("MatMul", [[5, 4], [5, 3]], [4, 3], {"transpose_a": True}, 120),
        ("_MklNativeFusedMatMul", [[4, 5], [5, 3], [3]], [4, 3], {"fused_ops": ["BiasAdd"]}, 132),
        ("SparseSegmentMean", [[9, 8], [20], [20]], [4, 8], {}, 20 * 8 + 32),
        ("Einsum", [[2, 3, 4], [4, 5]], [2, 3, 5], {"equation": "abc,cd->abd"}, 240),
        ("Einsum", [[2, 3, 4], [4, 5]], [2, 3, 5], {"equation": "...c,cd->...d"}, None),
        ("ConcatV2", [[4, 1], [4, 1], []], [4, 2], {}, 0),
        ("StringSplit", [[40], []], [900, 2], {}, None),
        ("KPFusedMatMul", [[4, 5], [5, 3]], [4, 3], {}, None),
    ],
)
def test_flops_follow_a_formula_or_are_none(op, inputs, output, attrs, wanted):
    assert flops(Node("n", op, [], inputs, [output], attrs)) == wanted


def test_fusions_are_ranked_by_time_and_need_their_whole_pattern():
    layers = graph(
        *("x _Arg", "w Const", "p MatMul x w", "b AddV2 p w", "r Relu b"),
        *("p2 MatMul r w", "b2 AddV2 p2 w", "r2 Relu b2"),
        *("p3 MatMul r2 w", "skip AddV2 p3 x", "root Sqrt skip"),
    )
    small = graph(*(f"s{n} Cast s{n - 1}" for n in range(5)), "t0 Cast", "t1 Cast t0", us=2)
    found = [
        (each.pattern, each.sites, each.traced_us) for each in fusion_candidates(layers | small)
    ]
    assert found == [
        ("product with bias or activation", [["p", "b", "r"], ["p2", "b2", "r2"]], 600),
        ("chain of small ops", [["s0", "s1", "s2", "s3", "s4"]], 10),
    ]


def test_a_node_gets_a_ratio_only_for_the_same_work(tmp_path):
    def cuts(name, op, shape, given, made):
        np.savez(tmp_path / name, np.full(3, float(given)), np.full(3, float(made)))
        node, found = Node("n", op, ["x"], [shape]), {"n": {"values": f"{name}.npz"}}
        return Cuts(SimpleNamespace(label=name), tmp_path, {"n": node}, 0, found)

    def against_the_first(*other):
        family = SimpleNamespace(declaration=SimpleNamespace(parity=Parity()))
        first = cuts("a", "MatMul", [3], 1, 1)
        return unlike_work(SimpleNamespace(family=family), first, cuts("b", *other), "n")

    assert against_the_first("_MklMatMul", [3], 1, 1.00001) is None
    assert "outputs do not match" in against_the_first("MatMul", [3], 2, 2).reason
    assert "input shapes differ" in against_the_first("Fused", [4], 1, 1).reason
    with pytest.raises(ProcessError, match=r"from the same inputs, n \(MatMul\) does not match"):
        against_the_first("MatMul", [3], 1, 1.01)


def test_twelve_rows_raise_no_more_false_alarms_than_one():
    random = np.random.default_rng(3)

    def has_alarm(among):
        rows = np.exp(random.normal(0, 0.05, (12, 2, 5)))
        rules = Rules(comparisons=among)
        found = (ratio_of(*(dict(enumerate(s)) for s in row), rules.risk) for row in rows)
        return any(not each.low <= 1 <= each.high for each in found)

    assert sum(has_alarm(12) for _ in range(600)) <= 0.07 * 600
    assert sum(has_alarm(1) for _ in range(100)) > 30


def test_stand_ins_keep_what_a_kernel_needs():
    indices = np.stack([np.repeat(np.arange(40), 5), np.arange(200) * 101 % 5003], 1)
    operands = [Operand(indices, "a_indices"), Operand(np.array([40, 5003]), "a_shape")]
    made, shape = with_stand_ins("SparseTensorDenseMatMul", operands)
    assert (made[:, 0] == indices[:, 0]).all()
    assert len(set(made[:, 1]) & set(indices[:, 1])) < 40
    assert (len(set(made[:, 1])), made.min(), made.max() < 5003) == (200, 0, True)
    assert made.tolist() == sorted(made.tolist())
    assert shape.tolist() == [40, 5003]
    texts = np.array([b"user=alice;id=12,345", b"1.5e-07"], object)
    (made,) = with_stand_ins("StringSplit", [Operand(texts, "input")])
    number, text = sorted(made, key=len)
    assert (len(text), text.count(b"="), b"alice" in text) == (20, 2, False)
    assert float(number) < 1e-5
    weights = np.arange(100, dtype="f") % 4
    (made,) = with_stand_ins("SparseMatMul", [Operand(weights, "b", True)])
    assert (np.count_nonzero(made), np.isin(made[made > 0], weights).any()) == (75, False)


@pytest.mark.parametrize(
    ("op", "role", "value", "is_kept"),
    [
        ("GatherV2", "indices", marks.IDS[:3], False),
        ("GatherV2", "indices", marks.IDS[0], False),
        ("Equal", "y", marks.IDS[0], False),
        ("Equal", "y", marks.WORDS[0].encode(), False),
        ("Sub", "y", marks.WEIGHT, False),
        ("FloorMod", "x", marks.IDS[:8], False),
        ("FloorMod", "y", 1_000_003, True),
        ("AddV2", "y", 1e-3, True),
        ("Reshape", "shape", [3] * 12, True),
        ("StringSplitV2", "sep", b"and", True),
    ],
)
@pytest.mark.parametrize("is_fixed", [True, False])
def test_an_inputs_role_says_whether_it_is_structure(op, role, value, is_kept, is_fixed):
    array = np.array(value, object if isinstance(value, bytes) else None)
    (made,) = with_stand_ins(op, [Operand(array, role, is_fixed)])
    assert (made.shape, made.dtype) == (array.shape, array.dtype)
    assert np.isin(made, array).any() == (is_kept and (is_fixed or role != "y"))


# As perf-script(1) and perf-stat(1) describe them.
SCRIPT = """\
 4242
\t    7f3c1a2b3c4d Eigen::internal::gemm<float, long>::operator()(float*) const (/tf (2)/libtf.so)
\t    7f3c1a2b0000 (anonymous namespace)::Run(std::function<void (int)>)+0x1c (/opt/libtf.so)

 4243
\t    7f3c1a2b3c4d [unknown] (/tmp/perf-4242.map)
\t    7f3c1a2b0000 (anonymous namespace)::Run(int) (/opt/libtf.so)

 4243
\tffffffff81000000 [unknown] ([kernel.kallsyms])
\t           3c1a2 [unknown] (/usr/lib/libold.so (deleted))

"""


def test_stacks_are_read_and_drawn_with_short_names():
    stacks = perf.read_stacks("Warning: 1 out of order event\n\n" + SCRIPT + SCRIPT)
    assert stacks == {
        ("Run", "Eigen::internal::gemm::call"): 2,
        ("Run", "[generated code]"): 2,
        ("[libold.so (deleted)]", "[kernel.kallsyms]"): 2,
    }
    assert list(perf.frames(stacks, 3)) == [(0, 0, 4, "Run")]
    assert (1, 2, 2, "[generated code]") in perf.frames(stacks, 1)


def test_counters_are_read_and_missing_ones_left_out():
    stat = (
        "5205202243,,cycles:u,1708761321,100.00,,\n"
        "1000,,cpu_atom/instructions/,8541,50.00,,\n"
        "2603501247,,cpu_core/instructions/,1708761321,100.00,0.50,insn per cycle\n"
        "<not supported>,,cache-references,0,100.00,,\n"
        "<not counted>,,cache-misses,0,0.00,,\n"
    )
    assert perf.read_counters(stat) == {"cycles": 5205202243, "instructions": 2603502247}
