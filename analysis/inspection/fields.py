"""The fields that one of TensorFlow's own parsers takes out of a serialised record."""

from typing import Any

from recqual.analysis.graph import Graph, Node, TensorInfo

EXAMPLE_PARSERS = frozenset({"ParseExample", "ParseExampleV2", "ParseSingleExample"})
PARSERS = EXAMPLE_PARSERS | {"DecodeCSV"}


def parsed_fields(graph: Graph, node: Node) -> dict[str, TensorInfo]:
    """Each field by its key. A sparse field's tensor is its values, as in a signature."""

    def listed(name: str, kind: Any = str) -> list[Any]:
        values = node.attr(name)
        return [v for v in values if isinstance(v, kind)] if isinstance(values, list) else []

    def out(number: int) -> str:
        return f"{node.name}:{number}"

    if node.op == "DecodeCSV":
        types = enumerate(listed("OUT_TYPE"))
        return {f"column {i}": TensorInfo(out(i), dtype, (-1,)) for i, dtype in types}

    sparse, dense = listed("sparse_types"), listed("Tdense")
    ragged, n = listed("ragged_value_types"), len(sparse)
    infos = [
        TensorInfo(out(n + i), dtype, (-1, -1), (out(n + i), out(i), out(2 * n + i)))
        for i, dtype in enumerate(sparse)
    ]
    shapes = listed("dense_shapes", tuple | None)
    infos += [
        TensorInfo(out(3 * n + i), dtype, None if shape is None else (-1, *shape))
        for i, (dtype, shape) in enumerate(zip(dense, shapes, strict=False))
    ]
    for i, dtype in enumerate(ragged, 3 * n + len(dense)):
        infos.append(TensorInfo(out(i), dtype, (-1, -1), (out(i), out(i + len(ragged)))))

    if node.op == "ParseSingleExample":
        keys = listed("sparse_keys", bytes) + listed("dense_keys", bytes)
    else:
        # Keys follow the records and their names: one input each, or in V2 one for each kind.
        sources = graph.flow.sources(node)[2 : 5 if node.op == "ParseExampleV2" else 2 + len(infos)]
        keys = [key for source in sources for key in source.constant() or []]
    if len(keys) != len(infos):
        keys = [f"field {i}" for i in range(len(infos))]
    return dict(sorted(zip(map(as_text, keys), infos, strict=True), key=lambda pair: pair[0]))


def as_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
