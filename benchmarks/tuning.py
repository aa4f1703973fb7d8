"""`python -m benchmarks.tuning`: `-m tune` against trying every setting, on wd_dcn.

Both use the same servers, load and turns. Their winners then meet in a fresh comparison. It takes
35 minutes, and exits 1 if a goal is missed.
"""

import itertools
import json
import math
import sys
import time

import pytest
import tomli_w

from benchmarks.bench import REPOSITORY, Bench, installed, run
from recqual.analysis import tuning_search

VARY = {
    "threads": ["2x2", "1x1", "2x1", "1x2"],
    "--thread_num": [2, 1],
    "TF_ENABLE_ONEDNN_OPTS": [0, 1],
    "MALLOC_ARENA_MAX": [16, 1],
    "MALLOC_MMAP_THRESHOLD_": [131072, 67108864],
}
_PATIENT = "--timeout-ms=20000"
_TIMES, _WINDOW_S = 3, 2  # of the exhaustive search: the fewest that give each setting an interval
_BUDGET_S, _MOST_LOSS, _MOST_TIME = 300, 1.02, 0.25


class Exhaustive(tuning_search.Race):
    """No model of the switches, and no setting dropped."""

    def __init__(self, sizes, origin, trials, margin):
        super().__init__(sizes, origin, trials, margin)
        self.effects, self._is_few = self._as_measured, True

    def next_field(self):
        def times(setting):
            trial = self._trials.get(setting)
            return 0 if trial is None else math.inf if trial.fault else len(trial.costs)

        every = list(itertools.product(*map(range, self._sizes)))
        every.sort(key=lambda setting: (times(setting), hash((setting, times(setting)))))
        left = [each for each in every if times(each) < _TIMES and each != self._origin]
        return left and [self._origin, *left[: tuning_search.FIELD - 1]]


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart():
    """With `-p benchmarks.tuning`, a search is exhaustive."""
    from recqual.serving.tuning import search

    search.Race = Exhaustive


def qualified(bench: Bench, name: str, *options: str) -> dict:
    folder = bench.folder / "runs" / f"{time.strftime('%H%M%S')}-{name}"
    path = f"-opythonpath={REPOSITORY}"
    run(installed("pytest", _PATIENT, path, f"--run-dir={folder}", *options), bench.folder, None)
    return json.loads((folder / "report.json").read_text())


def main() -> int:
    bench = Bench(REPOSITORY / "tmp/tuning", 1)
    bench.prepare()
    file = bench.folder / "recqual.toml"
    settings, modes = file.read_text(), {"m": {"env": {"TF_ENABLE_ONEDNN_OPTS": "0"}, "vary": VARY}}
    file.write_text(settings + tomli_w.dumps({"modes": modes}))
    tune = ["-m", "tune", "--mode=m", "--qps=12"]
    # Its own confirmation is cut short, and not counted.
    every = ["-p", "benchmarks.tuning", "--budget=1e6", f"--duration={_WINDOW_S}", "--warmup=0.5"]
    (ours,) = qualified(bench, "tuned", *tune, f"--budget={_BUDGET_S}")["tunings"]
    (theirs,) = qualified(bench, "exhaustive", *tune, *every, "--repeat=1")["tunings"]
    ours_s = ours["seconds"] + (ours["confirmation"] or {}).get("seconds", 0)
    for name, found, seconds in ("tuned", ours, ours_s), ("exhaustive", theirs, theirs["seconds"]):
        print(f"{name}: {len(found['candidates'])} settings in {seconds:.0f} s: {found['winner']}")
        modes[name] = found["table"]
    file.write_text(settings + tomli_w.dumps({"modes": modes}))
    # At a calibrated load: a winner with one thread may be too near saturation for short turns.
    report = qualified(bench, "winners", "-m", "serving", "--mode=exhaustive,tuned")
    found = next(each for each in report["comparisons"] if each["headline"])
    share = ours_s / theirs["seconds"]
    print(
        f"tuned ÷ exhaustive: time {share:.2f}; CPU per record {found['ratio']:.3f} "
        f"({found['low']:.3f} to {found['high']:.3f})"
    )
    return int(share > _MOST_TIME or found["high"] > _MOST_LOSS)


if __name__ == "__main__":
    sys.exit(main())
