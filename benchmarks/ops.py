"""A node's time from `-m ops`, beside a plain timing of its shape."""

import json
from collections.abc import Iterator

from benchmarks.bench import Bench, program, require
from benchmarks.comparing import Comparison, Goal, Line, alternate


def node_time(bench: Bench) -> Iterator[Line]:
    with bench.started(program("one_product")) as worker:

        def ask(side: str) -> float:
            print(side, file=worker.stdin, flush=True)
            line = worker.stdout and worker.stdout.readline()
            require(line, "the product's worker ended: see errors.log in the benchmarks' folder")
            return float(json.loads(str(line)))

        ours, theirs = alternate(4 * bench.repeats, lambda: ask("node"), lambda: ask("plain"))
    what, goal = "One MatMul, 40 × 1,024 × 512", Goal(least=0.8, most=1.1)
    yield Comparison(what, "`Session.run` in a loop", "µs", ours, theirs, goal)
