"""A fitted case has its sample's statistics, and none of its values."""

import re
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from support.workspace import Workspace

from recqual.analysis.records import check_records, parse_record
from recqual.analysis.tsv import Records
from recqual.builders.traffic.fitting import Reuse, Spread, fit_case
from recqual.core.config.family import load_family

MODEL = """
[features]
user = { type = "string", buckets = 50 }
seen = { type = "id", layout = "pooled", slots = 30, buckets = 900_000_000 }
dwell = { type = "float", layout = "pooled", slots = 30, length_of = "seen" }
[cases.usual]
"""


def write_sample(path, rows):
    rng = np.random.default_rng(1)
    with path.open("w") as file:
        file.write("id\tmodel_input\n")
        for row in range(rows):
            count = 0 if rng.random() < 0.2 else min(30, rng.geometric(0.15))
            seen = ",".join(map(str, 700_000_000 + rng.zipf(1.2, count) % 10**8))
            dwell = ",".join(f"{each:.3f}" for each in rng.lognormal(2, 1, count))
            user = f"customer-{rng.zipf(1.1) % 10**6:015}" * (rng.random() < 0.97)
            file.write(f"{row}\tuser={user};seen={seen};dwell={dwell}\n")


@pytest.fixture
def space(tmp_path):
    workspace = Workspace(tmp_path / "work space", small=False)
    workspace.write("modelzoo/m/model.toml", MODEL)
    write_sample(workspace.root / "real.tsv", 5000)
    return workspace


def statistics(path, features):
    rows = [parse_record(record, features) for record in Records(path)]
    found = {}
    for key in rows[0]:
        lengths, values = [len(row[key]) for row in rows], [v for row in rows for v in row[key]]
        found[key] = [lengths.count(0), np.mean(lengths), np.quantile(lengths, 0.9)]
        if key == "dwell":
            found[key] += [np.mean(values), *np.quantile(values, [0.01, 0.5, 0.99, 1])]
        else:
            times = sorted(Counter(values).values(), reverse=True)
            found[key] += [len(times), times.count(1), times[0], sum(times[:100])]
    found["user"].append(np.mean([len(v) for row in rows for v in row["user"]]))
    return found


def test_records_match_the_sample_and_the_case_holds_none_of_it(space):
    assert space.recqual("fit", "real.tsv", "--model=m", "--case=real").exit_code == 0
    assert not re.search(
        r"customer|7\d{8}", (space.root / "modelzoo/m/cases/real.toml").read_text()
    )
    made = space.recqual("data", "--model=m", "--case=real", "--out=made.tsv")
    assert "5,000 records" in made.output
    features = load_family(space.root / "modelzoo/m").features
    assert not check_records(Records(space.root / "made.tsv"), features).problems
    real, made = (statistics(space.root / name, features) for name in ("real.tsv", "made.tsv"))
    assert made == {key: pytest.approx(values, rel=0.1) for key, values in real.items()}


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("usual", "has a case `usual`"),
        ("../x", "cannot name"),
        ("old", "--force"),
        ("x", "real.tsv:5002: seen has 31"),
    ],
)
def test_what_cannot_be_fitted_is_refused(space, case, message):
    old = space.write("modelzoo/m/cases/old.toml", "rows = 7")
    with (space.root / "real.tsv").open("a") as file:
        file.write(f"1\tseen={','.join('1' * 31)}\n")
    run = space.recqual("fit", "real.tsv", "--model=m", f"--case={case}")
    assert (run.exit_code, message in run.output) == (4, True), run.output
    assert [each.read_text() for each in old.parent.iterdir()] == ["rows = 7"]


def test_the_greatest_float32_is_not_rounded_up_to_infinity():
    spread, most = Spread(), float(np.finfo(np.float32).max)
    spread.add(np.array([-most, 0, most]))
    assert np.abs(spread.quantiles()).max() == pytest.approx(most * 0.999, rel=1e-3)


def test_a_damaged_case_is_named(space):
    space.write("modelzoo/m/cases/real.toml", "[traffic.seen]\nlengths = [[3, 0]]")
    run = space.recqual("data", "--model=m", "--out=made.tsv")
    assert (run.exit_code, "cases/real.toml: traffic.seen.lengths" in run.output) == (4, True)


@pytest.mark.parametrize("exponent", [1.05, 1.5, None])
def test_reuse_is_estimated_from_more_ids_than_are_kept(exponent):
    rng, reuse = np.random.default_rng(0), Reuse()
    ids = rng.zipf(exponent, 10**6) if exponent else rng.integers(300_000, size=10**6)
    for part in np.split(ids, 50):
        reuse.add(part)
    real = np.unique(ids, return_counts=True)[1]
    found = np.repeat(*np.array(reuse.bins()).T)

    def figures(times):
        return [times.size, (times == 1).sum(), times.sum(), np.sort(times)[-1000:].sum()]

    assert figures(found) == pytest.approx(figures(real), rel=0.1)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_sample(space):
    family, peaks = load_family(space.root / "modelzoo/m"), []
    for rows in 80_000, 320_000:
        write_sample(space.root / "real.tsv", rows)
        tracemalloc.start()
        assert fit_case(space.root / "real.tsv", family).rows == rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 2**20
