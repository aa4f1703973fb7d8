"""What `recqual twin` notes in a stored graph, for the build to read. It needs no TensorFlow."""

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
