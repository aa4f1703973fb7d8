"""Keep a model loaded and answer questions about it: one JSON line in, one out."""

from __future__ import annotations

import base64
from typing import Any

import numpy as np
import tensorflow as tf

from recqual.worker.answers import answering, questions
from recqual.worker.brpc.scores import pack_outputs
from recqual.worker.loading import LoadedModel, ModelError, error_text
from recqual.worker.runtime import describe_runtime


def main(argv: list[str]) -> int:
    answer = answering()
    try:
        model = LoadedModel(argv[0])
    except ModelError as error:
        answer(error=str(error))
        return 1
    answer(runtime=describe_runtime())
    for question in questions():
        records = [base64.b64decode(record) for record in question["records"]]
        try:
            values = _fetch(model, records, question["tensors"])
        except tf.errors.OpError as error:
            answer(refused=error_text(error))
        except UnicodeDecodeError as error:  # TensorFlow's refusal quoted bytes that are no text
            answer(refused=error.object.decode(errors="replace")[:600])
        except (KeyError, ValueError) as error:
            answer(error=error_text(error))
        else:
            answer(values=base64.b64encode(pack_outputs(values)).decode())
    return 0


def _fetch(model: LoadedModel, records: list[bytes], tensors: list[str]) -> dict[str, Any]:
    if not tensors:
        return model.predict(records)
    return dict(zip(tensors, map(np.asarray, model.fetch(tensors, records))))
