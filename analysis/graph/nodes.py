"""One node of a graph, with its attributes as Python values, and the kinds of op."""

import math
import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from recqual.analysis import protos
from recqual.analysis.protos import dtype_name, shape_of

VARIABLE_OPS = frozenset({"Variable", "VariableV2", "VarHandleOp"})
# Where data enters a graph: fed, or in a training graph read from a dataset.
ITERATORS = frozenset({"IteratorGetNext", "IteratorGetNextSync"})
SOURCE_OPS = ITERATORS | {"Placeholder"}
_MAX_CONSTANT_VALUES = 1 << 20
_ATTR_KINDS: dict[str, Any] = {
    "s": bytes,
    "i": int,
    "f": float,
    "b": bool,
    "type": dtype_name,
    "shape": shape_of,
    "func": lambda function: function.name,
    "tensor": lambda tensor: tensor,
}


@dataclass(slots=True, eq=False)
class Node:
    name: str
    op: str
    # Tensor names, always with their output number: `x:0`.
    inputs: tuple[str, ...] = field(repr=False)
    # Node names.
    control_inputs: tuple[str, ...] = field(repr=False)
    # The NodeDef as it stands in the file.
    proto: Any = field(repr=False)
    # The node whose function or branch holds this one. Its name is then `<caller>/...`.
    caller: str | None = field(default=None, repr=False)

    def attr(self, name: str, default: Any = None) -> Any:
        """An attribute: types as names, shapes as tuples. Exports may omit those at default."""
        value = self.proto.attr.get(name)
        kind = None if value is None else value.WhichOneof("value")
        if kind == "list":
            return [
                convert(item)
                for item_kind, convert in _ATTR_KINDS.items()
                for item in getattr(value.list, item_kind)
            ]
        return _ATTR_KINDS[kind](getattr(value, kind)) if kind in _ATTR_KINDS else default

    @property
    def declared_shape(self) -> tuple[int, ...] | None:
        """The shape of a constant, variable or placeholder."""
        tensor = self._tensor
        shape = self.attr("shape") if tensor is None else shape_of(tensor.tensor_shape)
        return shape if isinstance(shape, tuple) else None

    @property
    def declared_dtype(self) -> str:
        return str(self.attr("dtype", "unknown"))

    def constant(self) -> list[Any] | None:
        """The values of a Const of integers or strings, flat. None for any other node."""
        tensor, shape = self._tensor, self.declared_shape
        if tensor is None or shape is None or not 0 <= math.prod(shape) <= _MAX_CONSTANT_VALUES:
            return None
        dtype = dtype_name(tensor.dtype)
        listed = {"string": tensor.string_val, "int32": tensor.int_val, "int64": tensor.int64_val}
        if dtype not in listed:
            return None
        if content := tensor.tensor_content:
            if dtype == "string" or len(content) % np.dtype(dtype).itemsize:
                return None
            return list(np.frombuffer(content, dtype).tolist())
        values = list(listed[dtype]) or [b"" if dtype == "string" else 0]
        # The last value stands for all that follow it.
        return (values + values[-1:] * (math.prod(shape) - len(values)))[: math.prod(shape)]

    @property
    def _tensor(self) -> Any:
        value = self.proto.attr.get("value") if self.op == "Const" else None
        return None if value is None else value.tensor


def tensor_name(name: str) -> str:
    """`x` as `x:0`."""
    return name if ":" in name else f"{name}:0"


def node_name(tensor: str) -> str:
    return tensor.partition(":")[0]


def output_number(tensor: str) -> int:
    number = tensor.partition(":")[2]
    return int(number) if number.isdecimal() and len(number) < 10 else 0


SHAPE_QUERIES = frozenset({"Shape", "ShapeN", "Size", "Rank", "VariableShape"})


def is_stock(op: str) -> bool:
    """Whether TensorFlow has this op without any library being loaded."""
    return op in protos.stock_ops()


def most_outputs(node: Node) -> int | None:
    """How many outputs a node can have. None if its op is custom or may return a list."""
    if not is_stock(node.op):
        return None
    if outputs := protos.stock_ops()[node.op].output_arg:
        has_list = any(each.number_attr or each.type_list_attr for each in outputs)
        return None if has_list else len(outputs)
    # A sole output is not described, but a list takes its length from a number or a list of types.
    attrs = node.proto.attr.values()
    return None if any(each.HasField("i") or each.list.type for each in attrs) else 1


# The ops that decide what a CPU is measured on. The first pattern that fits names the kind.
_HEAVY = {
    "matmuls": re.compile(r".*MatMul.*|Einsum|GRUBlockCell|LSTMBlockCell|BlockLSTM(V2)?"),
    "segment reductions": re.compile(r".*Segment(Sum|Mean|SqrtN|Max|Min|Prod).*"),
    "sparse ops": re.compile(r"Sparse.*"),
    "convolutions": re.compile(r".*Conv(\dD.*|2d.*)?"),
}


@cache
def heavy_kind(op: str) -> str | None:
    kinds = (kind for kind, pattern in _HEAVY.items() if pattern.fullmatch(op))
    return next(kinds, None) if is_stock(op) else None
