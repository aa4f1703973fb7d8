"""The fuzzing's own promises: the same cases in every run, and a floor that holds."""

import pytest
from support import fuzzing


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    monkeypatch.setattr(fuzzing, "_TIMES", 0)


def test_a_case_follows_from_its_name_and_number_alone():
    drawn = []

    @fuzzing.fuzz(3)
    def sample(random):
        drawn.append(random.randrange(1000))

    sample()
    assert drawn == [0, 778, 267]


def test_a_reader_that_refuses_too_much_fails():
    outcomes = iter([True] * 23 + [False] * 37)
    with pytest.raises(AssertionError, match="23 of 60"):
        fuzzing.fuzz(60, least_read=0.4)(lambda random: next(outcomes))()
