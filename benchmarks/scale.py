"""`python -m benchmarks.scale`: CPU time and peak memory of a job, and of ten times that job."""

import json
import os
import shutil
import subprocess

from benchmarks.bench import REPOSITORY, Bench, Command, installed, program, require

_FACTOR = 10


def cost(bench: Bench, command: Command, codes: tuple[int, ...] = (0,)) -> tuple[float, float]:
    """CPU seconds of all its processes, and the megabytes of the largest."""
    log = bench.folder / "scale.log"
    with log.open("w") as output:
        words = list(map(str, command))
        process = subprocess.Popen(words, cwd=bench.folder, stdout=output, stderr=output)
        _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    require(process.returncode in codes, f"it exited with {process.returncode}: see {log}")
    return used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6


def tables(bench: Bench, factor: int) -> tuple[float, float]:
    shutil.rmtree(bench.folder / "modelzoo", ignore_errors=True)
    rows = [f"--set={key}.buckets={600_000 * factor}" for key in "tw"]
    return cost(bench, installed("pytest", "-m", "contract", "--model=wd_dcn", *rows))


def requests(bench: Bench, factor: int) -> tuple[float, float]:
    run = bench.folder / "run"
    shutil.rmtree(run, ignore_errors=True)
    load = ("--qps=5000", f"--duration={20 * factor}", "--batch=1", "--timeout-ms=20000")
    with bench.serving(program("echo_server")) as port:
        where = (f"--endpoint=brpc://127.0.0.1:{port}", f"--tsv={bench.tsv}", f"--run-dir={run}")
        command = installed("pytest", "-m", "serving", "--retries=0", *where, *load)
        spent = cost(bench, command, codes=(0, 10))  # on a busy machine the window may be void
    (window,) = json.loads((run / "report.json").read_text())["measurements"]
    require(window["success"] == 100_000 * factor, f"only {window['success']:,} were answered")
    return spent


def main() -> None:
    bench = Bench(REPOSITORY / "tmp/scale", 1)
    bench.prepare()
    for name, job in (("600,000-row tables", tables), ("100,000 requests", requests)):
        usual, large = job(bench, 1), job(bench, _FACTOR)
        said = (f"{cpu_s:.0f} s and {megabytes:,.0f} MB" for cpu_s, megabytes in (usual, large))
        print(f"{name}: {'; ten times that: '.join(said)}", flush=True)
        grown = [after / before for before, after in zip(usual, large, strict=True)]
        require(max(grown) <= _FACTOR, "it grew faster than the job")


if __name__ == "__main__":
    main()
