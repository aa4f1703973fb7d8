import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recqual.analysis.records import RecordError, check_records, count_values, parse_record
from recqual.analysis.tsv import Records
from recqual.worker.features import Feature

FEATURES = [
    Feature("g", "float"),
    Feature("t", "id", "slots", slots=3, buckets=600),
    Feature("p", "id", "pooled", slots=None, buckets=10),
    Feature("s", "string"),
    Feature("b", "bytes"),
]


def checked(folder, rows, features):
    lines = "".join(f"{i}\t{row}\n" for i, row in enumerate(rows))
    (folder / "data.tsv").write_text("id\tmodel_input\n" + lines)
    return check_records(Records(folder / "data.tsv"), features)


def test_a_record_of_every_type():
    parsed = parse_record(";t=0,599,0007;;g=-1.5e2;p=;b=-_8=;s=a=b;", FEATURES)
    assert parsed == {"g": [-150.0], "t": [0, 599, 7], "p": [], "s": [b"a=b"], "b": [b"\xfb\xff"]}
    assert parse_record(b"", FEATURES) == {feature.key: [] for feature in FEATURES}
    assert parse_record("p=" + ",".join("0123456789" * 9), FEATURES)["p"] == [*range(10)] * 9


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("hello", "not a key=values field"),
        ("x=1", "unknown key 'x'"),
        ("t=;t=1", "appears twice"),
        ("t=1,,2", "value 2 of t is empty"),
        ("t=1,", "value 2 of t is empty"),
        ("t=1,2,3,4", "t has 4 values, but the model takes at most 3"),
        ("t=600", "outside the buckets, 0 to 599"),
        ("t=-1", "decimal digits"),
        ("t=" + "9" * 30, "over 18 digits"),
        ("t=1.2E+05", "spreadsheet"),
        ("g=0,5", "decimal comma"),
        ("g=nan", "not a finite"),
        ("g=1_0", "not a finite"),
        ("g=3.5e38", "too large for float32"),
        ("g=0." + "1" * 30, "over 31 characters"),
        ("b=+/8=", "web-safe base64"),
        ("b=a", "web-safe base64"),
    ],
)
def test_a_bad_record_is_refused_with_its_cause(tmp_path, record, cause):
    with pytest.raises(RecordError, match=cause):
        parse_record(record, FEATURES)
    summary = checked(tmp_path, ["t=1"] * 200 + [record, "t=1,2"], FEATURES)
    [problem] = summary.problems
    assert problem.startswith(f"{tmp_path / 'data.tsv'}:202: ")
    assert cause in problem
    assert (summary.rows, summary.bad_rows, summary.counts["t"]) == (202, 1, (1, 2))


def test_a_line_break_would_make_two_records():
    with pytest.raises(RecordError, match="line break"):
        parse_record("s=a\nb", FEATURES)


def test_all_bad_rows_are_counted_and_few_are_shown(tmp_path):
    summary = checked(tmp_path, ["t=600"] * 300, FEATURES)
    assert (summary.bad_rows, len(summary.problems)) == (300, 5)


def test_count_values():
    assert count_values(b"g=1;;t=1,2,3;p=") == {"g": 1, "t": 3, "p": 0}


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.integers(1, 10**12) | st.sampled_from([10**n for n in range(11)]), st.data())
def test_the_quick_check_knows_where_the_buckets_end(tmp_path_factory, buckets, data):
    near = st.integers(max(buckets - 2, 0), buckets + 1) | st.integers(0, 2 * buckets)
    rows = data.draw(st.lists(st.lists(near, max_size=3), min_size=1, max_size=3))
    summary = checked(
        tmp_path_factory.getbasetemp(),
        ["p=" + ",".join(map(str, row)) for row in rows],
        [Feature("p", "id", "pooled", None, buckets)],
    )
    assert summary.bad_rows == sum(any(value >= buckets for value in row) for row in rows)
