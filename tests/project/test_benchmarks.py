"""The arithmetic of `make bench`. Nothing here is timed."""

import runpy

import pytest
from support.workspace import REPOSITORY

harness = runpy.run_path(REPOSITORY / "benchmarks/comparing.py")
Comparison, Goal, Limit = harness["Comparison"], harness["Goal"], harness["Limit"]
# The ratios are 1, 2 and 4: their logs have the mean and the deviation ln 2, and t is 4.303.
OURS, THEIRS = [1000, 4000, 16000], [1000, 2000, 4000]


@pytest.mark.parametrize(
    ("goal", "verdict"),
    [
        ({"least": 0.35}, "met"),
        ({"least": 0.36}, "unsettled"),
        ({"least": 11.1}, "unsettled"),
        ({"least": 11.2}, "missed"),
        ({"most": 11.2}, "met"),
        ({"most": 11.1}, "unsettled"),
        ({"most": 0.35}, "missed"),
        ({"least": 0.35, "most": 11.2}, "met"),
        ({"least": 0.95, "most": 1.05}, "unsettled"),
    ],
)
def test_only_the_whole_interval_meets_or_misses_a_goal(goal, verdict):
    assert Comparison("", "", "", OURS, THEIRS, Goal(**goal)).verdict == verdict


def test_the_table_shows_both_sides_and_their_ratio():
    lines = [
        Comparison("Rate", "bare", "RPC/s", OURS, THEIRS, Goal(least=0.3)),
        Comparison("Two pairs", "bare", "s", [1, 1], [8, 8], Goal(most=0.5)),
        Limit("Memory", "MB", 300, under=300),
    ]
    assert harness["markdown"](lines).splitlines()[2:] == [
        "| Rate | 4,000 RPC/s | 2,000 RPC/s, bare | 2.00 (0.357 to 11.2) | ≥ 0.3 | met |",
        "| Two pairs | 1.00 s | 8.00 s, bare | 0.125 | ≤ 0.5 | unsettled |",
        "| Memory | 300 MB |  |  | < 300 MB | missed |",
    ]


def test_sides_take_turns_to_go_first_and_keep_their_own_results():
    clock = iter(range(6))
    assert harness["alternate"](3, lambda: next(clock), lambda: -next(clock)) == [
        [0, 3, 4],
        [-1, -2, -5],
    ]
