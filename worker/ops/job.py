"""`ops cut MODEL FOLDER` cuts nodes out of a model, and `ops time FOLDER` times those.

Each line of input names a method and its arguments, and gets one JSON line back.
"""

from __future__ import annotations

import gc
import pickle
import time
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np
import tensorflow as tf

from recqual.worker.answers import give, questions, read_records
from recqual.worker.loading import LoadedModel, error_text
from recqual.worker.ops import alone
from recqual.worker.ops.cutting import Cut, Uncuttable, cut_out, remark_on
from recqual.worker.ops.executed import Executed
from recqual.worker.ops.large import array_of
from recqual.worker.ops.values import CUTS_FILE, agree, plain, size_bytes
from recqual.worker.runtime import describe_runtime

_SAMPLE = 4096  # values of an input, which tell whether two modes gave a node the same


def main(argv: list[str]) -> int:
    def answers() -> Iterator[dict[str, Any]]:
        program = (Cutter if argv[0] == "cut" else Timer)(*argv[1:])
        yield {"runtime": describe_runtime()}
        for method, *arguments in questions():
            yield {"value": getattr(program, method)(*arguments)}

    return give(answers())


class Cutter:
    def __init__(self, *paths: str) -> None:
        model, folder = paths
        self._model, self._folder = LoadedModel(model), Path(folder)
        self._cuts: dict[str, Cut] = {}

    def trace(self, batch: int, count: int) -> dict[str, Any]:
        records = read_records(str(self._folder / "records"))
        self._requests = [records[at : at + batch] for at in range(0, len(records), batch)]
        self._graph = Executed(self._model, self._requests[:count])
        return {"request_us": self._graph.request_us, "nodes": self._graph.table()}

    def cut(self, names: Sequence[str], count: int, tolerance: float) -> dict[str, Any]:
        """By node: the sizes of its tensors, or why it cannot be timed. It ends the model."""
        found = cut_out(self._model, self._graph, names, self._requests[:count], self._folder)
        del self._model  # so that each node's check has the room of its tables
        answer = {}
        for number, (name, cut) in enumerate(found.items()):
            gc.collect()  # a session's memory is free only once the session is collected
            try:
                answer[name] = self._keep(name, cut, tolerance, self._folder / f"{number}.npz")
            except (Uncuttable, KeyError, TypeError, ValueError, tf.errors.OpError) as error:
                answer[name] = {"remark": remark_on(error)}
        gc.collect()
        with (self._folder / CUTS_FILE).open("wb") as file:
            pickle.dump((self._cuts, tolerance), file, protocol=4)
        return answer

    def peaks(self) -> dict[str, list[float]]:
        return alone.peaks()

    def save(self, name: str, folder: str, is_real: bool) -> str:
        """Why it could not be saved, if so."""
        gc.collect()
        try:
            alone.save(self._cuts[name], Path(folder), is_real)
        except tf.errors.OpError as error:
            return error_text(error, 200)
        return ""

    def _keep(self, name: str, cut: Cut | str, tolerance: float, file: Path) -> Any:
        if isinstance(cut, str):
            return {"remark": cut}
        first = Cut(cut.node, cut.requests[:1], float("inf"), cut.outputs, cut.holders)
        _checked(first, tolerance)
        self._cuts[name] = cut
        inputs = [array_of(value[0]) for value in cut.requests[0]]
        samples = [each.ravel()[:: 1 + each.size // _SAMPLE] for each in inputs]
        np.savez(str(file), *map(plain, [*samples, *cut.outputs.values()]))
        return {
            "input_bytes": list(map(size_bytes, inputs)),
            "output_bytes": list(map(size_bytes, cut.outputs.values())),
            "values": file.name,
        }


class Timer:
    """A call is one of each node's bench."""

    def __init__(self, *paths: str) -> None:
        with Path(*paths, CUTS_FILE).open("rb") as file:
            cuts, tolerance = pickle.load(file)
        # Only those that may share a table share a graph, since a large one is slow to prepare.
        shared = alone.Variables()
        self._benches = {
            name: _checked(cut, tolerance, shared if cut.large else None)
            for name, cut in cuts.items()
        }
        gc.freeze()  # a collection over the graphs' objects would land in some call's time

    def warm_up(self, *_: int) -> float:
        """About how many seconds a call takes."""
        for bench in self._benches.values():
            bench.warm_up()
        began = time.perf_counter()
        self.take_turn(0, 1)
        return time.perf_counter() - began

    def take_turn(self, _: int, count: int) -> None:
        for bench in self._benches.values():
            bench.run(count)

    def times_us(self) -> dict[str, float]:
        return {name: bench.time_us() for name, bench in self._benches.items()}


def _checked(cut: Cut, tolerance: float, variables: alone.Variables | None = None) -> alone.Bench:
    bench = alone.Bench(cut, variables)
    if not agree(list(cut.outputs.values()), bench.outputs(), tolerance):
        raise Uncuttable(f"alone, this {cut.node.op} does not match its outputs in the model")
    return bench
