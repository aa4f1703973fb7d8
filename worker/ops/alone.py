"""A node in a graph of its own: timed, saved, or used to find the machine's peaks."""

from __future__ import annotations

import itertools
import math
import statistics
import time
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.node_def_pb2 import NodeDef

from recqual.worker.loading import set_up
from recqual.worker.ops.cutting import Cut, Input
from recqual.worker.ops.large import Large, array_of
from recqual.worker.ops.values import Array, Operand, plain, with_stand_ins
from recqual.worker.stand_ins import attribute_slots, role

v1 = tf.compat.v1
_CALL_US, _MOST_COPIES = 1000, 32  # a call runs so many copies that its own cost is small
_STREAM_FLOATS = 64 << 20  # far more than a cache holds
_PEAK_TRIES = 7


class Variables:
    """A session with inputs in variables, which no constant folding can see through.

    Benches that share one also share each input that they have in common.
    """

    def __init__(self) -> None:
        self.session = _session()
        self._held: dict[tuple[int, bool], Any] = {}
        self._feeds: dict[Any, Array] = {}
        self._fills: list[Any] = []

    def hold(self, value: Input, holder: Any) -> Any:
        """What a node reads. `value` must stay alive, since it is known by its identity."""
        key = id(value), holder is None
        if key in self._held:
            return self._held[key]
        if isinstance(value[0], Large):
            self._held[key] = _holding(holder, tf.as_dtype(value[0].dtype), f"large{id(value)}")
            value[0].fill(self.session, self._held[key])
        else:
            fed = [v1.placeholder(_dtype(each)) for each in value]
            self._feeds.update(zip(fed, value))
            self._held[key], fill = _filled(holder, fed)
            self._fills.append(fill)
        return self._held[key]

    def fill(self) -> None:
        self.session.run(self._fills, self._feeds)
        self._fills, self._feeds = [], {}


class Bench:
    """Each call runs copies of the node one after the other, each on another request's inputs."""

    def __init__(self, cut: Cut, variables: Variables | None = None) -> None:
        wanted = min(_MOST_COPIES, _CALL_US / max(cut.run_us, 1))
        self._copies = 2 ** math.ceil(math.log2(max(wanted, 1)))
        variables = variables or Variables()
        self._session, hold = variables.session, variables.hold
        with self._session.graph.as_default():
            requests = itertools.cycle(
                [hold(value, cut.holders.get(n)) for n, value in enumerate(inputs)]
                for inputs in cut.requests
            )
            count = max(1, len(cut.requests) // self._copies)
            groups = [list(itertools.islice(requests, self._copies)) for _ in range(count)]
            chains = [_chain(group, lambda inputs: _node(cut.node, inputs)) for group in groups]
            empty = _chain(groups[0], _nothing)
        variables.fill()
        self._outputs = [chains[0][0].outputs[slot] for slot in cut.outputs]
        self._calls = [self._session.make_callable(chain[-1]) for chain in chains]
        self._empty_call = self._session.make_callable(empty[-1])
        self._spent_s: list[list[float]] = [[] for _ in chains]
        self._empty_s: list[float] = []

    def outputs(self) -> list[Array]:
        """For the first request."""
        return [np.asarray(each) for each in self._session.run(self._outputs)]

    def warm_up(self) -> None:
        for call in (*self._calls, self._empty_call):
            call()

    def run(self, count: int) -> None:
        for _ in range(count):
            turn = len(self._empty_s) % len(self._calls)
            self._spent_s[turn].append(_seconds(self._calls[turn]))
            self._empty_s.append(_seconds(self._empty_call))

    def time_us(self) -> float:
        """Of one run, less the cost of calling TensorFlow. Each request counts the same."""
        call_s = statistics.mean(statistics.median(each) for each in self._spent_s if each)
        return float(1e6 * (call_s - statistics.median(self._empty_s)) / self._copies)


def peaks() -> dict[str, list[float]]:
    """Each try's FLOPs a second in a large product, and bytes a second in a sum in place."""
    for side in (1024, 2048, 4096, 8192):
        product_s = _tries("MatMul", np.random.rand(side, side).astype(np.float32))
        if min(product_s) > 0.01:  # on many cores a small one cannot fill them all
            break
    stream_s = _tries("AssignAdd", np.ones(_STREAM_FLOATS, np.float32))
    return {
        "flops_per_s": [2 * side**3 / each for each in product_s],
        "bytes_per_s": [3 * 4 * _STREAM_FLOATS / each for each in stream_s],
    }


def _tries(op: str, operand: Array) -> list[float]:
    with _session() as session, session.graph.as_default():
        fed = v1.placeholder(tf.float32)
        held, fills = zip(*(_filled(None, [fed]) for _ in range(2)))
        session.run(list(fills), {fed: operand})
        floats = {"T": v1.AttrValue(type=tf.float32.as_datatype_enum)}
        call = session.make_callable(_node(NodeDef(op=op, attr=floats), held))
        return [_seconds(call) for _ in range(1 + _PEAK_TRIES)][1:]


def save(cut: Cut, folder: Path, is_real: bool) -> None:
    """A SavedModel of the node, with arrays for each name in its signature."""
    real: list[Input] = [list(map(array_of, value)) for value in cut.requests[0]]
    node_def, request = (cut.node, real) if is_real else _disguised(cut, real)
    feeds, given, fed = {}, {}, {}
    with _session() as session, session.graph.as_default():
        inputs, fills = [], []
        for number, value in enumerate(request):
            names = [f"input_{number}{part}" for part in ("", "_values")[: len(value)]]
            for name, array in zip(names, value):
                given[name] = array
                fed[name] = v1.placeholder(_dtype(array), [None] * array.ndim, name)
                feeds[fed[name]] = given[name]
            held = fed[names[0]]
            if number in cut.holders:
                held, fill = _filled(cut.holders[number], [fed[name] for name in names])
                fills.append(fill)
            inputs.append(held)
        with tf.control_dependencies(fills):
            node = _node(node_def, inputs)
        outputs = {f"output_{slot}": node.outputs[slot] for slot in cut.outputs}
        results = session.run(outputs, feeds)
        v1.saved_model.simple_save(session, str(folder), fed, outputs)
    for name, arrays in ("inputs", given), ("outputs", results):
        np.savez(str(folder / name), **{k: plain(np.asarray(v)) for k, v in arrays.items()})


def _disguised(cut: Cut, real: Sequence[Input]) -> tuple[Any, list[Input]]:
    """The node and its first request's inputs, with stand-ins for all that is not structure."""
    node = NodeDef.FromString(cut.node.SerializeToString())
    graph, operands = tf.Graph(), []
    op_def = (getattr(graph, "op_def_for_type", None) or graph._get_op_def)(node.op)  # as in 1.15
    for number, value in enumerate(cut.requests[0]):
        is_fixed = all(each[number] is value for each in cut.requests)
        name = "" if number in cut.holders else role(op_def, node, number)
        operands += [Operand(array, name, is_fixed) for array in real[number]]
    tensors = [a.tensor for a in node.attr.values() if a.HasField("tensor")]
    tensors += [tensor for attr in node.attr.values() for tensor in attr.list.tensor]
    operands += [Operand(tf.make_ndarray(each), "", True) for each in tensors]
    slots = list(attribute_slots(node, hasattr(tf.raw_ops, node.op) or node.op.startswith("_")))
    arrays = iter(with_stand_ins(node.op, operands, slots))
    request: list[Input] = [[next(arrays) for _ in value] for value in cut.requests[0]]
    for tensor, array in zip(tensors, arrays):
        tensor.CopyFrom(tf.make_tensor_proto(array))
    return node, request


def _session() -> Any:
    """With the mode's threads, and no rewrite: the node has had them, and one could remove it."""
    config = set_up() or v1.ConfigProto()
    config.ClearField("graph_options")
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return v1.Session(graph=tf.Graph(), config=config)


def _node(node: Any, inputs: Sequence[Any], **more: Any) -> Any:
    attrs = {**node.attr, "_XlaCompile": v1.AttrValue(b=False), **more}
    graph = v1.get_default_graph()
    # Left to itself, this would take a variable's reference for a type of its own.
    types = [each.dtype.base_dtype for each in inputs] if node.op != "AssignAdd" else None
    return graph.create_op(node.op, list(inputs), None, types, "node", attrs)


def _nothing(inputs: Sequence[Any]) -> Any:
    with tf.control_dependencies(inputs):
        return tf.no_op()


def _chain(group: Sequence[Sequence[Any]], make: Callable[[Sequence[Any]], Any]) -> list[Any]:
    chain: list[Any] = []
    for inputs in group:
        with tf.control_dependencies(chain[-1:]):
            chain.append(make(inputs))
    return chain


def _holding(holder: Any, dtype: Any, name: str) -> Any:
    """An empty variable or table."""
    if holder is None:
        return tf.raw_ops.VariableV2(shape=None, dtype=dtype)
    return _node(holder, [], shared_name=v1.AttrValue(s=name.encode())).outputs[0]


def _filled(holder: Any, fed: Sequence[Any]) -> tuple[Any, Any]:
    """What the node reads, and the op that fills it."""
    held = _holding(holder, fed[0].dtype, fed[0].op.name)
    if holder is None:
        return held, tf.raw_ops.Assign(ref=held, value=fed[0], validate_shape=False).op
    if holder.op == "VarHandleOp":
        return held, tf.raw_ops.AssignVariableOp(resource=held, value=fed[0])
    return held, tf.raw_ops.LookupTableImportV2(table_handle=held, keys=fed[0], values=fed[1])


def _dtype(array: Array) -> Any:
    return tf.string if array.dtype.kind in "OS" else tf.as_dtype(array.dtype)


def _seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began
