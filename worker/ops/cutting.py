"""A node with the inputs that real requests gave it.

TensorFlow's debugger watches the graph after its rewrites, so it also sees tensors that the export
does not name: those of fused kernels, inlined functions and loops.
"""

from __future__ import annotations

import glob
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from recqual.worker.loading import LoadedModel, error_text
from recqual.worker.ops.executed import Executed, bare
from recqual.worker.ops.large import Large
from recqual.worker.ops.values import VARIABLE_FILE, Array

_VARIABLES = ("VariableV2", "Variable", "VarHandleOp")
_TABLES = ("HashTableV2", "MutableHashTableV2")
_STORED = ("Const", *_VARIABLES, *_TABLES)

Input = Sequence[Array]  # one tensor, one `Large`, or a hash table's keys and values


class Uncuttable(Exception):
    """The node cannot run apart from its model."""


@dataclass
class Cut:
    node: Any
    # Each request's. An input that does not change is one object in all of them.
    requests: list[list[Input]]
    run_us: float  # roughly
    outputs: dict[int, Array] = field(default_factory=dict)  # for the first request
    holders: dict[int, Any] = field(default_factory=dict)  # the variable or table behind a handle

    @property
    def large(self) -> list[Large]:
        return [value[0] for value in self.requests[0] if isinstance(value[0], Large)]


def cut_out(
    model: LoadedModel,
    graph: Executed,
    names: Sequence[str],
    requests: Sequence[Sequence[bytes]],
    folder: Path,
) -> dict[str, Cut | str]:
    """Each node, or why it cannot be cut out. None of them keeps the model alive."""
    found: dict[str, Cut | str] = {}
    dumps, stored = folder / "dumps", _Stored(model, folder)
    for name in names:
        try:
            found[name] = _empty_cut(graph, name)
        except Uncuttable as error:
            found[name] = remark_on(error)
    options = _watching(graph, [name for name in names if isinstance(found[name], Cut)], dumps)
    for records in requests:
        model.fetch(list(model.outputs.values()), records, options=options)
        for name, cut in list(found.items()):
            try:
                if isinstance(cut, Cut):
                    _add_request(cut, stored, graph, name, dumps)
            except (Uncuttable, KeyError, TypeError, tf.errors.OpError) as error:
                found[name] = remark_on(error)
        shutil.rmtree(dumps, ignore_errors=True)  # there is none if nothing is watched
    # Last, since after a lookup in a resource variable each plain read of it is a copy.
    stored.write({large for cut in found.values() if isinstance(cut, Cut) for large in cut.large})
    return found


def remark_on(error: Exception) -> str:
    if isinstance(error, tf.errors.InvalidArgumentError):  # whose text quotes the real values
        return "alone, it refuses the inputs that it had in the model"
    return error_text(error, 200)


def _empty_cut(graph: Executed, name: str) -> Cut:
    node = graph.nodes[name]
    if node.op.startswith("_Xla") or any(each.HasField("func") for each in node.attr.values()):
        raise Uncuttable("it runs a function or a compiled cluster, not one kernel")
    cut = Cut(bare(node), [], graph.run_us(name))
    for number, tensor in enumerate(graph.inputs(name)):
        if graph.is_handle(tensor):
            holder = graph.source(tensor)[0]
            if holder.op not in _STORED:
                raise Uncuttable(f"it works on the state of a {holder.op}")
            cut.holders[number] = bare(holder)
    return cut


def _watching(graph: Executed, names: Sequence[str], dumps: Path) -> Any:
    def tensors(name: str) -> Iterator[tuple[str, int]]:
        yield from ((name, slot) for slot in graph.outputs[name])
        sources = map(graph.source, graph.inputs(name))
        yield from ((node.name, slot) for node, slot in sources if node.op not in _STORED)

    return watch_options(sorted({each for name in names for each in tensors(name)}), dumps)


def watch_options(tensors: Iterable[tuple[str, int]], dumps: Path) -> Any:
    options = tf.compat.v1.RunOptions()
    for node, slot in tensors:
        options.debug_options.debug_tensor_watch_opts.add(
            node_name=node,
            output_slot=slot,
            debug_ops=["DebugIdentity"],
            debug_urls=[f"file://{dumps}"],
        )
    return options


def _add_request(cut: Cut, stored: _Stored, graph: Executed, name: str, dumps: Path) -> None:
    inputs: list[Input] = []
    for number, (node, slot) in enumerate(map(graph.source, graph.inputs(name))):
        first = cut.requests[0][number] if cut.requests else None
        if node.op in _STORED:
            inputs.append(stored.value(node))
        else:
            value = dumped(dumps, node.name, slot)
            inputs.append(first if first and np.array_equal(first[0], value) else [value])
    if not cut.requests:
        cut.outputs = {slot: dumped(dumps, name, slot) for slot in graph.outputs[name]}
    cut.requests.append(inputs)


def dumped(dumps: Path, name: str, slot: int) -> Array:
    """In a loop, that of the first round."""
    pattern = f"{glob.escape(str(dumps))}/*/{glob.escape(name)}_{slot}_DebugIdentity_*"
    files = sorted(glob.glob(pattern))
    if not files:
        raise Uncuttable(f"{name} does not run for every request")
    tensor = tf.compat.v1.Event.FromString(Path(files[0]).read_bytes()).summary.value[0].tensor
    if tensor.dtype in (tf.variant.as_datatype_enum, tf.resource.as_datatype_enum):
        raise Uncuttable("it works on a list or a handle, not on plain tensors")
    return tf.make_ndarray(tensor)


class _Stored:
    """The model's constants, variables and tables. Nodes that read the same one share it."""

    def __init__(self, model: LoadedModel, folder: Path) -> None:
        self._session, self._folder = model.session, folder
        self._values: dict[str, Input] = {}
        self._variables: dict[Large, Any] = {}

    def value(self, node: Any) -> Input:
        if node.name not in self._values:
            self._values[node.name] = self._read(node)
        return self._values[node.name]

    def write(self, wanted: Iterable[Large]) -> None:
        for large in wanted:
            large.write(self._session, self._variables[large])

    def _read(self, node: Any) -> Input:
        if node.op == "Const":
            return [tf.make_ndarray(node.attr["value"].tensor)]
        with self._session.graph.as_default() as graph:
            held = graph.get_tensor_by_name(f"{node.name}:0")
            if node.op in _TABLES:
                keys, values = (node.attr[each].type for each in ("key_dtype", "value_dtype"))
                read = tf.raw_ops.LookupTableExportV2(table_handle=held, Tkeys=keys, Tvalues=values)
            else:
                large = self._described(node, held)
                if large.is_worth_a_file:
                    self._variables[large] = held
                    return [large]
                read = [held]
                if node.op == "VarHandleOp":
                    read = [tf.raw_ops.ReadVariableOp(resource=held, dtype=large.dtype)]
        values = self._session.run(list(read))
        return [np.asarray(each, object if isinstance(each, bytes) else None) for each in values]

    def _described(self, node: Any, held: Any) -> Large:
        measure = tf.raw_ops.VariableShape if node.op == "VarHandleOp" else tf.raw_ops.Shape
        shape = self._session.run(measure(input=held, out_type=tf.int64))
        path = self._folder / VARIABLE_FILE.format(len(self._values))
        return Large(str(path), node.attr["dtype"].type, tuple(shape.tolist()))
