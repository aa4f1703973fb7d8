"""`python -m benchmarks.tuning`: `-m tune` against trying every setting, on wd_dcn.

Both use the same servers, load and turns. Their winners then meet in a fresh comparison. It takes
35 minutes, and exits 1 if a goal is missed.
"""

import itertools
import json
import math
import sys
import time
from collections import defaultdict

import pytest
import tomli_w

from benchmarks.bench import REPOSITORY, Bench, installed, run
from recqual.analysis import tuning_search
from recqual.analysis.statistics.effects import Effects
from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries import Measurement

VARY = {
    "threads": ["2x2", "1x1", "2x1", "1x2"],
    "--thread_num": [2, 1],
    "TF_ENABLE_ONEDNN_OPTS": [0, 1],
    "MALLOC_ARENA_MAX": [16, 1],
    "MALLOC_MMAP_THRESHOLD_": [131072, 67108864],
}
_WORK = "--batch=20", "--timeout-ms=20000"
_TIMES, _WINDOW_S = 3, 2  # of the exhaustive search: the fewest that give each setting an interval
_BUDGET_SHARE, _MOST_LOSS, _MOST_TIME = 0.24, 1.02, 0.25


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
    run(installed("pytest", *_WORK, path, f"--run-dir={folder}", *options), bench.folder, None)
    return json.loads((folder / "report.json").read_text()) | {"folder": folder}


def pooled(report: dict, candidate: dict, baseline: dict) -> Interval:
    """From all of the exhaustive search's windows, if the switches' effects multiply. Its winner
    was chosen on the same windows, so their luck counts against the other."""
    costs = defaultdict(dict)
    for line in (report["folder"] / "record.jsonl").read_text().splitlines():
        entry = json.loads(line)
        if entry["kind"] == "measurement" and entry["mode"].startswith("m."):
            window = Measurement.model_validate(entry)
            if cost := window.values.get("cpu_per_record"):
                costs[tuple(map(int, window.mode.split(".")[1:]))][window.repeat] = cost
    places = (tuple(VARY[key].index(each[key]) for key in VARY) for each in (candidate, baseline))
    return Effects(costs, enumerate).ratio(*places)


def main() -> int:
    bench = Bench(REPOSITORY / "tmp/tuning", 1)
    bench.prepare()
    file, plain = bench.folder / "recqual.toml", {"env": {"TF_ENABLE_ONEDNN_OPTS": "0"}}
    settings = file.read_text()
    modes = {"m": plain | {"vary": VARY}, "single": plain | {"threads": "1x1"}}
    modes["single"]["flags"] = ["--thread_num=1"]
    file.write_text(settings + tomli_w.dumps({"modes": modes}))
    # A load that the setting with the fewest threads can carry.
    (checked,) = qualified(bench, "load", "-m", "parity", "--mode=single")["vetted"]
    load = f"--qps={checked['saturation_qps'] / 2:.1f}"
    tune = ["-m", "tune", "--mode=m", load]
    # Its own confirmation is cut short, and not counted.
    every = ["-p", "benchmarks.tuning", "--budget=1e6", f"--duration={_WINDOW_S}", "--warmup=0.5"]
    exhaustive = qualified(bench, "exhaustive", *tune, *every, "--repeat=1")
    (theirs,) = exhaustive["tunings"]
    budget = f"--budget={_BUDGET_SHARE * theirs['seconds']:.0f}"
    (ours,) = qualified(bench, "tuned", *tune, budget)["tunings"]
    ours_s = ours["seconds"] + (ours["confirmation"] or {}).get("seconds", 0)
    for name, found, seconds in ("tuned", ours, ours_s), ("exhaustive", theirs, theirs["seconds"]):
        print(f"{name}: {len(found['candidates'])} settings in {seconds:.0f} s: {found['winner']}")
        modes[name] = found["table"]
    share = ours_s / theirs["seconds"]
    print(f"At {load}, tuning took {share:.2f} of the time. CPU per record:")

    def said(what: str, ratio: Interval) -> Interval:
        print(f"  {what}: {ratio.value:.3f} ({ratio.low:.3f} to {ratio.high:.3f})", flush=True)
        return ratio

    declared = {key: values[0] for key, values in VARY.items()}
    said("declared ÷ exhaustive, pooled", pooled(exhaustive, declared, theirs["winner"]))
    if ours["winner"] == theirs["winner"]:
        print("  both found the same winner")
        return int(share > _MOST_TIME)
    loss = said("tuned ÷ exhaustive, pooled", pooled(exhaustive, ours["winner"], theirs["winner"]))
    file.write_text(settings + tomli_w.dumps({"modes": modes}))
    report = qualified(bench, "winners", "-m", "serving", "--mode=exhaustive,tuned", load)
    found = next(each for each in report["comparisons"] if each["headline"])
    fresh = said("tuned ÷ exhaustive, fresh", Interval(found["ratio"], found["low"], found["high"]))
    # The fresh comparison assumes nothing and has fewer windows, so it need only not contradict.
    return int(share > _MOST_TIME or loss.high > _MOST_LOSS or fresh.low > _MOST_LOSS)


if __name__ == "__main__":
    sys.exit(main())
