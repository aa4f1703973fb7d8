"""The compress job: the variables of each variant, from the original's."""

from __future__ import annotations

import os
from typing import Any, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from recqual.worker.compression.checkpoints import Checkpoints, Writer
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
