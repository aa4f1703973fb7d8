import pytest

from recqual.analysis.quoting import Mask

PREFIX = "E0101 10:11:12.123456   42 server.cc:88]"


@pytest.fixture
def mask():
    return Mask([b"vocabulary: lisbon"], known=["127.0.0.1:8501"])


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("indices[0] = 17 is not in [0, 10)", "indices[#] = # is not in [#, #)"),
        ("could not convert string: TABLE, RedTable, m", "could not convert string: …, …, …"),
        ("decoded: pelicanburg, \\ntable or lisbo", "decoded: …, \\… or …"),
        ("2.5e-01 or 68fd1e64", "#e-# or #"),
        ("Zürich or \\303\\274", "… or \\#\\#"),
        (f"{PREFIX} [E2004] AddV2 wants float32", f"{PREFIX} [E2004] AddV2 wants float32"),
        ("StringToNumberOp at 127.0.0.1:8501", "StringToNumberOp at 127.0.0.1:8501"),
    ],
)
def test_what_may_be_supplied_goes_and_the_cause_stays(mask, text, shown):
    mask.add_records([b"table,RedTable;17,0.25,m"])
    assert mask(text) == shown


def test_before_any_record_only_what_a_model_may_hold_goes(mask):
    text = "libstdc++.so.6 on port 8000: key 1739184601, lisbon, -0.4121"
    shown = "libstdc++.so.6 on port 8000: key #, …, -#"
    assert mask(text) == shown
    mask.add_records()
    assert (mask(text, is_start_up=True), "8000" in mask(text)) == (shown, False)
