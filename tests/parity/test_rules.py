"""The parts of the search that need no server."""

import json

import numpy as np
import pytest
from support.recordings import RECORDINGS

from recqual.analysis.labelled import HeldOut, read_labelled
from recqual.analysis.records import RecordError, parse_record
from recqual.analysis.statistics.accuracy import paired_auc_change
from recqual.builders.edge_records import edge_records
from recqual.core.config.family import PACKAGED_ZOO, load_family
from recqual.core.config.modes import ModeDeclaration
from recqual.core.config.tolerances import ANY_FINITE, SAME_BITS, Accept, Parity, ParityByOutput
from recqual.serving.engines.logged_scores import LoggedScores
from recqual.serving.parity.acceptance import judge_accept
from recqual.serving.parity.comparing import beyond_rounding, differences, wrong_rows
from recqual.serving.parity.store import ScoreStore, key_of
from recqual.serving.profile.comparing import compare_scores
from recqual.worker.data.labels import auc

WD_DCN = load_family(PACKAGED_ZOO / "wd_dcn")


def test_the_real_servers_log_gives_pythons_bits(tmp_path):
    (log := tmp_path / "server.log").touch()
    scores = LoggedScores(log, {"score": "score:0"})
    found = scores.of(3, lambda: log.write_bytes((RECORDINGS / "server_debug.log").read_bytes()))
    wanted = json.loads((RECORDINGS / "server_debug_scores.json").read_text())["scores"]
    assert (found["score"].dtype, found["score"].tolist()) == (np.float32, wanted)
    assert scores.of(3, lambda: None) is None  # and they are not handed out twice


@pytest.mark.parametrize("name", [each.parent.name for each in PACKAGED_ZOO.glob("*/reference.py")])
def test_edges_are_valid_and_reach_each_features_limits(name):
    family = load_family(PACKAGED_ZOO / name)
    edges, parsed = edge_records(family), []
    for record, about in edges.named.items():
        if "malformed" in about:
            with pytest.raises(RecordError):
                parse_record(record, family.features)
        else:
            parsed.append(parse_record(record, family.features))
    for each in family.features:
        lists = [record[each.key] for record in parsed]
        assert {0, 1, each.slots or 257} <= set(map(len, lists))
        if each.type == "id":
            assert {0, each.buckets - 1} <= {value for values in lists for value in values}


def test_rounding_is_relative_to_typical_scores():
    rare = {"ctr": np.full((50, 1), 1e-3, np.float32)}
    assert beyond_rounding({"ctr": rare["ctr"] * np.float32(1 + 1e-4)}, rare) is None
    assert beyond_rounding({"ctr": rare["ctr"] * np.float32(1.0005)}, rare) == pytest.approx(
        5e-7, 0.01
    )


def test_a_float16_output_does_not_excuse_its_own_rounding():
    wanted = {"ctr": np.linspace(0.1, 0.9, 50, dtype=np.float32)}
    half = {"ctr": wanted["ctr"].astype(np.float16)}
    assert beyond_rounding(half, wanted) == pytest.approx(2.4e-4, rel=0.1)


@pytest.mark.parametrize("dtype", [np.int64, object])
@pytest.mark.parametrize(
    ("rows", "wrong"),
    [
        ([[1, 3, 2, 4], [1, 3, 2, 4]], []),
        ([[1, 2, 3, 9], [1, 2, 3, 4]], []),
        ([[1, 2, 3, 9], [1, 2, 3, 9]], [1]),  # a last id that is always wrong
        ([[2, 1, 3, 4], [1, 9, 3, 4]], [0, 1]),
        ([[1, 2, 2, 4], [1, 2, 3, 4]], [0]),
    ],
)
def test_the_ids_of_a_top_k_may_swap_only_where_their_scores_tie(dtype, rows, wrong):
    wanted = {"scores": np.array([[0.9, 0.5000001, 0.5, 0.2]] * 2)}
    wanted["ids"] = np.array([[1, 2, 3, 4]] * 2, dtype)
    found = wanted | {"ids": np.array(rows, dtype)}
    assert wrong_rows(found, wanted, Parity()) == wrong
    assert bool(differences(found, wanted, Parity())[1]) == bool(wrong)


def test_a_neighbouring_id_is_not_within_the_tolerance():
    wanted = {"top": np.array([2**60, 50_000])}
    for off in ([1, 0], [0, 1]):
        assert differences({"top": wanted["top"] + off}, wanted, Parity())[1]


def test_no_atol_lets_a_class_be_off_by_one():
    wanted = {"class": np.arange(4)}
    assert wrong_rows({"class": wanted["class"] + 1}, wanted, Parity(atol=2)) == [0, 1, 2, 3]


def test_a_large_output_does_not_loosen_a_small_one():
    wanted = {"ctr": np.array([0.2, 0.3]), "price": np.array([0.0, 2e5])}
    usual = ParityByOutput(atols={"price": 2.0})
    for bound in usual, Accept(rtol=0.01).tolerance(usual):
        assert wrong_rows(
            {key: each + np.array([0.015, 0]) for key, each in wanted.items()}, wanted, bound
        ) == [0]
        assert wrong_rows(wanted | {"price": wanted["price"] + 1}, wanted, bound) == []


@pytest.mark.parametrize("bound", [Parity(), SAME_BITS, ANY_FINITE])
def test_a_masked_score_matches_only_itself(bound):
    found, wanted = np.array([-np.inf, 0.5, np.inf, np.nan]), np.full(4, -np.inf)
    assert wrong_rows({"logit": found}, {"logit": wanted}, bound) == [1, 2, 3]


def test_kept_scores_and_refusals_come_back(tmp_path):
    store, keys = ScoreStore(), [key_of(each) for each in (b"a", b"bad", b"b")]
    store.add(keys, [1, 0, 2], {"score": np.array([1.0, 2.0, 3.0])})
    store.save(tmp_path / "kept")
    again = ScoreStore(tmp_path / "kept")
    assert (again.get(keys[::-2])["score"].tolist(), again.get(keys[:2])) == ([2, 3, 1], None)


def test_the_paired_auc_interval_covers_the_truth():
    rng = np.random.default_rng(0)

    def draw(count):
        labels = rng.random(count) < 0.3
        before = rng.normal(size=count) + labels
        return labels, before, before + 0.3 * rng.normal(size=count)

    labels, before, after = draw(2_000_000)
    truth = auc(labels, after)[0] - auc(labels, before)[0]
    found = [paired_auc_change(*draw(1000)) for _ in range(600)]
    assert 0.93 < np.mean([each.low <= truth <= each.high for each in found]) < 0.975


@pytest.mark.parametrize(("noise", "verdict"), [(0.001, "passed"), (0.5, "failed")])
def test_a_variant_is_held_to_accept_by_the_same_rules(tmp_path, noise, verdict):
    rng = np.random.default_rng(1)
    before = rng.uniform(0.2, 0.8, (4000, 1))
    labels, after = (
        rng.random(4000) < before[:, 0],
        before + noise * rng.uniform(-0.2, 0.2, before.shape),
    )
    rows = "".join(f"{n}\tg={n}\t{int(each)}\n" for n, each in enumerate(labels))
    (file := tmp_path / "labelled.tsv").write_text(f"id\tmodel_input\tlabel\n{rows}")
    held_out, both = HeldOut(read_labelled(file)), ({"score": before}, {"score": after})
    accept = "{ rtol = 0.02, top_k = 10, agreement = 0.95, auc_loss = 0.001 }"
    family = load_family(PACKAGED_ZOO / "wd_dcn", [f"compression.accept={accept}"])
    found = compare_scores(family, held_out, *both)
    assert [(each.name, each.verdict) for each in found["criteria"][2:]] == [
        (name, verdict) for name in ("tolerance", "top_k", "auc_loss")
    ]
    assert found["verdict"] == verdict


@pytest.mark.parametrize(
    ("accept", "wrong", "verdict"),
    [
        (Accept(auc_loss=0.01), 0, "passed"),
        (Accept(auc_loss=0.01), 1, "failed"),
        (Accept(top_k=10, agreement=0.9), 10, "passed"),
        (Accept(top_k=10, agreement=0.9), 100, "inconclusive"),
        (Accept(top_k=10, agreement=0.9), 200, "failed"),
    ],
)
def test_an_accept_without_a_tolerance_judges_classes(accept, wrong, verdict):
    both = {"class": np.zeros(1000, int)}, {"class": (np.arange(1000) < wrong).astype(int)}
    found = judge_accept(accept, WD_DCN, [both], None, None)[0]
    assert (found.output, found.verdict) == ("class", verdict)


def test_constant_scores_do_not_agree_on_a_top():
    rng = np.random.default_rng(2)
    requests = [({"s": rng.random(50)}, {"s": np.zeros(50)}) for _ in range(40)]
    (found,) = judge_accept(Accept(top_k=10, agreement=0.5), WD_DCN, requests, None, None)
    assert (found.verdict, found.value.low < 0.2 < found.value.high) == ("failed", True)


@pytest.mark.parametrize(
    "table",
    [
        {"accept": {}},
        {"accept": {"top_k": 10}},
        {"accept": {"rtol": True}},
        {"accept": {"rtol": 2}},
        {"accept": {"top_k": 10, "agreement": 95}},
        {"accept": {"rtol": 0.1}, "exact": True},
        {"unchecked_scores": True, "exact": True},
    ],
)
def test_an_accept_that_means_nothing_is_refused(table):
    with pytest.raises(ValueError, match=r"accept|exact"):
        ModeDeclaration(**table)
