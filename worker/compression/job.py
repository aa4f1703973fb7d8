"""The compress job: the variables of each variant, from the original's."""

from __future__ import annotations

import os
from typing import Any, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from recqual.worker.compression.encodings import Unfit, prune, to_fp16, to_int8
from recqual.worker.loading import error_text


def run(job: Mapping[str, Any]) -> dict[str, Any]:
    """A variant whose values do not fit is refused with the reason, and the others go on."""
    checkpoints, refused = Checkpoints(), {}
    original = os.path.join(job["original"], "variables", "variables")
    for name, variant in job["variants"].items():
        print(f"progress: {name}", flush=True)
        prefix = os.path.join(variant["out"], "variables", "variables")
        writer = Writer(checkpoints, prefix, job["shard_bytes"])
        for step in variant["steps"]:
            try:
                values = checkpoints.read(original, step["key"], step["part"], step["dtype"])
                _add(writer, step, values)
                del values
            except Unfit as unfit:
                refused[name] = f"{step['key']} {unfit}"
                break
            except tf.errors.DataLossError as error:
                refused[name] = f"{step['key']} is damaged: {error_text(error, 200)}"
                break
        else:
            writer.finish()
    return {"refused": refused}


def _add(writer: Writer, step: Mapping[str, Any], values: np.ndarray[Any, Any]) -> None:
    if step["encoding"] == "fp16":
        values = to_fp16(values)
    elif step["encoding"] == "int8":
        values, scales = to_int8(values, step["scale_each_row"])
        writer.add(step["scale_key"], "", scales)
    elif step["encoding"] == "pruned":
        values = prune(np.require(values, requirements=["C", "W"]), step["prune_pct"])
    writer.add(step["key"], step["part"], values)


class Checkpoints:
    """One Session for all reading and writing. A `part` is a partition's place, or empty."""

    def __init__(self) -> None:
        config = tf.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        self.session = tf.Session(graph=tf.Graph(), config=config)
        self._readers: dict[str, tuple[Any, Any]] = {}

    def read(self, prefix: str, key: str, part: str, dtype: str) -> np.ndarray[Any, Any]:
        if dtype not in self._readers:
            with self.session.graph.as_default():
                asked = tf.placeholder(tf.string, [3])
                (tensor,) = tf.raw_ops.RestoreV2(
                    prefix=asked[0],
                    tensor_names=asked[1:2],
                    shape_and_slices=asked[2:],
                    dtypes=[tf.as_dtype(dtype)],
                )
            self._readers[dtype] = asked, tensor
        asked, tensor = self._readers[dtype]
        values = self.session.run(tensor, {asked: [prefix, key, part]})
        return np.asarray(values, dtype=object if dtype == "string" else None)


class Writer:
    """Holds no more than one shard's tensors in memory."""

    def __init__(self, checkpoints: Checkpoints, prefix: str, shard_bytes: int) -> None:
        self._session, self._prefix, self._shard_bytes = checkpoints.session, prefix, shard_bytes
        self._waiting: list[tuple[str, str, np.ndarray[Any, Any]]] = []
        self._shards: list[str] = []

    def add(self, key: str, part: str, values: np.ndarray[Any, Any]) -> None:
        self._waiting.append((key, part, values))
        if sum(each.nbytes for _, _, each in self._waiting) >= self._shard_bytes:
            self._write_shard()

    def finish(self) -> None:
        self._write_shard()
        with self._session.graph.as_default():
            merge = tf.raw_ops.MergeV2Checkpoints(
                checkpoint_prefixes=self._shards, destination_prefix=self._prefix
            )
        self._session.run(merge)

    def _write_shard(self) -> None:
        if not self._waiting:
            return
        keys, parts, arrays = zip(*self._waiting)
        self._shards.append(os.path.join(f"{self._prefix}_shards", str(len(self._shards))))
        with self._session.graph.as_default():
            fed = [tf.placeholder(tf.as_dtype(each.dtype)) for each in arrays]
            save = tf.raw_ops.SaveV2(
                prefix=self._shards[-1], tensor_names=keys, shape_and_slices=parts, tensors=fed
            )
        self._session.run(save, dict(zip(fed, arrays)))
        self._waiting = []
