"""What ran in one traced request, from TensorFlow's RunMetadata."""

import heapq
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from recqual.analysis import protos
from recqual.analysis.errors import InputError

# A label reads `[allocations] name = Op(inputs)`.
_LABEL = re.compile(r" = ([^\s(]+)\(")
# What the executor runs around any graph, even an empty one.
_PLUMBING = {"NoOp", "_Arg", "_Retval", "_Send", "_Recv", "_HostSend", "_HostRecv", "RecvTensor"}
_LONGEST_US = 3600 * 10**6


@dataclass(frozen=True)
class Event:
    node: str
    # As it ran, after Grappler: perhaps _MklNativeFusedMatMul where the file has MatMul.
    op: str
    # From the start of the trace.
    start_us: int
    duration_us: int
    thread: int
    device: str


@dataclass(frozen=True)
class OpTime:
    op: str
    count: int
    total_us: int


@dataclass(frozen=True)
class Timeline:
    # In order of their start.
    events: list[Event]

    @property
    def wall_us(self) -> int:
        return max(event.start_us + event.duration_us for event in self.events)

    def count(self, pattern: str) -> int:
        """How often the ops ran that match a shell pattern, such as `_Mkl*`."""
        return sum(fnmatchcase(event.op, pattern) for event in self.events)

    def time_by_op(self) -> list[OpTime]:
        """Longest first. Ops run side by side, so the sum can be more than `wall_us`."""
        durations = defaultdict(list)
        for event in self.events:
            durations[event.op].append(event.duration_us)
        times = [OpTime(op, len(each), sum(each)) for op, each in durations.items()]
        return sorted(times, key=lambda time: (-time.total_us, time.op))

    def chrome_trace(self) -> dict[str, Any]:
        """JSON for chrome://tracing and Perfetto: a process for a device, a row for a thread."""
        devices: dict[str, int] = {}
        # Viewers drop events that overlap in a row, as asynchronous ops of one thread can.
        free_at: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        rows: dict[tuple[int, int, int], int] = {}
        spans = []
        for event in self.events:
            pid = devices.setdefault(event.device, len(devices) + 1)
            lanes = free_at[pid, event.thread]
            is_free = lanes and lanes[0][0] <= event.start_us
            lane = heapq.heappop(lanes)[1] if is_free else len(lanes)
            heapq.heappush(lanes, (event.start_us + event.duration_us, lane))
            spans.append(
                {
                    "ph": "X",
                    "cat": "Op",
                    "name": event.op,
                    "pid": pid,
                    "tid": rows.setdefault((pid, event.thread, lane), len(rows) + 1),
                    "ts": event.start_us,
                    "dur": event.duration_us,
                    "args": {"name": event.node, "op": event.op},
                }
            )
        names = [_name("process_name", device, pid, 0) for device, pid in devices.items()]
        for (pid, thread, _), tid in rows.items():
            names.append(_name("thread_name", f"thread {thread}", pid, tid))
        return {"traceEvents": names + spans}


def read_timeline(path: str | os.PathLike[str]) -> Timeline:
    """Read a binary RunMetadata. One whose times mean nothing is an InputError."""
    timeline = read_ops(path)
    if timeline.wall_us > _LONGEST_US:
        middle = timeline.events[len(timeline.events) // 2].start_us
        odd = max(timeline.events, key=lambda e: abs(e.start_us - middle) + e.duration_us)
        raise InputError(
            f"{path} mixes two clocks: by the times of {odd.node} ({odd.op}), one request took "
            f"{timeline.wall_us / 3.6e9:,.0f} hours. Have the server stamp every op's start and "
            "end with the same clock, or trace with a stock TensorFlow"
        )
    return timeline


def read_ops(path: str | os.PathLike[str]) -> Timeline:
    """The same, for a reader that needs only to know which ops ran."""
    try:
        metadata = protos.RunMetadata.FromString(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except DecodeError:
        raise InputError(f"{path} is damaged, or is not RunMetadata: give a .runmeta.pb") from None
    ops = {node.name: node.op for graph in metadata.partition_graphs for node in graph.node}
    timed = [
        (device.device, stats)
        for device in metadata.step_stats.dev_stats
        for stats in device.node_stats
        if stats.all_start_micros > 0 and stats.all_end_rel_micros >= 0
    ]
    origin = min((stats.all_start_micros for _, stats in timed), default=0)
    events = [
        Event(
            node=stats.node_name,
            op=_op(stats, ops),
            start_us=stats.all_start_micros - origin,
            duration_us=stats.all_end_rel_micros,
            thread=stats.thread_id,
            device=device,
        )
        for device, stats in timed
    ]
    if not any(event.duration_us and event.op not in _PLUMBING for event in events):
        raise InputError(
            f"{path} is an empty trace: no op of the model was timed. "
            "Trace a request that succeeds, with FULL_TRACE"
        )
    return Timeline(sorted(events, key=lambda event: (event.start_us, event.duration_us)))


def _op(stats: Any, ops: dict[str, str]) -> str:
    if label := _LABEL.search(stats.timeline_label):
        return label[1]
    if stats.node_name in ("_SOURCE", "_SINK"):
        return "NoOp"
    for prefix, op in ("_arg_", "_Arg"), ("_retval_", "_Retval"), ("RecvTensor", "RecvTensor"):
        if stats.node_name.startswith(prefix):
            return op
    # The profiler's own events are named `node:Op`.
    return ops.get(stats.node_name) or stats.node_name.partition(":")[2] or "unknown"


def _name(kind: str, name: str, pid: int, tid: int) -> dict[str, Any]:
    return {"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": {"name": name}}
