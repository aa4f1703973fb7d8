"""Keep a model loaded and answer questions about it: one JSON line in, one out."""

from __future__ import annotations

import base64
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from recqual.worker.answers import answering, questions
from recqual.worker.brpc.scores import pack_outputs
from recqual.worker.loading import LoadedModel, ModelError, error_text
from recqual.worker.runtime import describe_runtime
from recqual.worker.watching import watch

# The latter is a refusal that quotes bytes which are no text.
_REFUSALS = (tf.errors.OpError, UnicodeDecodeError)


def main(argv: list[str]) -> int:
    answer = answering()
    try:
        model = LoadedModel(argv[0])
    except ModelError as error:
        answer(error=str(error))
        return 1
    answer(runtime=describe_runtime())
    for question in questions():
        try:
            answer(**_QUESTIONS[question.pop("kind")](model, **question))
        except _REFUSALS as error:
            answer(refused=_reason(error))
        except (KeyError, ValueError) as error:
            answer(error=error_text(error))
    return 0


def _fetch(model: LoadedModel, records: list[str], tensors: list[str]) -> dict[str, Any]:
    if not tensors:
        return {"values": _packed(model.predict(_raw(records)))}
    values = map(np.asarray, model.fetch(tensors, _raw(records)))
    return {"values": _packed(dict(zip(tensors, values)))}


def _each(model: LoadedModel, requests: list[list[str]], threads: int) -> dict[str, Any]:
    """Each request runs in the thread that makes it, so one that has several keeps CPUs busy."""
    options = tf.compat.v1.RunOptions(inter_op_thread_pool=-1)

    def score(records: list[str]) -> str | None:
        try:
            return _packed(model.run(_raw(records), options=options))
        except _REFUSALS:
            return None

    with ThreadPoolExecutor(threads) as pool:
        return {"values": list(pool.map(score, requests))}


def _watch(
    model: LoadedModel, records: list[str], beside: list[str], folder: str
) -> dict[str, Any]:
    graph, outputs, sketches = watch(model, _raw(records), _raw(beside), folder)
    return {**graph, "outputs": _packed(outputs), "sketches": _packed(sketches)}


_QUESTIONS: dict[str, Callable[..., Any]] = {"fetch": _fetch, "each": _each, "watch": _watch}


def _reason(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return error.object.decode(errors="replace")[:600]
    return error_text(error)


def _raw(records: list[str]) -> list[bytes]:
    return list(map(base64.b64decode, records))


def _packed(values: dict[str, Any]) -> str:
    return base64.b64encode(pack_outputs(values)).decode()
