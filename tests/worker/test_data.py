import numpy as np
import pytest
from scipy import stats
from support.mixed_features import mixed_family

from recqual.worker.data import drawing
from recqual.worker.data.drawing import Column
from recqual.worker.data.formatting import format_records
from recqual.worker.data.labels import auc, draw_held_out, planted_labels
from recqual.worker.features import Feature


@pytest.mark.parametrize("exponent", [0.3, 1.0, 1.1, 3.0])
def test_zipf_ranks_follow_the_law(exponent):
    ranks = drawing.draw_ranks(np.random.default_rng(0), 400_000, 20, exponent)
    chances = np.arange(1, 21) ** -exponent
    assert stats.chisquare(np.bincount(ranks)[1:], 400_000 * chances / chances.sum()).pvalue > 0.001


@pytest.mark.parametrize(("size", "exponent"), [(1, 1.1), (2**31 - 1, 500.0)])
def test_zipf_copes_with_extremes(size, exponent):
    assert set(drawing.draw_ranks(np.random.default_rng(0), 1000, size, exponent)) == {1}


def test_every_id_has_one_rank():
    assert sorted(drawing.id_of_rank(np.arange(1, 601), 600)) == list(range(600))


@pytest.mark.parametrize("buckets", [1, 10, 1000, 1001, 10**6, 10**6 + 1, 2**31 - 1])
def test_ids_are_written_as_python_writes_them(buckets):
    ids = [n for n in (0, 9, 10, 100, 909, 10_000, 999_999, buckets - 1) if n < buckets]
    column = Column(np.array([ids] * 3), np.array([len(ids), 0, 1]))
    written = format_records([Feature("k", "id", "pooled", None, buckets)], {"k": column})
    assert written == [b"k=" + ",".join(map(str, ids)).encode(), b"k=", b"k=0"]


def test_floats_and_bytes_are_written_exactly():
    columns = {
        "f": Column(np.array([[0, 7, 9999]]), np.array([3])),
        "b": Column(np.array([[int.from_bytes(b"\xff\xfe\x00abc")]]), np.array([1])),
    }
    features = [Feature("f", "float", "slots", 3), Feature("b", "bytes")]
    assert format_records(features, columns) == [b"f=0.0000,0.0007,0.9999;b=__4AYWJj"]


def test_a_label_depends_on_its_record_alone(tmp_path):
    family = mixed_family(tmp_path)
    columns = draw_held_out(family.features, family.fill("usual"), 2000, seed=1)
    labels = planted_labels(family.features, columns, seed=1)
    assert 0.4 < labels.mean() < 0.6
    # Some of the records, in another order, with other codes in their unfilled slots.
    some = {
        key: Column((column.codes * column.filled())[::-7], column.counts[::-7])
        for key, column in columns.items()
    }
    assert (planted_labels(family.features, some, seed=1) == labels[::-7]).all()
    assert (planted_labels(family.features, columns, seed=1, output="cvr") != labels).mean() > 0.1


def test_auc_counts_ties_as_half():
    labels = np.array([True, True, False, False])
    assert auc(labels, np.array([0.9, 0.5, 0.5, 0.1]))[0] == 0.875
    with pytest.raises(ValueError, match="both labels"):
        auc(np.ones(4, bool), np.arange(4.0))


def test_the_standard_error_of_the_auc_is_its_spread_over_samples():
    rng, labels = np.random.default_rng(0), np.arange(300) < 100
    areas, errors = np.transpose([auc(labels, rng.normal(size=300) + labels) for _ in range(1000)])
    assert areas.mean() == pytest.approx(stats.norm.cdf(0.5**0.5), abs=0.005)
    assert errors.mean() == pytest.approx(areas.std(), rel=0.07)
