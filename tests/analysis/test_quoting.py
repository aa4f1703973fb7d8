import pytest

from recqual.analysis import quoting
from recqual.analysis.quoting import Mask

SUPPLIED = [b"Lisbon,porto_alegre;17,0.25", "Zürich".encode()]
PREFIX = "E0101 10:11:12.123456   42 server.cc:88]"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("indices[0] = 17 is not in [0, 10)", "indices[#] = # is not in [#, #)"),
        ("could not convert: LISBON, alegre", "could not convert: …, …"),
        ("it was cut at lisbo", "it was cut at …"),
        ("2.5e-01 or 68fd1e64", "#e-# or #"),
        ("Zürich or Z\\303\\274rich", "… or Z\\#\\#"),
        (f"{PREFIX} [E2004] AddV2 wants float32", f"{PREFIX} [E2004] AddV2 wants float32"),
    ],
)
def test_what_may_be_supplied_goes_and_the_cause_stays(text, shown):
    assert Mask(lambda: SUPPLIED, has_records=True)(text) == shown


def test_a_supplied_model_alone_leaves_short_numbers():
    mask = Mask(lambda: SUPPLIED, has_records=False)
    assert mask("port 8000: key 1739184601, lisbon, -0.4121") == "port 8000: key #, …, -#"


def test_with_too_many_words_to_remember_none_is_shown(monkeypatch):
    monkeypatch.setattr(quoting, "_MOST_WORDS", 1)
    assert Mask(lambda: SUPPLIED, has_records=True)("no such MatMul") == "… … MatMul"
