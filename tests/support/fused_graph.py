"""A frozen graph with custom ops, which no TensorFlow here could export, and its stock likeness."""

from recqual.analysis import protos

FLOAT, STRING = 1, 7


class Builder:
    def __init__(self):
        self.graph_def = protos.GraphDef()

    def add(self, name, op, *inputs, **integers):
        node = self.graph_def.node.add(name=name, op=op, input=inputs)
        for key, value in integers.items():
            node.attr[key].i = value
        return name

    def placeholder(self, name):
        self.add(name, "Placeholder")
        self.graph_def.node[-1].attr["dtype"].type = STRING
        self.graph_def.node[-1].attr["shape"].shape.dim.add(size=-1)
        return name

    def constant(self, name, *shape):
        self.add(name, "Const")
        attributes = self.graph_def.node[-1].attr
        attributes["dtype"].type = attributes["value"].tensor.dtype = FLOAT
        for size in shape:
            attributes["value"].tensor.tensor_shape.dim.add(size=size)
        return name

    def write(self, path):
        path.write_bytes(self.graph_def.SerializeToString())
        return path


def fused(path):
    g = Builder()
    rows = g.add(
        "rows", "KPFusedEmbed", g.placeholder("user"), g.constant("t", 500, 8), buckets=500
    )
    hidden = g.add("dense", "KPDense", rows, g.constant("w", 8, 4))
    g.add("score", "Sigmoid", g.add("head", "MatMul", hidden, g.constant("v", 4, 1)))
    g.add("unused", "KPDebug")
    return g.write(path)


def unfused(path, dense="MatMul", width=4, parser=("SparseToDense",), after=()):
    """`parser` and `after` are further ops on the input and on the hidden layer."""
    g = Builder()
    x = g.placeholder("model_input")
    for number, op in enumerate(parser):
        x = g.add(f"parser{number}", op, x)
    ids = g.add("ids", "StringToHashBucketFast", x, num_buckets=500)
    rows = g.add("rows", "SparseSegmentMean", g.constant("t", 500, 8), ids, ids)
    x = g.add("dense", dense, rows, g.constant("w", 8, width))
    for number, op in enumerate(after):
        x = g.add(f"after{number}", op, x)
    g.add("score", "Sigmoid", g.add("head", "MatMul", x, g.constant("v", width, 1)))
    return g.write(path)
