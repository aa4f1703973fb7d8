"""What `recqual inspect` shows in a terminal."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from rich import box
from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from recqual.analysis.graph import Layer, TensorInfo
from recqual.analysis.graph.ops import heavy_kind
from recqual.analysis.inspection.features import FoundFeature
from recqual.analysis.inspection.summary import Summary, natural_order
from recqual.analysis.wording import some
from recqual.reports import units
from recqual.reports.terminal.names import pattern, shortened
from recqual.reports.terminal.text import pairs, text

T = TypeVar("T")
Parts = Iterator[RenderableType]
_MOST_ROWS = 60


def sections(summary: Summary) -> Parts:
    graph = summary.graph
    built = f", TensorFlow {graph.tensorflow_version}" if graph.tensorflow_version else ""
    yield text(str(graph.path), "bold")
    yield text(
        f"{summary.kind}{built}: {len(graph.live()):,} of {len(graph.nodes):,} nodes are live "
        "(reach an output)"
    )
    for title, section in {
        "Signature": _signature,
        "Live ops": _ops,
        "Features": _features,
        "Layers": _layers,
        "Sparse and dense boundaries": _boundaries,
        "Storage": _storage,
        "Dead inputs and layers": _dead,
        "Training nodes": _training,
        "Custom ops": _custom,
        "Reasons why predictor_server could not serve it": _obstacles,
    }.items():
        parts = list(section(summary))
        yield Text.assemble("\n", text(title, "bold"), "" if parts else ": none")
        yield from parts


def _signature(summary: Summary) -> Parts:
    graph = summary.graph
    rows = []
    if graph.signatures:
        tags = "; ".join(", ".join(each) for each in graph.tags)
        yield from _lines([f"{', '.join(graph.signatures)} (tags: {tags})"])
    output = "proposed output" if graph.outputs_are_proposed else "output"
    inputs = graph.inputs | graph.unused_placeholders
    for side, infos in ("input", inputs), (output, graph.outputs):
        keys = sorted(infos, key=natural_order)
        for alike in _alike(keys, {key: _type(info) for key, info in infos.items()}.get):
            tensor = "" if alike[1:] else infos[alike[0]].tensor
            rows.append((side, shortened(alike), _type(infos[alike[0]]), tensor))
    yield from _table(["", "Key", "Type", "Tensor"], rows)
    if graph.outputs_are_proposed:
        found = "the outputs are proposed" if graph.outputs else "no output could be proposed"
        yield from _lines([f"There is no signature, and {found}. Choose with --outputs A,B."])


def _ops(summary: Summary) -> Parts:
    by_kind = defaultdict(list)
    for op, count in summary.graph.op_counts.items():
        by_kind[heavy_kind(op) or "others"].append(f"{op}={count}")
    kinds = sorted(by_kind, key=lambda kind: (kind == "others", kind))
    yield from _pairs((kind, " ".join(by_kind[kind])) for kind in kinds)


def _features(summary: Summary) -> Parts:
    def cells(each: FoundFeature) -> tuple[str, ...]:
        how = [each.encoding or "", f"split at {each.separator!r}" if each.separator else ""]
        shapes = Counter(
            f"{table.rows:,}×{table.dim}" + (f" in {table.parts} parts" if table.parts > 1 else "")
            for table in each.tables
        )
        return (
            "\n".join(filter(None, [each.dtype, *how])),
            units.whole(each.buckets),
            "\n".join(f"{n} of {shape}" if n > 1 else shape for shape, n in shapes.items()),
            "\n".join(each.consumers) if each.live else "nothing (dead)",
        )

    groups = _alike(summary.features, cells)
    rows = [(shortened([each.name for each in alike]), *cells(alike[0])) for alike in groups]
    yield from _table(["Key", "Type", "Buckets>", "Rows×dim", "Consumed by"], rows)
    for each in summary.features:
        if each.encoding == "records":
            words = (
                f"{each.name} holds whole records that the graph takes apart with string ops. "
                "Which of their keys feeds which table cannot be read from its structure."
            )
            yield from _lines([words])


def _layers(summary: Summary) -> Parts:
    yield from _table(["Op", "In×out>", "Count>", "Node…"], _layer_rows(summary.graph.layers))


def _layer_rows(layers: list[Layer]) -> list[tuple[str, ...]]:
    return [
        (
            alike[0].node.op,
            "×".join(map(str, alike[0].shape)),
            str(len(alike)),
            pattern([each.node.proto.name for each in alike]),
        )
        for alike in _alike(layers, lambda each: (each.node.op, each.shape))
    ]


def _boundaries(summary: Summary) -> Parts:
    rows = [
        (each.direction, each.op, units.whole(each.width), str(len(each.nodes)))
        for each in summary.boundaries
    ]
    yield from _table(["Direction", "Op", "Width>", "Count>"], rows)


def _storage(summary: Summary) -> Parts:
    held = summary.storage
    largest_first = sorted(summary.graph.tables, key=lambda table: -table.bytes)
    rows = [
        (
            f"{alike[0].rows:,}×{alike[0].dim} {alike[0].dtype}",
            str(len(alike)),
            units.size(sum(table.bytes for table in alike)),
            pattern([table.name for table in alike]),
        )
        for alike in _alike(largest_first, lambda t: (t.rows, t.dim, t.dtype))
    ]
    others = {
        "other variables": held.other_variables,
        "dead variables": held.dead_variables,
        "float constants": held.float_constants,
    }
    totals = [(name, "", units.size(size)) for name, size in others.items() if size]
    totals.append(("total", "", units.size(held.tables + sum(others.values()))))
    if summary.kind == "SavedModel":
        on_disk = "none" if held.on_disk is None else units.size(held.on_disk)
        totals.append(("files on disk", "", on_disk))
    yield from _table(["Tables", "Count>", "Size>", "Name…"], rows, totals)


def _dead(summary: Summary) -> Parts:
    inputs = [each.name for each in summary.features if not each.live]
    rows = [("input", shortened(inputs))] if inputs else []
    for op, shape, count, node in _layer_rows(summary.dead_layers)[:_MOST_ROWS]:
        rows.append((f"{op} {shape}", node if count == "1" else f"{node} ({count})"))
    yield from _pairs(rows)


def _training(summary: Summary) -> Parts:
    counts = Counter({op: len(names) for op, names in summary.training_nodes.items()})
    if counts:
        ops = [f"{op}={count}" for op, count in counts.most_common()]
        yield from _pairs([(units.counted(counts.total(), "node"), " ".join(ops))])


def _custom(summary: Summary) -> Parts:
    yield from _pairs(
        (op, f"{len(names)} {state}: {some(names)}")
        for state, ops in (("live", summary.custom_ops), ("dead", summary.dead_custom_ops))
        for op, names in ops.items()
    )


def _obstacles(summary: Summary) -> Parts:
    yield from _pairs((f"{n}.", reason) for n, reason in enumerate(summary.cannot_serve, 1))


def _alike(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _type(info: TensorInfo) -> str:
    words = ["sparse" if info.components else "", info.dtype.replace("unknown", "")]
    words.append("" if info.shape is None else str(list(info.shape)))
    return " ".join(filter(None, words)) or "not stated"


def _table(
    headers: list[str], rows: Sequence[Sequence[str]], totals: Sequence[Sequence[str]] = ()
) -> Parts:
    """A header that ends in `>` is of numbers, and one in `…` of names that may be cut short."""
    if not rows and not totals:
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for header in headers:
        if header.endswith(">"):
            table.add_column(header[:-1], justify="right", no_wrap=True)
        elif header.endswith("…"):
            table.add_column(header[:-1], overflow="ellipsis")
        else:
            table.add_column(header, overflow="fold")
    more = [[f"… and {len(rows) - _MOST_ROWS} more in --json"]] if rows[_MOST_ROWS:] else []
    for row in *rows[:_MOST_ROWS], *more, *totals:
        table.add_row(*(Text("\n").join(map(text, cell.split("\n"))) for cell in row))
    yield Padding(table, (0, 0, 0, 2), expand=False)


def _pairs(rows: Iterable[tuple[str, str]]) -> Parts:
    table = pairs(rows)
    if table.row_count:
        yield table


def _lines(lines: list[str]) -> Parts:
    yield from (Padding(text(line), (0, 0, 0, 2), expand=False) for line in lines)
