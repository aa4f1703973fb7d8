import tracemalloc

import numpy as np
import pytest
from support.mixed_features import mixed_family

from recqual.analysis.errors import InputError
from recqual.analysis.records import parse_record
from recqual.builders.tsv import draw_records, write_tsv
from recqual.core.config.family import PACKAGED_ZOO, load_family


def wd_dcn(*overrides):
    return load_family(PACKAGED_ZOO / "wd_dcn", overrides)


def parsed(family, case, count, **options):
    records = draw_records(family, case, count, **options)
    return [parse_record(record, family.features) for record in records]


def test_a_tsv_is_a_header_and_numbered_records(tmp_path):
    write_tsv(wd_dcn(), "usual", tmp_path / "data.tsv", rows=2500)
    records = draw_records(wd_dcn(), "usual", 2500)
    lines = [b"id\tmodel_input\n"] + [b"%d\t%s\n" % row for row in enumerate(records)]
    assert (tmp_path / "data.tsv").read_bytes() == b"".join(lines)
    assert len(set(records)) == 2500


def test_rows_default_to_the_case_and_may_be_zero(tmp_path):
    family, path = mixed_family(tmp_path), tmp_path / "data.tsv"
    write_tsv(family, "usual", path)
    assert path.read_bytes().count(b"\n") == 301
    write_tsv(family, "usual", path, rows=0)
    assert path.read_bytes() == b"id\tmodel_input\n"


@pytest.mark.parametrize("case", ["usual", "skewed"])
def test_the_first_records_do_not_depend_on_the_count(tmp_path, case):
    family = mixed_family(tmp_path)
    assert draw_records(family, case, 7) == draw_records(family, case, 9000)[:7]


def test_seeds_and_streams_give_other_records():
    records = draw_records(wd_dcn(), "usual", 20)
    records += draw_records(wd_dcn(), "usual", 20, stream=1)
    records += draw_records(wd_dcn("seed=1"), "usual", 20)
    assert len(set(records)) == 60


def test_records_of_every_type_are_valid_and_keep_to_the_fill(tmp_path):
    family = mixed_family(tmp_path)
    records = parsed(family, "usual", 300)
    for key, (least, most) in family.fill("usual").items():
        assert {len(record[key]) for record in records} == set(range(least, most + 1))


def test_fields_keep_their_order_and_an_empty_one_stays():
    fill = {"g": (0, 0), "t": (0, 0), "w": (2, 2), "p": (0, 0)}
    assert draw_records(wd_dcn("w.buckets=1"), "usual", 1, fill=fill) == [b"g=;t=;w=0,0;p="]


def test_uniform_ids_spread_over_the_table():
    ids = np.ravel([record["t"] for record in parsed(wd_dcn(), "usual", 1000)])
    assert np.bincount(ids // 60_000) == pytest.approx([4900] * 10, rel=0.06)


def test_zipf_ids_follow_the_declared_exponent():
    family = wd_dcn("usual.ids=zipf", "usual.zipf_exponent=2")
    counts = np.bincount(np.ravel([record["t"] for record in parsed(family, "usual", 1000)]))
    expected = 49_000 * 6 / np.pi**2 / np.array([1, 4, 9])
    assert np.sort(counts)[:-4:-1] == pytest.approx(expected, rel=0.06)


def test_memory_does_not_grow_with_the_rows(tmp_path):
    def peak(rows):
        tracemalloc.start()
        try:
            write_tsv(wd_dcn("*.buckets=1000"), "usual", tmp_path / "data.tsv", rows)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(60_000) < 1.5 * peak(3000)


def test_an_unknown_case_leaves_no_file(tmp_path):
    with pytest.raises(InputError, match="no case `usal`"):
        write_tsv(wd_dcn(), "usal", tmp_path / "data.tsv")
    assert list(tmp_path.iterdir()) == []
