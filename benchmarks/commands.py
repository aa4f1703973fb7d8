"""How long three commands take, beside `import tensorflow`."""

import json
import re
import shutil
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from benchmarks.bench import Bench, Command, installed, program, require, run
from benchmarks.comparing import Comparison, Goal, Line, alternate

_GRAPH_BYTES = 1_300_000


class _Timed(NamedTuple):
    what: str
    command: Command
    proof: str  # a pattern in the output that shows the work was done
    goal: Goal


def commands(bench: Bench, names: list[str]) -> Iterator[Line]:
    """They share the peer's runs: each round has one of it and one of each command."""
    makers = {"inspect": _inspect, "plan": _plan, "contract": _contract}
    chosen = [makers[name](bench) for name in names]
    peer = partial(_seconds, bench, [sys.executable, "-c", "import tensorflow"], "")
    sides = [peer, *(partial(_seconds, bench, timed.command, timed.proof) for timed in chosen)]
    alternate(1, *sides)  # fills the page cache, and recqual's own
    theirs, *results = alternate(bench.repeats, *sides)
    shutil.rmtree(bench.folder / "reports", ignore_errors=True)
    for timed, ours in zip(chosen, results, strict=True):
        yield Comparison(timed.what, "`import tensorflow`", "s", ours, theirs, timed.goal)


def _inspect(bench: Bench) -> _Timed:
    graph = bench.folder / "graph"
    shutil.rmtree(graph, ignore_errors=True)
    nodes = json.loads(run(program("large_graph", graph, _GRAPH_BYTES)))["nodes"]
    size = (graph / "saved_model.pb").stat().st_size
    require(size >= _GRAPH_BYTES, f"the graph has only {size:,} bytes")
    what = f"`recqual inspect`, {size / 1e6:.1f} MB"
    command = installed("recqual", "inspect", graph)
    return _Timed(what, command, rf"(?s)of {nodes:,} nodes.*Storage", Goal(most=0.25))


def _plan(bench: Bench) -> _Timed:
    return _Timed("`pytest --plan`", installed("pytest", "--plan"), "wd_dcn", Goal(most=0.5))


def _contract(bench: Bench) -> _Timed:
    command = installed("pytest", "-m", "contract", "--model", "wd_dcn")
    return _Timed("`pytest -m contract --model wd_dcn`", command, r"\d+ passed", Goal(most=3))


def _seconds(bench: Bench, command: Command, proof: str) -> float:
    started = time.perf_counter()
    output = run(command, bench.folder)
    elapsed_s = time.perf_counter() - started
    require(re.search(proof, output), f"`{proof}` is not in the output:\n{output[-2000:]}")
    return elapsed_s
