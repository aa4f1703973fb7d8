"""A family with every type and layout of feature."""

from recqual.core.config.family import load_family

DECLARATION = """
format = 1

[features]
price = { type = "float" }
numbers = { type = "float", layout = "slots", slots = 3 }
item = { type = "id", buckets = 50, dim = 2 }
history = { type = "id", layout = "sequence", slots = 5, buckets = 50, dim = 2, table = "item" }
huge = { type = "id", layout = "pooled", buckets = 2_000_000_000 }
city = { type = "string", buckets = 20, dim = 3 }
"标签" = { type = "string", layout = "pooled", slots = 4 }
image = { type = "bytes" }

[training]
steps = 60
batch = 64
learning_rate = 0.02
table_learning_rate = 0.3
fill = { history = [0, 5], huge = 0, "标签" = 0 }

[cases.usual]
fill = { history = [0, 5], huge = [0, 3], "标签" = [0, 4] }
rows = 300

[cases.skewed]
fill = { huge = 2 }
ids = "zipf"
"""
NETWORK = """
import tensorflow.compat.v1 as tf

from recqual.worker.model.inputs import padded, pooled
from recqual.worker.model.layers import linear


def build(inputs, settings, training):
    x = [padded(inputs[key]) - 0.5 for key in ("price", "numbers")]
    x += [pooled(inputs[key]) for key in ("item", "history", "city")]
    return {task: tf.sigmoid(linear(tf.concat(x, 1), 1, task)) for task in ("ctr", "cvr")}
"""


def mixed_family(folder, *overrides):
    (folder / "model.toml").write_text(DECLARATION, encoding="utf-8")
    (folder / "network.py").write_text(NETWORK)
    return load_family(folder, overrides)
