"""What a release built must still count as the same work, or its runs are no baseline any more.

Never change these digests to get a pass. They were taken from release 0.1.0.
"""

import pytest
from support.mixed_features import mixed_family
from support.workspace import REPOSITORY, SMALL

from recqual.builders import data, model
from recqual.builders.tsv import write_tsv
from recqual.core.config.family import PACKAGED_ZOO, load_family
from recqual.core.config.workspace import Workspace
from recqual.core.results.entries import DataUsed, ModelUsed
from recqual.core.results.input_files import sha256
from recqual.core.results.record import Record

STORED = REPOSITORY / "tests/data/format-1/serving-run"
FAMILY = load_family(PACKAGED_ZOO / "wd_dcn", SMALL)


@pytest.mark.parametrize(
    ("name", "case", "rows", "released"),
    [
        ("wd_dcn", "usual", 2500, "1f9ab9e224a0"),
        ("wd_dcn", "full", 2500, "149760a02a85"),
        ("dlrm", "zipf", 2500, "264f4c041044"),
        ("din_mmoe", "long", 2500, "7bfb5de06699"),
        ("mixed", "usual", 9000, "af0541643fb8"),
        ("mixed", "skewed", 9000, "da416bf59fdc"),
    ],
)
def test_records_are_byte_for_byte_the_released_ones(tmp_path, name, case, rows, released):
    family = mixed_family(tmp_path) if name == "mixed" else load_family(PACKAGED_ZOO / name)
    write_tsv(family, case, tmp_path / "data.tsv", rows)
    assert sha256(tmp_path / "data.tsv")[:12] == released


def test_a_tsv_is_the_same_work_as_in_a_stored_run(tmp_path):
    built = data.build_tsv(Workspace(tmp_path), FAMILY, "usual")
    assert data.work_of(built) == Record.read(STORED).all(DataUsed)[0].work, (
        "The generator's text has changed. If its records have not, as the test above shows, "
        f"put {data.generator_digest()} in SAME_RECORDS_AS in builders/data.py."
    )


def test_a_generator_that_is_not_known_to_be_alike_makes_other_work(tmp_path, monkeypatch):
    known = data.build_tsv(Workspace(tmp_path), FAMILY, "usual")
    edited = data.staging.worker_sources() | {"data/zipf.py": b"# edited"}
    monkeypatch.setattr(data.staging, "worker_sources", lambda: edited)
    assert data.work_of(data.build_tsv(Workspace(tmp_path), FAMILY, "usual")) != data.work_of(known)


def test_a_model_is_the_same_work_as_in_a_stored_run():
    assert model.work_of(FAMILY) == Record.read(STORED).all(ModelUsed)[0].work, (
        "The text of worker/model, worker/data, worker/features.py or wd_dcn's network.py has "
        "changed, or wd_dcn's settings have. Every stored run would now count as unlike work."
    )
