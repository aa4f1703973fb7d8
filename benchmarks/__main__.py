"""Measure recqual beside its peers. Exits 1 if a goal is missed, and 2 if work was not done."""

import argparse
import compileall
import os
import platform
import sys
import time
from collections.abc import Iterator
from importlib.metadata import distributions, version
from pathlib import Path

import recqual
from benchmarks import client, commands, fitting, named_inputs, ops, server, tsv
from benchmarks.bench import REPOSITORY, Bench, WorkNotDone
from benchmarks.comparing import Line, markdown
from recqual.analysis.statistics.intervals import LEAST_REPEATS

_ROWS = {
    "server": server.server,
    "tensors": named_inputs.tensors,
    "twins": named_inputs.twins,
    "rate": client.top_rate,
    "lateness": client.lateness,
    "delay": client.known_delay,
    "tsv": tsv.tsv,
    "op": ops.node_time,
    "fit": fitting.fitted_case,
}
_COMMANDS = ("inspect", "plan", "contract")
_NAMES = (*_ROWS, *_COMMANDS)


def main() -> int:
    options = _options()
    bench, started = Bench(options.folder.absolute(), options.repeats), time.monotonic()
    load = os.getloadavg()[0]
    lines = []
    try:
        # As pip leaves an installed copy, and as TensorFlow is.
        for folder in (*Path(recqual.__file__).parent.glob("*/"), REPOSITORY / "benchmarks"):
            compileall.compile_dir(folder, quiet=2)
        bench.prepare()
        for line in _measure(bench, options.rows or _NAMES):
            print("; ".join(filter(None, line.cells())), file=sys.stderr)
            lines.append(line)
    except WorkNotDone as error:
        print(f"ERROR: {error}", file=sys.stderr)
        return 2
    table = (
        f"{markdown(lines)}\n{_machine()}\n`--repeats {bench.repeats}` took "
        f"{time.monotonic() - started:.0f} s. The load average was {load:.1f} at the start.\n"
    )
    (bench.folder / "results.md").write_text(table)
    print(f"\n{table}")
    print(f"Saved as {bench.folder / 'results.md'}", file=sys.stderr)
    return int(any(line.verdict == "missed" for line in lines))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(_NAMES)}; else all")
    parser.add_argument("--repeats", type=int, default=6, help="pairs; noisy rows take up to twice")
    parser.add_argument("--folder", type=Path, default=REPOSITORY / "tmp/bench", help="for files")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in _NAMES]:
        parser.error(f"there is no row `{unknown[0]}`: choose from {', '.join(_NAMES)}")
    if options.repeats < LEAST_REPEATS:
        parser.error(f"an interval needs --repeats of at least {LEAST_REPEATS}")
    folder = options.folder
    if folder.exists() and any(folder.iterdir()) and not (folder / "locks").is_dir():
        parser.error(f"--folder: {folder} holds other files: name a new one")
    (folder / "locks").mkdir(parents=True, exist_ok=True)
    return options


def _measure(bench: Bench, names: tuple[str, ...]) -> Iterator[Line]:
    for name, row in _ROWS.items():
        if name in names:
            yield from row(bench)
    if chosen := [name for name in _COMMANDS if name in names]:
        yield from commands.commands(bench, chosen)


def _machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    # Most rows need no LoadGen, so it may not be installed.
    loadgen = "".join(f", LoadGen {d.version}" for d in distributions(name="mlcommons-loadgen"))
    return (
        f"{len(os.sched_getaffinity(0))} CPUs of {models[0] if models else platform.machine()}, "
        f"Python {platform.python_version()}, TensorFlow {version('tensorflow')}{loadgen}."
    )


if __name__ == "__main__":
    sys.exit(main())
