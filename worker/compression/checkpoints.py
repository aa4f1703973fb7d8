"""Reading a checkpoint a tensor at a time, and writing one a shard at a time."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf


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
