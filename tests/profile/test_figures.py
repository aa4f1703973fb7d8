"""Statistics and verdicts, on scores and timings whose truth is known."""

import dataclasses
import math
from pathlib import Path

import numpy as np
import pytest

from recqual.analysis.labelled import HeldOut, Labelled
from recqual.analysis.statistics.accuracy import auc_interval, paired_change, share_interval
from recqual.core.config.declaration import Compression, Stability
from recqual.core.config.family import PACKAGED_ZOO, load_family
from recqual.core.errors import ProcessError
from recqual.serving.profile import figures
from recqual.serving.profile.accuracy import accuracies
from recqual.serving.profile.comparing import compare_scores
from recqual.serving.profile.running import Series
from recqual.worker.data.labels import auc
from recqual.worker.profiling.calls import Calls, Refusal


def family_with(**limits):
    family = load_family(PACKAGED_ZOO / "wd_dcn")
    declaration = family.declaration.model_copy(update={"compression": Compression(**limits)})
    return dataclasses.replace(family, declaration=declaration)


FAMILY = family_with()
LABELS = np.arange(4000) % 2
GOOD = np.where(LABELS, 0.8, 0.2)


def held_out(labels, **more):
    column = [b"%d" % each for each in labels]
    lines = range(2, len(labels) + 2)
    return HeldOut(
        Labelled(Path("x.tsv"), [b"g=1"] * len(labels), lines, {"label": column}), **more
    )


def accuracy(scores, labels, **more):
    return accuracies(FAMILY, held_out(labels, **more), {"score": np.array(scores)})[0]


def flipped(count, scores=GOOD):
    return np.concatenate([1 - scores[:count], scores[count:]])


def compared(after, before=GOOD, family=FAMILY, **more):
    data = held_out(LABELS[: len(before)], **more)
    return compare_scores(family, data, {"score": before}, {"score": after})


def test_figures_match_those_worked_out_by_hand():
    found = accuracy([[0.9], [0.4], [0.6], [0.2]], [1, 1, 0, 0])
    assert (found.accuracy.value, found.standard_error, found.auc.value) == (0.5, 0.25, 0.75)
    assert found.log_loss.value == pytest.approx(-math.log(0.9 * 0.4 * 0.4 * 0.8) / 4)
    assert (found.accuracy.low, found.accuracy.high) == pytest.approx((0.15, 0.85), abs=1e-3)


def test_several_classes_give_top_1_and_no_auc():
    found = accuracy([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.5, 0.25, 0.25]], [0, 1, 2])
    assert (found.classes, found.accuracy.value, found.auc.value) == (3, 2 / 3, None)
    assert found.log_loss.value == pytest.approx(-math.log(0.7 * 0.8 * 0.25) / 3)


def test_scores_that_are_no_probabilities_have_only_an_auc():
    found = accuracy(GOOD * 10 - 5, LABELS)
    assert (found.accuracy.value, found.log_loss.value, found.auc.value) == (None, None, 1)


@pytest.mark.parametrize(
    ("scores", "labels", "verdict"),
    [
        (GOOD, LABELS, "passed"),
        (np.random.default_rng(1).random(4000), LABELS, "failed"),
        (1 - GOOD, LABELS, "failed"),
        (np.full(4000, 0.1), np.arange(4000) % 5 == 0, "failed"),  # though 80% accurate
        (GOOD[:4], LABELS[:4], "inconclusive"),
        (GOOD[:9], [1] * 9, "inconclusive"),
        (np.eye(3)[np.arange(900) % 3], np.arange(900) % 3, "passed"),
        (np.eye(3)[[0] * 900], np.arange(900) % 3, "failed"),
    ],
)
def test_only_a_model_that_beats_chance_passes(scores, labels, verdict):
    assert accuracy(scores, labels).verdict == verdict
    assert accuracy(scores, labels, is_trained=False).verdict == "skipped"


def test_a_score_that_is_not_finite_names_its_record():
    with pytest.raises(ProcessError, match=r"NaN or infinite for x\.tsv:3"):
        accuracy([0.5, np.nan], [0, 1])


def test_intervals_cover_the_truth():
    rng, labels, covered = np.random.default_rng(7), LABELS[:300] == 1, np.zeros(3)
    for _ in range(600):
        draw = rng.random(300)
        before, after = draw < 0.7, (draw > 0.03) & (draw < 0.71)
        area = auc_interval(*auc(labels, rng.normal(size=300) + labels), 150)
        found = share_interval(before.mean(), 300), paired_change(before, after), area
        truths = 0.7, -0.02, (1 + math.erf(0.5)) / 2
        covered += [i.low <= truth <= i.high for i, truth in zip(found, truths, strict=True)]
    assert (covered / 600 > 0.93).all()
    assert (covered / 600 < 0.98).all()


@pytest.mark.parametrize(
    ("after", "before", "verdict", "words"),
    [
        (flipped(4), GOOD, "passed", "changes by -0.10 points"),
        (flipped(40), GOOD, "inconclusive", "More labelled records"),
        (flipped(80), GOOD, "failed", "changes by -2.00 points"),
        (GOOD[:20], GOOD[:20], "inconclusive", "More labelled records"),
        (flipped(2000), flipped(2000), "inconclusive", "no accuracy to lose"),
    ],
)
def test_a_loss_is_judged_by_its_interval(after, before, verdict, words):
    found = compared(after, before)
    assert found["verdict"] == verdict
    assert words in found["reason"]


def test_without_labels_only_a_limit_on_scores_can_judge():
    found = compared(GOOD + 0.02, no_labels="none")
    assert (found["verdict"], found["accuracy"]) == ("skipped", [])
    assert found["largest_score_change"] == pytest.approx(0.02)
    strict = family_with(score_change=0.01)
    assert compared(GOOD + 0.02, family=strict)["verdict"] == "failed"
    assert compared(GOOD + 0.005, family=strict, no_labels="none")["verdict"] == "passed"


@pytest.mark.parametrize("after", [GOOD * np.nan, GOOD[:, None], LABELS])
def test_a_variant_with_other_outputs_gets_no_figures(after):
    assert compared(after).keys() == {"fault", "remark"}


def test_latency_and_throughput_of_known_calls():
    spent = [1000.0 * (1 + 37 * n % 100) for n in range(100)]
    starts = np.cumsum([0, *spent[:-1]]).tolist()
    series = Series(name="", batch=8, first_row=0, start_us=starts, latency_us=spent)
    found, flow = figures.latency(series), figures.throughput(series, Stability())
    assert [p.value / 1000 for p in (found.p50_us, found.p95_us, found.p99_us)] == [50, 95, 99]
    assert (found.samples, found.mean_us.value, found.p99_us.high) == (100, 50_500, None)
    assert found.std_us == pytest.approx(29_011, abs=1)
    assert flow.records_per_s.value == pytest.approx(800 / 5.05)
    assert flow.records_per_s.low < flow.records_per_s.value < flow.records_per_s.high


def test_calls_rotate_and_warm_up_untimed():
    heard = []
    calls = Calls(list, lambda records: heard.append(b"".join(records)), heard.append)
    plan = {"batches": [2], "warmup": 1, "repeats": 2, "duration": 0}
    calls.time([b"a", b"b", b"c", b"d", b"e"], plan)
    assert heard == [b"ab", True, b"cd", b"ea", False]


def test_a_refusal_names_the_record():
    calls = Calls(
        list, lambda records: {"score": np.array([float(each) for each in records])}, print
    )
    with pytest.raises(Refusal) as refusal:
        calls.score("", [b"1", b"2", b"3", b"x", b"5"], 2)
    assert refusal.value.row == 3
