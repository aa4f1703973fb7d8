"""The graph as TensorFlow ran it, after every rewrite, with each node's time and shapes."""

from __future__ import annotations

import collections
import hashlib
import statistics
import time
from typing import Any, Sequence

import tensorflow as tf
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.core.framework.tensor_description_pb2 import TensorDescription

from recqual.worker.loading import LoadedModel

_WARM_UP = 3
# They hand their input on unchanged.
_RELAYS = ("Identity", "RefIdentity", "Enter", "RefEnter", "ReadVariableOp")


def split(tensor: str) -> tuple[str, int]:
    node, _, slot = tensor.partition(":")
    return node, int(slot or 0)


def bare(node: Any) -> Any:
    """Without its place in the graph. `_kernel` picks oneDNN's kernel, so that stays."""
    kept = {k: v for k, v in node.attr.items() if not k.startswith("_") or k == "_kernel"}
    return NodeDef(name="node", op=node.op, attr=kept)


class Executed:
    def __init__(self, model: LoadedModel, requests: Sequence[Sequence[bytes]]) -> None:
        """Shapes are those of the first request."""
        self.nodes: dict[str, Any] = {}
        self.outputs: dict[str, dict[int, Any]] = {}
        self._spent_ns: dict[str, list[list[int]]] = collections.defaultdict(list)
        self._traces, calls_s = len(requests), []
        for request in map(model.prepare, [*[requests[0]] * _WARM_UP, *requests]):
            began = time.perf_counter()
            model.predict(request)
            calls_s.append(time.perf_counter() - began)
        self.request_us = 1e6 * statistics.median(calls_s[_WARM_UP:])
        for records in requests:
            self._trace(model, records)

    def _trace(self, model: LoadedModel, records: Sequence[bytes]) -> None:
        options = tf.compat.v1.RunOptions(
            trace_level="SOFTWARE_TRACE", output_partition_graphs=not self.nodes
        )
        found = tf.compat.v1.RunMetadata()
        model.fetch(list(model.outputs.values()), records, options=options, run_metadata=found)
        self.nodes.update((n.name, n) for graph in found.partition_graphs for n in graph.node)
        spent = collections.defaultdict(list)
        for stats in (s for device in found.step_stats.dev_stats for s in device.node_stats):
            if stats.node_name in self.nodes:
                spent[stats.node_name].append(stats.op_end_rel_nanos - stats.op_start_rel_nanos)
                if spent[stats.node_name][-1] > 3600 * 10**9:
                    raise ValueError(f"the trace mixes two clocks: {stats.node_name} took hours")
                described = {each.slot: each.tensor_description for each in stats.output}
                self.outputs.setdefault(stats.node_name, described)
        for name, runs in spent.items():
            self._spent_ns[name].append(runs)

    def inputs(self, name: str) -> list[str]:
        return [each for each in self.nodes[name].input if not each.startswith("^")]

    def source(self, tensor: str) -> tuple[Any, int]:
        """The node that makes it, and which of its outputs it is."""
        name, slot = split(tensor)
        while self.nodes[name].op in _RELAYS:
            name, slot = split(self.inputs(name)[0])
        return self.nodes[name], slot

    def is_handle(self, tensor: str) -> bool:
        return bool(self._described(tensor).dtype == tf.resource.as_datatype_enum)

    def run_us(self, name: str) -> float:
        """Of one run, of which a node in a loop has many."""
        return statistics.median(sum(runs) / len(runs) for runs in self._spent_ns[name]) / 1000

    def table(self) -> list[dict[str, Any]]:
        """Each node that ran."""
        rows, varying = [], self.varying()
        for name, traces in self._spent_ns.items():
            node, shapes = self.nodes[name], list(map(self._shape, self.inputs(name)))
            attrs = sorted((k, v.SerializeToString()) for k, v in bare(node).attr.items())
            rows.append(
                {
                    "name": name,
                    "op": node.op,
                    "inputs": [self.source(each)[0].name for each in self.inputs(name)],
                    "input_shapes": shapes,
                    "output_shapes": [self._shape(f"{name}:{n}") for n in self.outputs[name]],
                    "attrs": {k: _plain(v) for k, v in bare(node).attr.items()},
                    "work": hashlib.sha256(repr((node.op, attrs, shapes)).encode()).hexdigest(),
                    "is_constant": name not in varying,
                    "runs": sum(map(len, traces)) / self._traces,
                    "run_us": self.run_us(name),
                }
            )
        return rows

    def _described(self, tensor: str) -> Any:
        name, slot = split(tensor)
        return self.outputs.get(name, {}).get(slot) or TensorDescription()

    def _shape(self, tensor: str) -> list[int]:
        source, shape = self.source(tensor)[0], self._described(tensor).shape
        if source.op == "VarHandleOp":  # of what it holds
            shape = source.attr["shape"].shape
        elif source.op == "Const":
            shape = source.attr["value"].tensor.tensor_shape
        return [each.size for each in shape.dim]

    def varying(self) -> set[str]:
        """Those that depend on the request."""
        readers = collections.defaultdict(list)
        for name in self.nodes:
            for tensor in self.inputs(name):
                readers[split(tensor)[0]].append(name)
        found: set[str] = set()
        pending = [name for name, node in self.nodes.items() if node.op in ("_Arg", "_Recv")]
        while pending:
            found.add(pending[-1])
            pending += [each for each in readers.pop(pending.pop(), ()) if each not in found]
        return found


def _plain(attr: Any) -> Any:
    """Of the kinds that say how much arithmetic an op does."""
    kind = attr.WhichOneof("value")
    if kind == "list":
        return [each.decode(errors="replace") for each in attr.list.s] or list(attr.list.i)
    if kind == "s":
        return attr.s[:100].decode(errors="replace")
    return getattr(attr, kind) if kind in ("b", "i") else None
