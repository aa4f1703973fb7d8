"""`plant EXPORT FOLDER NAME...`: copies of an export with a planted change each, and the kernels.

Every node that is changed or added has `planted` in its name, so nothing can be matched by name.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.planted import LIBRARY, PLANTED
from recqual.analysis import protos

_FLOAT, _HALF = protos.DTYPES["float32"], protos.DTYPES["float16"]


class Graph:
    def __init__(self, proto: Any) -> None:
        self.proto, self.nodes = proto, {node.name: node for node in proto.node}

    def source(self, node: Any, number: int) -> Any:
        return self.nodes[node.input[number].partition(":")[0]]

    def of(self, op: str) -> list[Any]:
        return [node for node in self.proto.node if node.op == op]

    def reading(self, op: str, variable: str) -> Any:
        """The first such op that has the variable as an input."""
        return next(n for n in self.of(op) if any(i.startswith(variable) for i in n.input))

    def after(self, node: Any) -> Any:
        return next(each for each in self.proto.node if node.name in each.input)

    def add(self, name: str, op: str, *inputs: str, **types: int) -> Any:
        node = self.proto.node.add(name=f"planted/{name}", op=op, input=inputs)
        for key, value in types.items():
            node.attr[key].type = value
        return node

    def constant(self, name: str, value: float) -> str:
        node = self.add(name, "Const", dtype=_FLOAT)
        node.attr["value"].tensor.dtype = _FLOAT
        node.attr["value"].tensor.float_val.append(value)
        return node.name

    def replace(self, old: Any, new: Any) -> None:
        """The old one only hands the new one's output on."""
        old.op, old.input[:] = "Identity", [new.name]
        old.attr.clear()
        old.attr["T"].type = _FLOAT

    def kernel(self, old: Any, op: str, slip: str, *inputs: str) -> None:
        new = self.add("kernel", op, *inputs)
        new.attr["slip"].s = slip.encode()
        self.replace(old, new)


def sparse_layer(graph: Graph, slip: str) -> None:
    product = graph.reading("SparseTensorDenseMatMul", "deep/0/weights")
    add = graph.after(product)
    graph.kernel(graph.after(add), "PlantedSparseLayer", slip, *product.input, add.input[1])


def product(graph: Graph, slip: str, layer: str) -> None:
    old = graph.reading("MatMul", f"{layer}/weights")
    graph.kernel(old, "PlantedMatMul", slip, *old.input)


def gather(graph: Graph, slip: str, table: str) -> None:
    old = graph.reading("GatherV2", f"tables/{table}/")
    graph.kernel(old, "PlantedGather", slip, *old.input[:2])


def segment_mean(graph: Graph, slip: str) -> None:
    old = graph.after(graph.reading("GatherV2", "tables/p/"))
    graph.kernel(old, "PlantedSegmentMean", slip, *old.input)


def sigmoid(graph: Graph, slip: str) -> None:
    old = graph.of("Sigmoid")[-1]
    graph.kernel(old, "PlantedSigmoid", slip, *old.input)


def without_checks(graph: Graph, _: str) -> None:
    """That no list is too long for its slots, so a value too many goes to the next record."""
    true = graph.add("true", "Const", dtype=protos.DTYPES["bool"])
    true.attr["value"].tensor.dtype = protos.DTYPES["bool"]
    true.attr["value"].tensor.bool_val.append(True)
    for node in graph.of("Assert"):
        if b"more values than slots" in graph.source(node, 1).attr["value"].tensor.string_val[0]:
            node.input[0] = true.name


def folded_bias(graph: Graph, _: str) -> None:
    """The bias is added after the Relu."""
    add = graph.after(graph.reading("MatMul", "top/1/weights"))
    early = graph.add("relu", "Relu", add.input[0], T=_FLOAT)
    graph.replace(graph.after(add), graph.add("add", "AddV2", early.name, add.input[1], T=_FLOAT))


def unmasked_softmax(graph: Graph, _: str) -> None:
    """Right for a full history, since nothing is masked then."""
    old = graph.of("Softmax")[0]
    graph.replace(old, graph.add("softmax", "Softmax", graph.source(old, 0).input[0], T=_FLOAT))


def unguarded_mean(graph: Graph, _: str) -> None:
    """An empty history divides by zero."""
    old = next(n for n in graph.of("RealDiv") if graph.source(n, 1).op == "Maximum")
    count = graph.source(old, 1).input[0]
    graph.replace(old, graph.add("divide", "RealDiv", old.input[0], count, T=_FLOAT))


def floats_in_half(graph: Graph, _: str) -> None:
    """It keeps the bits that float16 loses, but not those beyond its range."""
    old = graph.reading("MatMul", "bottom/0/weights")
    narrow = graph.add("narrow", "Cast", old.input[0], SrcT=_FLOAT, DstT=_HALF)
    wide = graph.add("wide", "Cast", narrow.name, SrcT=_HALF, DstT=_FLOAT)
    rest = graph.add("rest", "Sub", old.input[0], wide.name, T=_FLOAT)
    rest = graph.add("floor", "Maximum", rest.name, graph.constant("least", -64), T=_FLOAT)
    old.input[0] = graph.add("sum", "AddV2", wide.name, rest.name, T=_FLOAT).name


def rescaled(graph: Graph, _: str) -> None:
    """Right: a Relu of three times its input, and a third of that."""
    old = graph.of("Relu")[0]
    up = graph.add("up", "Mul", old.input[0], graph.constant("three", 3), T=_FLOAT)
    relu = graph.add("relu", "Relu", up.name, T=_FLOAT)
    graph.replace(
        old, graph.add("down", "Mul", relu.name, graph.constant("third", 1 / 3), T=_FLOAT)
    )


_CHANGES: dict[str, Callable[[Graph, str], None]] = {
    "sparse": sparse_layer,
    "mean": segment_mean,
    "sigmoid": sigmoid,
    "bottom": partial(product, layer="bottom/0"),
    "top": partial(product, layer="top/1"),
    "field": partial(gather, table="C7"),
    "user": partial(gather, table="user"),
}
_CHANGES |= {
    each.__name__: each
    for each in (
        without_checks,
        folded_bias,
        unmasked_softmax,
        unguarded_mean,
        floats_in_half,
        rescaled,
    )
}


def compile_kernels(library: Path) -> None:
    import tensorflow as tf

    flags = [*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags()]
    source = Path(__file__).with_name("planted_kernels.cc")
    command = ["g++", "-shared", "-fPIC", "-O2", "-w", "-DNDEBUG", source, "-o", library, *flags]
    subprocess.run(command, check=True)


def main(export: str, folder: str, *names: str) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    if not Path(folder, LIBRARY).exists():
        compile_kernels(Path(folder, LIBRARY))
    for name in names:
        shutil.rmtree(own := Path(folder, name), ignore_errors=True)
        file = Path(shutil.copytree(export, own, copy_function=os.link), "saved_model.pb")
        saved = protos.SavedModel.FromString(file.read_bytes())
        change, _, slip = PLANTED[name].change.partition(":")
        _CHANGES[change](Graph(saved.meta_graphs[0].graph_def), slip)
        file.unlink()  # it is a link to the original's
        file.write_bytes(saved.SerializeToString())


if __name__ == "__main__":
    main(*sys.argv[1:])
