"""Each check of --reference fails for the difference that it is meant for, and for no other."""

import pytest
from support.fused_graph import fused, unfused

from recqual.analysis.errors import InputError
from recqual.analysis.graph import read_graph
from recqual.analysis.inspection.comparison import compare
from recqual.core.config.configuration import configure
from recqual.core.config.selection import select

MAPPED = {"KPFusedEmbed": "embed", "KPDense": "MatMul"}


def with_status(rows, status):
    return {(row.section, row.item) for row in rows if row.status == status}


@pytest.mark.parametrize("name", ["resource", "partitioned", "frozen"])
def test_how_variables_are_held_makes_no_difference(exports, name):
    rows = compare(read_graph(exports / name, ["score"]), read_graph(exports / "ref"), {})
    assert with_status(rows, "differs") == set()
    assert {("tables", "[20000, 4]"), ("weights", "[8, 6]")} < with_status(rows, "same")


@pytest.mark.parametrize(
    ("changes", "differing"),
    [
        ({"after": ["MatMul"]}, {("matmuls", "MatMul")}),
        ({"parser": ["SparseToDense", "MatMul"]}, {("matmuls", "MatMul")}),
        ({"after": ["SegmentSum"]}, {("segment reductions", "SegmentSum")}),
        ({"after": ["Conv2D"]}, {("convolutions", "Conv2D")}),
        ({"after": ["SparseToDense"]}, {("sparse ops", "SparseToDense")}),
        ({"parser": []}, {("sparse ops", "SparseToDense")}),
        # As many as in the reference, but one has moved from the inputs to a layer.
        ({"parser": [], "after": ["SparseToDense"]}, {("sparse ops", "SparseToDense")}),
        ({"after": ["KPOdd"]}, {("custom ops", "KPOdd")}),
        ({"width": 5}, {("weights", s) for s in ("[8, 4]", "[4, 1]", "[8, 5]", "[5, 1]")}),
        ({"parser": ["SparseToDense", "SparseToDense", "StringSplit"], "after": ["Relu"]}, set()),
    ],
)
def test_a_difference(tmp_path, changes, differing):
    reference, model = unfused(tmp_path / "a"), unfused(tmp_path / "b", **changes)
    rows = compare(read_graph(reference), read_graph(model, ["score"]), {})
    assert with_status(rows, "differs") == differing


def test_what_the_rules_change_is_shown(tmp_path):
    reference = unfused(tmp_path / "a", parser=[], after=["BiasAdd"])
    rows = compare(read_graph(reference), read_graph(unfused(tmp_path / "b", after=["AddV2"])), {})
    assert with_status(rows, "differs") == set()
    assert {item for _, item in with_status(rows, "by rule")} == {
        "BiasAdd",
        "AddV2",
        "SparseToDense",
    }


def test_mapped_custom_ops_are_deviations_and_excuse_nothing_that_is_missing(tmp_path):
    reference, model = read_graph(fused(tmp_path / "a")), read_graph(unfused(tmp_path / "b"))
    rows = compare(reference, model, MAPPED)
    assert with_status(rows, "differs") == set()
    assert {item for _, item in with_status(rows, "deviation")} == {
        *MAPPED,
        "MatMul",
        "SparseSegmentMean",
    }
    assert ("custom ops", "KPDense") in with_status(compare(reference, model, {}), "differs")
    lacking = read_graph(unfused(tmp_path / "c", dense="Mul"))
    assert with_status(compare(reference, lacking, MAPPED), "differs") == {("matmuls", "MatMul")}
    wider = read_graph(unfused(tmp_path / "d", width=5))
    assert ("weights", "[8, 5]") in with_status(compare(reference, wider, MAPPED), "differs")


def test_outputs_are_paired_by_key_or_else_by_shape(exports):
    def outputs(reference, *names):
        rows = compare(read_graph(exports / reference, names), read_graph(exports / "ref"), {})
        return {row.item: row.status for row in rows if row.section == "outputs"}

    assert outputs("tf2") == {"score": "differs"}
    assert outputs("bare_binary", "padding") == {"padding": "same"}
    assert outputs("bare_binary") == {"score": "same", "padding": "differs"}


def test_real_graphs_differ_where_their_architectures_do(real_graphs):
    deepfm, dlrm = (read_graph(real_graphs / name) for name in ("deepfm", "dlrm"))
    differing = with_status(compare(deepfm, dlrm, {}), "differs")
    assert {("tables", "[10000, 16]"), ("segment reductions", "SparseSegmentMean")} < differing
    assert not {("matmuls", "MatMul"), ("outputs", "score")} & differing


def test_a_run_fails_each_check_by_name_and_shows_the_table(exports, workspace):
    after = ["Conv2D", "KPOdd", "MatMul"]
    reference = unfused(workspace.root / "<i>.pb", after=after)
    run = workspace.pytest(
        *("-m", "contract", "-k", "test_reference", "--saved-model", exports / "ref"),
        *("--reference", reference.name, "--reference-outputs", "score,dense"),
    )
    assert run.exit_code == 1, run.output
    reasons = {name.partition("[")[0]: c["reason"] for name, c in run.checks("failed").items()}
    remarks = {
        "matmuls": "MatMul: 2 here, 3 in the reference",
        "segment_reductions": "SparseSegmentMean: 0 here, 1 in the reference",
        "sparse_ops": "SparseReshape: 1 here, 0 in the reference",
        "convolutions": "Conv2D: 0 here, 1 in the reference",
        "weight_shapes": "[8, 4]: 0 here, 1 in the reference",
        "table_shapes": "[500, 8]: 0 here, 1 in the reference",
        "outputs": "dense: none here",
    }
    assert "KPOdd: 0 here" in reasons.pop("test_custom_ops_of_the_reference_are_kept_or_mapped")
    assert len(reasons) == len(remarks) == len(run.checks()) - 1
    for check, remark in remarks.items():
        assert remark in reasons[f"test_{check}_equal_the_reference"]

    [compared] = run.report["references"]
    assert ("MatMul", "3", "2", "differs") in [
        (row["item"], row["reference"], row["model"], row["status"]) for row in compared["rows"]
    ]
    page = (run.folder / "report.html").read_text()
    assert "Against the reference" in page
    assert "<i>.pb" not in page
    assert "differences in heavy ops" in " ".join(run.output.split())
    assert "not compared" not in run.output + page


def test_without_a_reference_there_are_no_such_checks_and_the_report_says_so(exports, workspace):
    selection = "test_reference or only_tag"
    run = workspace.pytest("-m", "contract", "-k", selection, "--saved-model", exports / "ref")
    assert list(run.checks()) == ["test_the_only_tag_is_serve[ref]"]
    sentence = "ref was not compared with a reference graph."
    assert sentence in run.report["not_checked"]
    assert sentence in run.output
    assert sentence in (run.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "gone"}, "--reference: .*gone does not exist"),
        ({"reference": "graph", "reference_outputs": "scor"}, "did you mean score"),
        ({"reference": "graph", "model": "all"}, "--reference is for one model"),
        ({"reference": "constant"}, "Name its outputs with --reference-outputs"),
        ({"reference_outputs": "score"}, "Give --reference too"),
    ],
)
def test_a_bad_reference_is_refused_before_anything_runs(tmp_path, options, message):
    unfused(tmp_path / "graph")
    (tmp_path / "constant").write_text('node { name: "a" op: "Const" }')
    with pytest.raises(InputError, match=message):
        select(configure(tmp_path, options), False)
