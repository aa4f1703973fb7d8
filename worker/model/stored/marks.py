"""What `recqual twin` notes in a stored graph, for the build to read. It needs no TensorFlow."""

from __future__ import annotations

import functools
import operator
from typing import Any, Sequence

# The collection of the nodes that fill vocabulary tables.
TABLE_INITIALIZERS = "table_initializer"

# Attributes of a node with weights. TensorFlow ignores those that begin with an underscore.
MEAN = "_twin_mean"
STDDEV = "_twin_stddev"
# Of a layer's weights: the node that multiplies by them.
PRODUCT = "_twin_product"
# Of a table of integers that index another: the rows of that one.
LIMIT = "_twin_limit"
# Of a partition: the name and the shape of the whole, and where in it this part begins.
WHOLE_NAME = "_twin_whole_name"
WHOLE_SHAPE = "_twin_whole_shape"
OFFSET = "_twin_offset"
# Of frozen weights, while the trial holds them in a variable: their values.
VALUE = "_twin_value"
# The setting by which the trial asks for that.
THAW = "thaw"

# Of an AddV2 that was a BiasAdd, and becomes one again where there is no parser.
BIAS_ADD = "_twin_bias_add"
# The setting that asks for an export without the parser.
NAMED_INPUTS = "named_inputs"
# The table of the features that such an export takes from a tf.Example, and that input's key.
EXAMPLE, EXAMPLES = "example", "examples"

# The ids for which the graph takes any integer. Their `buckets` only bound generated records.
ANY_INTEGER = "any_integer"
# The table of the sparse inputs in which each record has several rows.
SPARSE_ROWS = "sparse_rows"

# In [network.constants], the value that stands for the number of records in a request.
BATCH_SIZE = "batch size"
# What a short list is filled up with under `network.fill_lists`.
FILLER = "0"
# The kinds of input in [network.derived].
DERIVED = ("mask", "length", "values", "row_splits", "value_splits")

# Of the nodes that turn parsed features into the stored graph's inputs.
FEED_SCOPE = "feed"
# The names of those nodes and the parser's, also once Grappler has rewritten them.
PARSER_NODES = r"(\w+(Optimizer|Folding)/)?(parser|network/feed)/"


def is_frozen_weight(node: Any) -> bool:
    return bool(node.op == "Const" and STDDEV in node.attr)


def escape(character: str) -> str:
    """How a record writes a character of [network.escaped]."""
    return f"%{ord(character):02X}"


def step_size(shape: Sequence[int]) -> int:
    """The values in each step of a dense list: 4 for [-1, 50, 4], and 1 for [-1, 1, 50]."""
    sizes = [size for size in shape[1:] if size != 1]
    return functools.reduce(operator.mul, (size for size in sizes[1:] if size > 0), 1)


def sizes_of(shape: Sequence[int] | None, slots: int) -> list[int]:
    """Of one record's `slots` values in an input of this shape, of which one size may be open."""
    sizes = list(shape[1:]) if shape is not None else [slots] if slots > 1 else []
    known = functools.reduce(operator.mul, (size for size in sizes if size != -1), 1)
    return [-(-slots // known) if size == -1 else size for size in sizes]


def rename_results(function: Any, nodes: Sequence[str], old: str, new: str) -> None:
    """In a function's body, a tensor is named after its op's output."""
    renamed = {f"{name}:{old}:0": f"{name}:{new}:0" for name in nodes}
    for node in function.node_def:
        node.input[:] = [renamed.get(tensor, tensor) for tensor in node.input]
    function.ret.update({key: renamed.get(each, each) for key, each in function.ret.items()})
