"""The embedded server beside bare `Session.run` threads."""

import os
import subprocess
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.bench import Bench, answer, ask, installed, program, require
from benchmarks.comparing import Comparison, Goal, Line, alternate
from recqual.analysis.tsv import Records
from recqual.serving.client.blocking import Connection

GOALS = {40: Goal(least=0.9), 1: Goal(least=0.7)}
_WINDOW_S = 1.0
_INFLIGHT_PER_CPU = 8


def server(bench: Bench) -> Iterator[Line]:
    with (
        bench.serving(installed("recqual-server", "--port=0", "--model_path", bench.model)) as port,
        bench.started(program("bare_session", bench.model, bench.tsv)) as bare,
    ):
        for batch, goal in GOALS.items():
            with Connection(f"127.0.0.1:{port}", timeout_s=60) as connection:
                served = connection.predict(Records(bench.tsv).batch(0, batch))
            expected = ask(bare, batch, _WINDOW_S)["first_scores"]
            require(
                served and np.allclose(served["score"], expected, rtol=1e-5, atol=0),
                f"the server and Session.run give different scores at batch {batch}",
            )
            sides = partial(_served_rate, bench, port, batch), partial(_bare_rate, bare, batch)
            sides[0]()  # the peer has had its warm-up
            ours, theirs = alternate(2 * bench.repeats, *sides)
            what = f"Embedded server, batch {batch}"
            yield Comparison(what, "bare `Session.run`", "records/s", ours, theirs, goal)


def _served_rate(bench: Bench, port: int, batch: int) -> float:
    inflight = _INFLIGHT_PER_CPU * len(os.sched_getaffinity(0))
    load = program("bare_client", port, bench.tsv, batch, inflight, _WINDOW_S)
    return batch * float(answer(load)["rate"])


def _bare_rate(bare: subprocess.Popen[str], batch: int) -> float:
    return batch * float(ask(bare, batch, _WINDOW_S)["rate"])
