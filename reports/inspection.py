"""What `recqual inspect` shows in a terminal."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import takewhile
from typing import TypeVar

from recqual.analysis.graph import Layer, TensorInfo
from recqual.analysis.graph.nodes import heavy_kind
from recqual.analysis.inspection.features import FoundFeature
from recqual.analysis.inspection.summary import Summary, natural_order
from recqual.analysis.wording import some
from recqual.core.results.points import grouped
from recqual.reports import document as doc
from recqual.reports import units

T = TypeVar("T")
_MOST_ROWS = 60


def sections(summary: Summary) -> doc.Blocks:
    graph = summary.graph
    built = f", TensorFlow {graph.tensorflow_version}" if graph.tensorflow_version else ""
    yield doc.Heading(str(graph.path), level=2)
    yield doc.Text(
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
        parts = list(doc.flat(section(summary), "brief"))
        yield doc.Text(""), doc.Text([doc.strong(title), not parts and ": none"])
        yield from parts


def _signature(summary: Summary) -> doc.Blocks:
    graph = summary.graph
    rows = []
    if graph.signatures:
        tags = "; ".join(", ".join(each) for each in graph.tags)
        yield doc.Items([f"{', '.join(graph.signatures)} (tags: {tags})"])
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
        yield doc.Items([f"There is no signature, and {found}. Choose with --outputs A,B."])


def _ops(summary: Summary) -> doc.Blocks:
    by_kind = defaultdict(list)
    for op, count in summary.graph.op_counts.items():
        by_kind[heavy_kind(op) or "others"].append(f"{op}={count}")
    kinds = sorted(by_kind, key=lambda kind: (kind == "others", kind))
    yield _pairs((kind, " ".join(by_kind[kind])) for kind in kinds)


def _features(summary: Summary) -> doc.Blocks:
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
                f"{each.name} holds whole records that the graph parses with string ops. "
                "Which of their keys feeds which table cannot be read from its structure."
            )
            yield doc.Items([words])


def _layers(summary: Summary) -> doc.Blocks:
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


def _boundaries(summary: Summary) -> doc.Blocks:
    rows = [
        (each.direction, each.op, units.whole(each.width), str(len(each.nodes)))
        for each in summary.boundaries
    ]
    yield from _table(["Direction", "Op", "Width>", "Count>"], rows)


def _storage(summary: Summary) -> doc.Blocks:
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


def _dead(summary: Summary) -> doc.Blocks:
    inputs = [each.name for each in summary.features if not each.live]
    rows = [("input", shortened(inputs))] if inputs else []
    for op, shape, count, node in _layer_rows(summary.dead_layers)[:_MOST_ROWS]:
        rows.append((f"{op} {shape}", node if count == "1" else f"{node} ({count})"))
    yield _pairs(rows)


def _training(summary: Summary) -> doc.Blocks:
    counts = Counter({op: len(names) for op, names in summary.training_nodes.items()})
    if counts:
        ops = [f"{op}={count}" for op, count in counts.most_common()]
        yield _pairs([(units.counted(counts.total(), "node"), " ".join(ops))])


def _custom(summary: Summary) -> doc.Blocks:
    yield _pairs(
        (op, f"{len(names)} {state}: {some(names)}")
        for state, ops in (("live", summary.custom_ops), ("dead", summary.dead_custom_ops))
        for op, names in ops.items()
    )


def _obstacles(summary: Summary) -> doc.Blocks:
    yield _pairs((f"{n}.", reason) for n, reason in enumerate(summary.cannot_serve, 1))


def _type(info: TensorInfo) -> str:
    words = ["sparse" if info.components else "", info.dtype.replace("unknown", "")]
    words.append("" if info.shape is None else str(list(info.shape)))
    return " ".join(filter(None, words)) or "not stated"


def _table(
    headers: list[str], rows: Sequence[Sequence[str]], totals: Sequence[Sequence[str]] = ()
) -> doc.Blocks:
    """A header that ends in `>` is of numbers, and one in `…` of names that may be cut short."""
    if not rows and not totals:
        return
    styles = {">": "n", "…": "cut"}
    heads = [doc.Cell(each.rstrip(">…"), styles.get(each[-1:], "")) for each in headers]
    more = [[f"… and {len(rows) - _MOST_ROWS} more in --json"]] if rows[_MOST_ROWS:] else []
    every = [*rows[:_MOST_ROWS], *more, *totals]
    cells = [[doc.joined(doc.BREAK, cell.split("\n")) for cell in row] for row in every]
    yield doc.Table(cells, "whole indented", heads)


def _pairs(rows: Iterable[tuple[str, str]]) -> doc.Facts | None:
    return doc.Facts(found) if (found := list(rows)) else None


def _alike(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    return list(grouped(items, key).values())


_MOST_NAMES = 12


def shortened(names: list[str]) -> str:
    """C1, C2, C3 as C1…C3."""
    runs: list[list[str]] = []
    for name in names:
        if runs and name == _successor(runs[-1][-1]):
            runs[-1].append(name)
        else:
            runs.append([name])
    words = [word for run in runs for word in ([f"{run[0]}…{run[-1]}"] if run[2:] else run)]
    listed = ", ".join(words[:_MOST_NAMES]) + (", …" if words[_MOST_NAMES:] else "")
    return f"{listed} ({len(names)})" if names[2:] else listed


def _successor(name: str) -> str | None:
    stem = name.rstrip("0123456789")
    digits = name[len(stem) :]
    return stem + str(int(digits) + 1).zfill(len(digits)) if 0 < len(digits) < 10 else None


def pattern(names: list[str]) -> str:
    """What the names share, with a star for the rest."""
    if not names[1:]:
        return names[0]
    start = _shared_start(names)
    return f"{start}*{_shared_start([name[len(start) :][::-1] for name in names])[::-1]}"


def _shared_start(names: list[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in shared)
