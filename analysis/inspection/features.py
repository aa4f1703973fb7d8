"""A graph's feature inventory, found by following each input to the tables that it indexes."""

from collections import Counter
from dataclasses import dataclass, field

from recqual.analysis.graph import Graph, Layer, Node, Table, TensorInfo
from recqual.analysis.graph.ops import SHAPE_QUERIES, is_stock
from recqual.analysis.inspection.encodings import Encodings
from recqual.analysis.inspection.fields import EXAMPLE_PARSERS, PARSERS, parsed_fields
from recqual.analysis.inspection.following import MOST_STEPS_TO_POOLING, Follower


@dataclass(frozen=True)
class FoundFeature:
    # The signature's key, a placeholder's name or a parsed field's key.
    name: str
    tensor: str
    dtype: str
    shape: tuple[int, ...] | None
    live: bool
    # Hash buckets, a bound on its ids, or the rows of the table that it indexes.
    buckets: int | None = None
    hashed: bool = False
    # Widest first.
    tables: list[Table] = field(default_factory=list)
    # Of the first split, if the graph splits the string itself.
    separator: str | None = None
    vocabulary: list[str] | None = None
    consumers: list[str] = field(default_factory=list)
    # How a value becomes an id: hash, vocabulary, boundaries, modulo, identity or cross.
    # For whole records: tf.Example, CSV, or `records` if ordinary string ops take them apart.
    encoding: str | None = None
    # What TensorFlow's parser takes out of a tf.Example or CSV input.
    fields: list["FoundFeature"] = field(default_factory=list)

    @property
    def embedding_dim(self) -> int | None:
        return self.tables[0].dim if self.tables else None


def find_features(graph: Graph) -> list[FoundFeature]:
    """One for each input of the signature, or else each placeholder, live or dead."""
    finder = _Finder(graph)
    return [
        finder.feature(name, info, is_field=False)
        for name, info in (graph.inputs | graph.unused_placeholders).items()
    ]


class _Finder:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._encodings = encodings = Encodings(graph)
        self._follower = Follower(
            graph, lambda node: node.op in PARSERS or encodings.tells(node) or self._step(node)
        )

    def feature(self, name: str, info: TensorInfo, is_field: bool) -> FoundFeature:
        graph = self._graph
        known = name, info.tensor, info.dtype, info.shape
        parts = [part for part in info.components or [info.tensor] if graph.has(part)]
        if not any(graph.consumers(p) or graph.resolve(p) in graph.flow.outputs for p in parts):
            return FoundFeature(*known, live=False)

        uses = self._follower.uses(graph.resolve(parts[0]))
        parsers = [] if is_field else [node for node in uses if node.op in PARSERS]
        fields = [
            self.feature(key, each, is_field=True)
            for parser in parsers
            for key, each in parsed_fields(graph, parser).items()
        ]
        found = [table for node in uses for table in graph.lookups.get(node, ())]
        found += [table for each in fields for table in each.tables]
        tables = sorted(dict.fromkeys(found), key=lambda table: -table.dim)
        if parsers:
            kind = "tf.Example" if parsers[0].op in EXAMPLE_PARSERS else "CSV"
            consumers = [parsers[0].op]
            return FoundFeature(
                *known, True, tables=tables, consumers=consumers, encoding=kind, fields=fields
            )
        coding = self._encodings.of(uses, tables)
        return FoundFeature(
            *known,
            live=True,
            buckets=coding.buckets,
            hashed=coding.kind in ("hash", "cross"),
            tables=tables,
            separator=coding.separator,
            vocabulary=coding.vocabulary,
            consumers=self._consumers(uses, parts),
            encoding=coding.kind,
        )

    def _consumers(self, uses: list[Node], parts: list[str]) -> list[str]:
        graph = self._graph
        layers = self._follower.ahead(parts)
        steps = [step for node in uses if (step := self._step(node))]
        ahead = Counter(
            f"{each.node.op} {'×'.join(map(str, each.shape))}"
            if isinstance(each, Layer)
            else f"output {each}"
            for each in layers
        )
        described = [*steps, *(f"{n} {what}" if n > 1 else what for what, n in ahead.items())]
        direct = [node.op for part in parts for node, _ in graph.consumers(part)]
        return list(dict.fromkeys(described or direct))

    def _step(self, node: Node) -> str | None:
        if not is_stock(node.op) or node.op == "OneHot" or node.op.startswith("SparseCross"):
            return node.op
        if node not in self._graph.lookups:
            return None
        # Gathered rows may be stitched or weighted before they are pooled.
        later: Node | None = node
        for _ in range(MOST_STEPS_TO_POOLING):
            if later is None or "Segment" in later.op:
                break
            readers = (reader for reader, _ in self._graph.flow.readers(later))
            later = next((each for each in readers if each.op not in SHAPE_QUERIES), None)
        return later.op if later and "Segment" in later.op else node.op
