"""`python -m benchmarks.precision [ROW...]`: how small a change a comparison of wd_dcn resolves.

Each row is a real `pytest -m serving`, once with each schedule at the same budget. A row may name
one schedule, as in `short:windows`. All rows take over an hour. It exits 1 if a goal is missed.
"""

import contextlib
import json
import subprocess
import sys
import time

from benchmarks.bench import REPOSITORY, Bench, installed, program, require
from recqual.analysis.statistics.ratios import paired_ratio

_SCHEDULES = ("interleaved", "windows")
_SHORT_RUNS, _MOST_ALARMS = 20, 2
_EXTRA = 1.02


def compared(bench: Bench, candidate: str, schedule: str, *options: str) -> tuple[dict, dict]:
    """The primary comparison of the candidate with the plain server, and the whole report."""
    folder = bench.folder / "runs" / f"{time.strftime('%H%M%S')}-{candidate}-{schedule}"
    selected = ["-m", "serving", f"--mode=plain,{candidate}", f"--schedule={schedule}"]
    command = installed("pytest", *selected, f"--run-dir={folder}", *options)
    done = subprocess.run(list(map(str, command)), cwd=bench.folder, capture_output=True, text=True)
    require(done.returncode == 0, f"pytest exited with {done.returncode}:\n{done.stdout[-2000:]}")
    report = json.loads((folder / "report.json").read_text())
    return next(each for each in report["comparisons"] if each["headline"]), report


def long_run(bench: Bench, candidate: str, schedule: str, within: float | None) -> tuple[bool, str]:
    found, report = compared(bench, candidate, schedule)
    ratio, low, high = (found[key] for key in ("ratio", "low", "high"))
    point = report["points"][0]
    words = (
        f"{ratio:.4f} ({low:.4f} to {high:.4f}, ±{(high - low) / 2:.2%}), {found['verdict']}; "
        f"{found['pairs']} repeats in {found['seconds']:.0f} s, stopped: {found['stopped']}; "
        f"plain at {point['target_qps']:g} QPS: {point['cpu']['us_per_record']:.0f} µs a record, "
    ) + ", ".join(f"{n} {point['latency_us'][n] / 1000:.1f} ms" for n in ("mean", "p50", "p99"))
    if within:
        return (high - low) / 2 <= within, words
    return found["verdict"] == "worse" and low <= _EXTRA <= high, words


def short_runs(bench: Bench, schedule: str) -> tuple[bool, str]:
    brief = ["--budget=15", "--qps=10", "--timeout-ms=20000"]
    runs = [
        compared(bench, "same", schedule, *brief, f"--load-seed={seed}")[0]
        for seed in range(_SHORT_RUNS)
    ]
    alarms = sum(not each["low"] <= 1 <= each["high"] for each in runs)
    return alarms <= _MOST_ALARMS, f"{alarms} of {_SHORT_RUNS} exclude 1"


def bend(bench: Bench, schedule: str) -> tuple[None, str]:
    """Both schedules in turn, several times over, since the machine drifts between any two runs."""
    qps, points = [], {name: [] for name in _SCHEDULES}
    for name in (*_SCHEDULES, *reversed(_SCHEDULES)) * 2:
        options = ["--repeat=1", "--retries=0", "--arrivals=poisson", "--timeout-ms=20000", *qps]
        found, report = compared(bench, "same", name, *options)
        qps = [f"--qps={found['target_qps']}"]
        points[name].append(report["points"])
    reads = {name: lambda p, name=name: p["latency_us"][name] for name in ("mean", "p50", "p95")}
    words = []
    for name, read in (reads | {"CPU per record": lambda p: p["cpu"]["us_per_record"]}).items():
        turns, whole = ([sum(map(read, run)) for run in points[each]] for each in _SCHEDULES)
        ratio = paired_ratio(whole, turns)
        words.append(f"{name} {ratio.value:.3f} ({ratio.low:.3f} to {ratio.high:.3f})")
    return None, f"interleaved ÷ windows at {qps[0]}, Poisson arrivals: {'; '.join(words)}"


def measure(bench: Bench, row: str, schedule: str) -> tuple[bool | None, str]:
    """Whether its goal is met, if it has one, and its figures."""
    if row in ("short", "bend"):
        return (short_runs if row == "short" else bend)(bench, schedule)
    if row in ("even", "rare"):
        return long_run(bench, row, schedule, None)
    is_busy = row == "bursty"
    with bench.started(program("bursty_neighbour")) if is_busy else contextlib.nullcontext():
        return long_run(bench, "same", schedule, 0.015 if is_busy else 0.01)


def main(rows: list[str]) -> int:
    bench = Bench(REPOSITORY / "tmp/precision", 1)
    bench.prepare()
    with (bench.folder / "recqual.toml").open("a") as settings:
        for name, extra in ("plain", "none"), ("same", "none"), ("even", "even"), ("rare", "rare"):
            server = [
                sys.executable,
                str(REPOSITORY / "benchmarks/programs/costlier_server.py"),
                extra,
            ]
            print(f"[modes.{name}]\nserver = {json.dumps(server)}", file=settings)
            print('env.TF_ENABLE_ONEDNN_OPTS = "0"', file=settings)
    is_missed = False
    for asked in rows or ("idle", "bursty", "even", "rare", "bend:interleaved", "short"):
        row, _, only = asked.partition(":")
        for schedule in [only] if only else _SCHEDULES:
            is_met, words = measure(bench, row, schedule)
            # The goals are the default schedule's. Whole windows stand beside it.
            is_missed |= schedule == "interleaved" and is_met is False
            verdict = {True: "met", False: "missed", None: "measured"}[is_met]
            print(f"{row}, {schedule}: {verdict}: {words}", flush=True)
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
