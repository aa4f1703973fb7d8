"""`python -m benchmarks.precision [ROW...]`: how small a change a comparison of wd_dcn resolves.

A row is three real `pytest -m serving` runs, each beside one in whole windows and one of a bare
loop. It may name one method, as in `idle:interleaved`. All rows take over two hours. It exits 1 if
a goal is missed.
"""

import contextlib
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import astuple
from typing import NamedTuple

from benchmarks.bench import REPOSITORY, Bench, installed, program, require, run
from benchmarks.programs.costlier_server import EXTRA, HELD_S
from recqual.analysis.statistics.ratios import paired_ratio

_METHODS, _RUNS, _PEER_S = ("interleaved", "windows", "bare"), 3, 100
_SHORT_RUNS, _MOST_ALARMS = 20, 2
_LEAST_OPEN, _MOST_WIDER = 8, 1.5
_CHANGES = {"plain": "none", "same": "none", "even": "even", "rare": "rare"}
_CHANGES |= {"held": "held", "also_held": "held"}
_SUSPECTS = {
    "the bare loop": {},
    "a sampler": {"sampler": True},
    "idle time": {"gap_s": 0.038},
    "idle time and spinning": {"gap_s": 0.038, "spin_s": 0.0004},
    "four requests a turn": {"requests": 4},
    "four at once": {"requests": 4, "overlap": True},
}


class Row(NamedTuple):
    modes: tuple[str, str]
    budget: int
    within: float | None = None  # the goal; without one, see `goals`
    precision: float = 0.5


_ROWS = {
    "quick": Row(("plain", "same"), 100, 0.01),
    "idle": Row(("plain", "same"), 300, 0.005),
    "bursty": Row(("plain", "same"), 300, 0.01, precision=1),
    "even": Row(("plain", "even"), 300),
    "wide": Row(("held", "also_held"), 100),
    "rare": Row(("plain", "rare"), 300),  # only if it is named
}


class Found(NamedTuple):
    ratio: float
    low: float
    high: float
    pairs: int
    seconds: float
    verdict: str = ""
    qps: float = 0

    @property
    def reach(self) -> float:
        return (self.high - self.low) / 2

    def __str__(self) -> str:
        load = f" at {self.qps:g} QPS, {self.verdict}" if self.qps else ""
        effort = f"{self.pairs} pairs in {self.seconds:.0f} s"
        return f"{self.ratio:.4f} ± {self.reach:.2%}, {effort}{load}"


def server(mode: str) -> list[str]:
    source = REPOSITORY / "benchmarks/programs/costlier_server.py"
    return [sys.executable, str(source), _CHANGES[mode]]


def bare(bench: Bench, modes: tuple[str, str], seconds: int, **habits: object) -> dict:
    commands = (json.dumps([*server(mode), f"--model_path={bench.model}"]) for mode in modes)
    loop = program("bare_turns", bench.tsv, seconds, json.dumps(habits), *commands)
    return json.loads(run(loop))


def compared(bench: Bench, modes: tuple[str, str], method: str, budget: int, *more: str) -> Found:
    if method == "bare":
        found = bare(bench, modes, budget)
        ratio = paired_ratio([1] * len(found["ratios"]), found["ratios"])
        return Found(ratio.value, ratio.low, ratio.high, len(found["ratios"]), found["seconds"])
    folder = bench.folder / "runs" / f"{time.strftime('%H%M%S')}-{modes[1]}-{method}"
    selected = ["-m", "serving", f"--mode={','.join(modes)}", f"--schedule={method}"]
    options = [f"--budget={budget}", "--timeout-ms=20000", f"--run-dir={folder}", *more]
    command = list(map(str, installed("pytest", *selected, *options)))
    done = subprocess.run(command, cwd=bench.folder, capture_output=True, text=True)
    require(done.returncode == 0, f"pytest exited with {done.returncode}:\n{done.stdout[-2000:]}")
    report = json.loads((folder / "report.json").read_text())
    found = next(each for each in report["comparisons"] if each["headline"])
    if found["schedule"] != method:
        print(f"the next is from {found['schedule']}: {found['reason']}")
    return Found(*(found[key] for key in Found._fields[:-1]), found["target_qps"])


def long_runs(bench: Bench, name: str, methods: list[str], *more: str) -> list[Found]:
    """Those of recqual's own method."""
    row, own = _ROWS[name], []
    neighbour = program("bursty_neighbour")
    with bench.started(neighbour) if name == "bursty" else contextlib.nullcontext():
        for method in methods * _RUNS:
            budget = row.budget if method == "interleaved" else _PEER_S
            found = compared(
                bench, row.modes, method, budget, f"--precision={row.precision}", *more
            )
            own += [found] if method == "interleaved" else []
            print(f"{name}, {method}: {found}", flush=True)
    return own


def short_runs(bench: Bench, method: str) -> bool:
    seeds = (f"--load-seed={seed}" for seed in range(_SHORT_RUNS))
    runs = [compared(bench, ("plain", "same"), method, 15, "--qps=20", seed) for seed in seeds]
    alarms = sum(not each.low <= 1 <= each.high for each in runs)
    print(f"short, {method}: {alarms} of {_SHORT_RUNS} exclude 1", flush=True)
    return alarms <= _MOST_ALARMS or method != "interleaved"


def suspects(bench: Bench) -> None:
    """In rounds, since the machine's noise changes over minutes."""
    within: dict[str, list[float]] = {name: [] for name in _SUSPECTS}
    for name in [*_SUSPECTS, *reversed(_SUSPECTS)]:
        within[name].append(bare(bench, ("plain", "same"), 0, **_SUSPECTS[name])["within"])
    for name, found in within.items():
        print(f"{name}: noise within a pair {' and '.join(f'{e:.2%}' for e in found)}", flush=True)


def cost_of_scores(bench: Bench) -> None:
    """What a server pays for returning them, which matters most for its smallest requests."""
    for largest in 1, 100:
        ratios = bare(bench, ("plain", "same"), 60, scores=True, largest=largest)["ratios"]
        found = paired_ratio([1] * len(ratios), ratios)
        print(
            f"scores, batch up to {largest}: {Found(*astuple(found), len(ratios), 60)}", flush=True
        )


def goals(bench: Bench, rows: list[str]) -> Iterator[tuple[str, bool]]:
    quick: list[Found] = []
    for asked in rows:
        name, _, only = asked.partition(":")
        # The peers of `idle` are those of `quick`, and a blocking client keeps one request open.
        methods = [only] if only else list(_METHODS[: {"idle": 1, "wide": 2}.get(name)])
        if name == "suspects":
            suspects(bench)
        elif name == "scores":
            cost_of_scores(bench)
        elif name == "short":
            met = [short_runs(bench, method) for method in methods]
            yield name, all(met)
        elif name == "wide":
            quick = quick or long_runs(bench, "quick", ["interleaved"])
            qps = statistics.median(each.qps for each in quick)
            require(qps * HELD_S >= _LEAST_OPEN, f"{qps:g} QPS keeps too few requests open")
            wide = long_runs(bench, name, methods, f"--qps={qps}") or quick
            wider = sum(each.reach for each in wide) / sum(each.reach for each in quick)
            words = f"{name}, {wider:.2f} times as wide with {qps * HELD_S:.0f} requests open"
            yield words, wider <= _MOST_WIDER
        else:
            own = long_runs(bench, name, methods)
            quick = own if name == "quick" else quick
            if within := _ROWS[name].within:
                yield name, all(each.reach <= within for each in own)
            else:
                yield name, all(e.verdict == "worse" and e.low <= 1 + EXTRA <= e.high for e in own)


def main(rows: list[str]) -> int:
    bench = Bench(REPOSITORY / "tmp/precision", 1)
    bench.prepare()
    with (bench.folder / "recqual.toml").open("a") as settings:
        for name in _CHANGES:
            print(f"[modes.{name}]\nserver = {json.dumps(server(name))}", file=settings)
    is_missed = False
    for goal, is_met in goals(bench, rows or [*list(_ROWS)[:-1], "short", "suspects", "scores"]):
        is_missed |= not is_met
        print(f"{goal}: {'met' if is_met else 'missed'}", flush=True)
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
