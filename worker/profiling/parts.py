"""Timing parts of graphs call by call, so that all of them meet the same machine."""

from __future__ import annotations

import random
import re
import time
from typing import Any, Callable, Mapping, Sequence

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.config_pb2 import CallableOptions

from recqual.worker.loading import LoadedModel
from recqual.worker.model.stored import marks

Call = Callable[[int], Any]  # on the batch of this number
Feed = Mapping[str, np.ndarray]

_WARM_UP, _LEAST_CALLS = 3, 4
_BLOCKS, _BLOCK_S = 6, 0.15


def call(
    session: Any, feeds: Sequence[Feed], fetch: Sequence[str] = (), run: Sequence[str] = ()
) -> Call:
    """Without the Python of `Session.run`, which costs more for each input."""
    names = list(feeds[0])
    options = CallableOptions(feed=names, fetch=sorted(set(fetch)), target=run)
    compiled = session._make_callable_from_options(options)
    values = [[feed[name] for name in names] for feed in feeds]
    return lambda number: compiled(*values[number % len(values)])


def twin_calls(twin: LoadedModel, batches: Sequence[Sequence[bytes]]) -> dict[str, Call]:
    feeds = list(map(twin.feed, batches))
    with twin.session.graph.as_default():
        intake = _fed_nodes(twin) or [tf.no_op().name]
    return {
        "twin": call(twin.session, feeds, list(twin.outputs.values())),
        "parser": call(twin.session, feeds, run=intake),
    }


def _fed_nodes(twin: LoadedModel) -> list[str]:
    """Those that were the stored graph's placeholders."""
    ours = re.compile(marks.PARSER_NODES).match
    return [
        op.name
        for op in twin.session.graph.get_operations()
        if op.type == "Identity" and not ours(op.name) and ours(op.inputs[0].name)
    ]


def mean_us(calls: Mapping[str, Call], seconds: float, is_warm: bool = False) -> dict[str, float]:
    for number in range(0 if is_warm else _WARM_UP):
        for each in calls.values():
            each(number)
    order, draw, spent = list(calls), random.Random(0), dict.fromkeys(calls, 0.0)
    count, end = 0, time.perf_counter() + seconds
    while count < _LEAST_CALLS or time.perf_counter() < end:
        draw.shuffle(order)
        for name in order:
            before = time.perf_counter()
            calls[name](count)
            spent[name] += time.perf_counter() - before
        count += 1
    return {name: 1e6 * total / count for name, total in spent.items()}


def parser_shares(saved_model: str, records: Sequence[str], batch: int) -> list[float]:
    """One for each of a few blocks of calls."""
    starts = range(0, len(records), batch)
    batches = [[each.encode() for each in records[at : at + batch]] for at in starts]
    calls = twin_calls(LoadedModel(saved_model), batches)
    blocks = [mean_us(calls, _BLOCK_S, is_warm=bool(number)) for number in range(_BLOCKS)]
    return [each["parser"] / each["twin"] for each in blocks]
