"""A graph's feature inventory: the tables that each input indexes, and how values become ids."""

from collections import Counter
from dataclasses import dataclass, field, replace

from recqual.analysis.graph import Graph, Layer, Node, Table, TensorInfo
from recqual.analysis.graph.nodes import SHAPE_QUERIES, is_stock
from recqual.analysis.inspection.fields import Field, parsed_fields
from recqual.analysis.inspection.following import MOST_STEPS_TO_POOLING, PARSERS, Follower, as_text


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
    boundaries: list[float] | None = None
    consumers: list[str] = field(default_factory=list)
    # How a value becomes an id: hash, vocabulary, boundaries, modulo, identity or cross.
    # For whole records: their format, or `records` if ordinary string ops take them apart.
    encoding: str | None = None
    # What TensorFlow's own parser takes out of such an input, and its nodes.
    fields: list["FoundFeature"] = field(default_factory=list)
    parsers: list[Node] = field(default_factory=list)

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
        parts += [info.lengths] if isinstance(info, Field) and info.lengths else []
        if not any(graph.consumers(p) or graph.resolve(p) in graph.flow.outputs for p in parts):
            return FoundFeature(*known, live=False)

        uses = self._follower.uses(graph.resolve(parts[0]))
        parsers = [] if is_field else [node for node in uses if node.op in PARSERS]
        fields = [
            self.feature(key, each, is_field=True)
            for parser in parsers
            for key, each in parsed_fields(graph, parser).items()
        ]
        indexed = [table for node in uses for table in graph.lookups.get(node, ())]
        indexed += [table for each in fields for table in each.tables]
        tables = sorted(dict.fromkeys(indexed), key=lambda table: -table.dim)
        found = FoundFeature(*known, live=True, tables=tables, fields=fields, parsers=parsers)
        if parsers:
            return replace(found, consumers=[parsers[0].op], encoding=PARSERS[parsers[0].op])
        coding = self._encodings.of(uses, tables)
        is_hashed, consumers = coding.encoding in ("hash", "cross"), self._consumers(uses, parts)
        return replace(found, **vars(coding), hashed=is_hashed, consumers=consumers)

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


_REMAINDERS = ("FloorMod", "Mod", "TruncateMod")
_SPLITS = ("StringSplit", "StringSplitV2")
_TELLING = {"OneHot", "Bucketize", *_REMAINDERS, *_SPLITS}
_KEEP_VALUES = {"Cast", "Reshape", "ExpandDims", "Squeeze", "Transpose", "Unique"}
_GATHERS = {"Gather", "GatherV2", "ResourceGather"}


@dataclass(frozen=True)
class Encoding:
    """The fields of a FoundFeature that say how its values become ids."""

    encoding: str | None
    buckets: int | None
    separator: str | None
    vocabulary: list[str] | None = None
    boundaries: list[float] | None = None


class Encodings:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._flow = graph.flow

    def of(self, uses: list[Node], tables: list[Table]) -> Encoding:
        """`uses` are the nodes that take an input's values, and `tables` those it indexes."""
        separators = [
            each for node in uses if (each := separator_of(self._graph, node)) is not None
        ]
        separator = next(iter(separators), None)
        depths = [size for n in uses if n.op == "OneHot" and (size := self._size(n, 1))]
        sizes = [table.rows for table in tables] + depths
        if len(set(separators)) > 1 and (len(set(sizes)) > 1 or len(set(separators)) > 2):
            # Many features in one string: no one count of buckets is true of it.
            return Encoding("records", None, separator)

        if finds := [node for node in uses if node.op.startswith("LookupTableFind")]:
            table = self._flow.source(finds[0], 0)
            words = list(map(as_text, self._graph.lookup_tables.keys(table))) if table else []
            size = next(iter(sizes), len(words) or None)
            return Encoding("vocabulary", size, separator, words or None)

        hashes = [size for node in uses if (size := _hash_buckets(node))]
        if own := [size for n in uses if "Cross" not in n.op and (size := _hash_buckets(n))]:
            return Encoding("hash", next((s for s in sizes if s in own), own[0]), separator)
        for node in uses:
            if node.op == "Bucketize" and isinstance(edges := node.attr("boundaries"), list):
                return Encoding("boundaries", len(edges) + 1, separator, None, edges)
        ranges = id_ranges(self._graph, uses)
        bounds = [size for node in uses if (size := self._asserted_bound(node))]
        # A partitioned lookup takes remainders of its own.
        mods = [] if any(table.parts > 1 for table in tables) else uses
        for node in mods if sizes else ():
            if node.op in _REMAINDERS and (size := self._size(node, 1)):
                # Beside a remainder, a quotient's table says how far the ids go.
                most = min([*ranges.values(), *bounds]) if ranges else size
                return Encoding("modulo", most, separator)
        sizes = [ranges.get(table, table.rows) for table in tables] + depths
        if direct := bounds + [size for size in sizes if size not in hashes]:
            return Encoding("identity", min(direct), separator)
        return Encoding("cross" if hashes else None, next(iter(hashes), None), separator)

    def tells(self, node: Node) -> bool:
        """Whether `of` can learn anything from this node, beside the tables."""
        is_known = node.op in _TELLING or node.op.startswith("LookupTableFind")
        return is_known or bool(_hash_buckets(node) or self._asserted_bound(node))

    def _size(self, node: Node, position: int) -> int | None:
        source = self._flow.source(node, position)
        if source and source.op == "Cast":
            node, position = source, 0
        values = self._flow.integers(node, position) or []
        return values[0] if len(values) == 1 and values[0] > 1 else None

    def _asserted_bound(self, node: Node) -> int | None:
        asserted = node.op == "Less" and any(r.op == "All" for r, _ in self._flow.readers(node))
        return self._size(node, 1) if asserted else None


def separator_of(graph: Graph, node: Node) -> str | None:
    """None unless the node splits strings."""
    source = graph.flow.source(node, 1) if node.op in _SPLITS else None
    values = source.constant() if source else None
    return as_text(values[0]) if values else None


def _hash_buckets(node: Node) -> int | None:
    """Hashing and crossing ops share the attribute, and so do fused ops that replace them."""
    names = ["num_buckets"] if is_stock(node.op) else sorted(node.proto.attr)
    sizes = (node.attr(name) for name in names if "bucket" in name)
    return next((size for size in sizes if type(size) is int and size > 0), None)


def id_ranges(graph: Graph, uses: list[Node]) -> dict[Table, int]:
    """For each table that `uses` index with `id + offset` or `id // divisor`, the ids that fit."""
    ranges: dict[Table, int] = {}
    used = set(uses)
    for node in uses:
        if node.op in _GATHERS or node.op.startswith("SparseSegment"):
            for table in graph.lookups.get(node, ()):
                count = _ids_that_fit(graph, node, table.rows, used)
                if table.parts == 1 and count > 0 and count != table.rows:
                    ranges[table] = min(count, ranges.get(table, count))
    return ranges


def _ids_that_fit(graph: Graph, lookup: Node, count: int, uses: set[Node]) -> int:
    """Undo each step from the lookup back to the input. 0 if one cannot be undone."""
    flow = graph.flow
    node = flow.source(lookup, 1)
    passed = set()
    while node is not None and node in uses and node not in passed:
        passed.add(node)
        first, second = flow.integers(node, 0), flow.integers(node, 1)
        position = 0
        if node.op in ("Add", "AddV2") and (offsets := second or first) and min(offsets) >= 0:
            count, position = count - max(offsets), 0 if second else 1
        elif node.op in ("FloorDiv", "Div", "TruncateDiv") and second and min(second) > 0:
            count *= min(second)
        elif node.op not in _KEEP_VALUES:
            return 0
        node = flow.source(node, position)
    return count
