"""Load a model, time it as told, note its memory, and only then score and trace.

Each line of input names a method of `Calls` and its arguments, and gets one JSON line back.
"""

from __future__ import annotations

import gc
import re
import sys
import time
from pathlib import Path
from typing import Any, Iterator

import tensorflow as tf

from recqual.worker.answers import give, questions, read_records
from recqual.worker.loading import LoadedModel, error_text
from recqual.worker.profiling.calls import SCORED, SINGLES, Calls, Refusal, rows, singles
from recqual.worker.runtime import describe_runtime


def main(argv: list[str]) -> int:
    return give(_answers(*argv))


def _answers(path: str, pool_file: str, scored_file: str, out: str) -> Iterator[dict[str, Any]]:
    pool = read_records(pool_file)
    answer: dict[str, Any] = {"base_memory_bytes": _memory("VmRSS")}
    started = time.perf_counter()
    model = LoadedModel(path)
    answer["load_s"] = time.perf_counter() - started
    model.require_records()
    calls = Calls(model.prepare, model.predict, _mark)
    gc.freeze()  # a collection over the graph's objects would land in some call's time
    yield {"runtime": describe_runtime()}
    for method, *arguments in questions():
        if method == "finish":
            break
        yield {"value": getattr(calls, method)(pool, *arguments)}
    else:
        return
    batch, is_traced = arguments
    answer["peak_memory_bytes"] = _memory("VmHWM")
    calls.score(SINGLES, singles(pool), 1)
    try:
        calls.score(SCORED, read_records(scored_file), batch)
    except Refusal as refusal:
        answer["refused"] = [refusal.row, error_text(refusal.error)]
    if pool and is_traced:
        answer["ops"] = _ops(model, rows(pool, 0, batch))
    calls.save(Path(out))
    yield answer


def _mark(is_timing: bool) -> None:
    """In the log, beside whatever a compiler says."""
    print(f"recqual-profile: timing {'starts' if is_timing else 'stops'}", file=sys.stderr)
    sys.stderr.flush()


def _memory(field: str) -> int | None:
    """Not getrusage, whose peak starts at the parent's."""
    found = re.search(field + r":\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(found.group(1)) * 1024 if found else None


def _ops(model: LoadedModel, records: list[bytes]) -> list[str]:
    metadata = tf.compat.v1.RunMetadata.FromString(model.predict_traced(records)[1])
    nodes = (node for device in metadata.step_stats.dev_stats for node in device.node_stats)
    labels = (re.search(r" = ([^\s(]+)\(", node.timeline_label) for node in nodes)
    ops = sorted(label.group(1) for label in labels if label)
    if not ops:  # which would pass for proof that no forbidden op ran
        raise ValueError("the trace holds no ops, so it cannot show whether the mode was active")
    return ops
