"""Serving tensors beside the bare runtime, and twins beside their originals."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench, ask, installed, program, require, run
from benchmarks.comparing import Comparison, Goal, Line, Measured, alternate
from recqual.analysis.graph import read_graph
from recqual.analysis.statistics.intervals import Interval
from recqual.builders.traffic.converting import convert, records_of
from recqual.builders.traffic.signature import of_export
from recqual.core.config.workspace import Workspace
from recqual.serving.client import tensor_file
from recqual.serving.client.blocking import Connection
from recqual.serving.client.result import LoadResult
from recqual.worker.runtime import NAMED_INPUTS

_BATCH, _WINDOW_S, _WIDTH, _INFLIGHT_PER_CPU = 64, 2.0, 1024, 4
_PEERS = {"dcn": "bare `Session.run`", "dcn.onnx": "bare `InferenceSession.run`"}
_TWINS = ("dcn", "two_towers", "attention", "examples")


def _exports(bench: Bench) -> Path:
    folder = bench.folder / "exports"
    if not (folder / _TWINS[-1]).exists():
        run(program("exports", folder, _WIDTH, *_TWINS))
    return folder


def tensors(bench: Bench) -> Iterator[Line]:
    folder = _exports(bench)
    traffic = convert(
        Workspace(bench.folder), folder / "traffic.csv", of_export(read_graph(folder / "dcn"))
    )
    records = records_of(traffic)
    load = (
        f"--input_data_path={records.path}",
        f"--tensors_path={tensor_file.beside(records, traffic.inputs)}",
    )
    # As in a run, this lets the server match the names that tf2onnx wrote in small letters.
    (inputs := bench.folder / "inputs.json").write_text(traffic.inputs.to_json())
    for name, peer in _PEERS.items():
        server = installed("recqual-server", "--port=0", "--model_path", folder / name)
        with (
            bench.serving(["env", f"{NAMED_INPUTS}={inputs}", *server]) as port,
            bench.started(program("bare_tensors", folder / name, traffic.source, _BATCH)) as bare,
        ):
            with Connection(f"127.0.0.1:{port}", 60, traffic.inputs) as connection:
                (served,) = (connection.predict(records.batch(0, _BATCH)) or {}).values()
            is_alike = np.allclose(served, ask(bare, _WINDOW_S)["first_scores"], rtol=1e-5, atol=0)
            require(is_alike, f"the server and {peer} give different scores")
            sides = (
                partial(_served_rate, bench, port, load),
                lambda: _BATCH * ask(bare, _WINDOW_S)["rate"],
            )
            ours, theirs = alternate(2 * bench.repeats, *sides)
            yield Comparison(
                f"Tensors, batch {_BATCH}", peer, "records/s", ours, theirs, Goal(least=0.9)
            )


def _served_rate(bench: Bench, port: int, load: tuple[str, ...]) -> float:
    """With recqual's own client, which asks for every reply's scores, as in a run."""
    flags = {
        "server": f"127.0.0.1:{port}",
        "request_batch_sizes": _BATCH,
        "thread_num": _INFLIGHT_PER_CPU * len(os.sched_getaffinity(0)),
        "test_duration_s": _WINDOW_S,
        "warmup_duration_s": 0.2,
        "pause_s": 0,
        "sample_scores": -1,
        "result_path": bench.folder / "requests.npz",
    }
    run(installed("recqual-client", *load, *(f"--{key}={value}" for key, value in flags.items())))
    result = LoadResult.load(bench.folder / "requests.npz")
    return float(result.batch_size.sum() / (result.due_s + result.latency_us / 1e6).max())


def twins(bench: Bench) -> Iterator[Line]:
    for name in _TWINS:
        export, folder = _exports(bench) / name, bench.folder / "runs" / f"{time.time():.0f}"
        shutil.rmtree(bench.folder / "modelzoo" / name, ignore_errors=True)
        run(installed("recqual", "twin", export, "--name", name), bench.folder)
        chosen = "-m=profile", "-k=original", f"--model={name}", f"--reference={export}"
        run(
            installed("pytest", *chosen, "--threads=1x1", "--budget=40", f"--run-dir={folder}"),
            bench.folder,
        )
        (found,) = json.loads((folder / "report.json").read_text())["fidelity"]
        require(found["is_whole"], f"the twin of {name} does not take what its original takes")
        ratio = Interval(found["ratio"], found["low"], found["high"])
        yield Measured(f"Twin of {name}, a call", "its original", ratio, Goal(0.95, 1.05))
