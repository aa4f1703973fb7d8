"""Every tensor that depends on a request, in the graph as TensorFlow runs it after its rewrites."""

from __future__ import annotations

import contextlib
import tempfile
import threading
import zlib
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np
import tensorflow as tf

from recqual.worker.loading import LoadedModel
from recqual.worker.ops.cutting import Uncuttable, dumped, watch_options
from recqual.worker.ops.executed import Executed, split

_SKETCH = 4096
_OPAQUE = (tf.resource.as_datatype_enum, tf.variant.as_datatype_enum)


def watch(
    model: LoadedModel, records: Sequence[bytes], beside: Sequence[bytes], folder: str
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The graph, the outputs, and a sketch of each tensor. `beside` runs meanwhile, unwatched."""
    graph = Executed(model, [records])
    varying = graph.varying()
    tensors = [
        (name, slot)
        for name in sorted(varying & graph.outputs.keys())
        for slot, described in graph.outputs[name].items()
        if described.dtype not in _OPAQUE and graph.nodes[name].op not in ("_Arg", "_Recv")
    ]
    sketches, sizes = {}, {}
    with tempfile.TemporaryDirectory(dir=folder) as dumps:
        options = watch_options(tensors, Path(dumps))
        with _meanwhile(model, beside):
            outputs = model.run(records, options=options)
        for name, slot in tensors:
            with contextlib.suppress(Uncuttable, TypeError):
                value = np.asarray(dumped(Path(dumps), name, slot))
                if value.size:
                    sketches[f"{name}:{slot}"], sizes[f"{name}:{slot}"] = _sketch(value), value.size

    def inputs(name: str) -> list[str]:
        return ["{}:{}".format(*split(each)) for each in graph.inputs(name)]

    ends = [name for name in varying if graph.nodes[name].op in ("_Retval", "_Send")]
    described = {
        "nodes": {name: [graph.nodes[name].op, inputs(name)] for name in varying},
        "fetched": [tensor for name in sorted(ends) for tensor in inputs(name)],
        "sizes": sizes,
    }
    return described, outputs, sketches


def _sketch(value: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """A large tensor is folded, with fixed random signs, so that no change cancels out."""
    if value.dtype.kind in "OS":
        value = np.array([zlib.crc32(each) for each in value.flat])
    flat = value.astype(np.float64).ravel()
    if flat.size <= _SKETCH:
        return flat
    flat = np.concatenate([flat, np.zeros(-flat.size % _SKETCH)])
    signs = np.random.RandomState(0).randint(0, 2, flat.size) * 2 - 1
    return np.asarray((flat * signs).reshape(-1, _SKETCH).sum(axis=0))


@contextlib.contextmanager
def _meanwhile(model: LoadedModel, records: Sequence[bytes]) -> Iterator[None]:
    done = threading.Event()

    def keep_busy() -> None:
        while not done.is_set():
            model.predict(records)

    threads = [threading.Thread(target=keep_busy) for _ in range(3 if records else 0)]
    for each in threads:
        each.start()
    try:
        yield
    finally:
        done.set()
        for each in threads:
            each.join()
