"""Keep a model loaded and answer questions about it: one JSON line in, one out."""

from __future__ import annotations

import base64
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable

import numpy as np

from recqual.worker.answers import answering, questions
from recqual.worker.brpc.scores import pack_outputs
from recqual.worker.models import Model, ModelError, load_model


def main(argv: list[str]) -> int:
    answer = answering()
    try:
        model = load_model(argv[0])
        model.require_records()
    except ModelError as error:
        answer(error=str(error))
        return 1
    answer(runtime=model.runtime())
    for question in questions():
        try:
            answer(**_QUESTIONS[question.pop("kind")](model, **question))
        except model.refusals as error:
            answer(refused=model.explain(error))
        except (KeyError, ValueError) as error:
            answer(error=model.explain(error))
    return 0


def _fetch(model: Any, records: list[str], tensors: list[str]) -> dict[str, Any]:
    if not tensors:
        return {"values": _packed(model.predict(_raw(records)))}
    values = map(np.asarray, model.fetch(tensors, _raw(records)))
    return {"values": _packed(dict(zip(tensors, values)))}


def _each(model: Model, requests: list[list[str]], threads: int) -> dict[str, Any]:
    """Each request runs in the thread that makes it, so one that has several keeps CPUs busy."""

    def score(records: list[str]) -> str | None:
        try:
            return _packed(model.predict_in_this_thread(_raw(records)))
        except model.refusals:
            return None

    with ThreadPoolExecutor(threads) as pool:
        return {"values": list(pool.map(score, requests))}


def _watch(model: Any, records: list[str], beside: list[str], folder: str) -> dict[str, Any]:
    from recqual.worker.watching import watch  # which needs TensorFlow

    graph, outputs, sketches = watch(model, _raw(records), _raw(beside), folder)
    return {**graph, "outputs": _packed(outputs), "sketches": _packed(sketches)}


_QUESTIONS: dict[str, Callable[..., Any]] = {"fetch": _fetch, "each": _each, "watch": _watch}


def _raw(records: list[str]) -> list[bytes]:
    return list(map(base64.b64decode, records))


def _packed(values: dict[str, Any]) -> str:
    return base64.b64encode(pack_outputs(values)).decode()
