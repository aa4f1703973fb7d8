"""The profile job: load a model, time it, note its memory, and only then score and trace."""

from __future__ import annotations

import gc
import re
import sys
import time
from pathlib import Path
from typing import Any, Mapping

import tensorflow as tf

from recqual.worker.loading import LoadedModel, error_text
from recqual.worker.profiling.calls import SCORED, SINGLES, Calls, Refusal, rows, singles


def run(job: Mapping[str, Any]) -> dict[str, Any]:
    plan, pool = job["plan"], _records(job["pool"])
    answer: dict[str, Any] = {"base_memory_bytes": _memory("VmRSS")}
    started = time.perf_counter()
    model = LoadedModel(job["model"])
    answer["load_s"] = time.perf_counter() - started
    calls = Calls(model.predict, _mark)
    if pool:
        gc.freeze()  # a collection over the graph's objects would land in some call's time
        calls.time(pool, plan)
        answer["peak_memory_bytes"] = _memory("VmHWM")
        calls.score(SINGLES, singles(pool), 1)
    try:
        calls.score(SCORED, _records(job["scored"]), plan["batch"])
    except Refusal as refusal:
        answer["refused"] = [refusal.row, error_text(refusal.error)]
    if pool and job["trace"]:
        answer["ops"] = _ops(model, rows(pool, 0, plan["batch"]))
    calls.save(Path(job["out"]))
    return answer


def _records(path: str) -> list[bytes]:
    with open(path, "rb") as file:
        return [line[:-1] for line in file]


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
    ops = sorted({label.group(1) for label in labels if label})
    if not ops:  # which would pass for proof that no forbidden op ran
        raise ValueError("the trace holds no ops, so it cannot show whether the mode was active")
    return ops
