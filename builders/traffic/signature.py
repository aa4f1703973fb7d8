"""Which column of the traffic feeds each input of a model."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from recqual.analysis.graph import Graph, TensorInfo, read_graph
from recqual.analysis.graph.nodes import node_name
from recqual.analysis.inspection.features import FoundFeature, find_features
from recqual.analysis.inspection.fields import Field, parsed_fields
from recqual.analysis.inspection.following import Follower
from recqual.builders.twin.companions import Companions, with_sparse_parts_joined
from recqual.builders.twin.inputs import feature_key
from recqual.builders.twin.values import TwinInput
from recqual.core.errors import InputError
from recqual.core.family import Family
from recqual.worker.brpc.tensors import STRING
from recqual.worker.features import Feature
from recqual.worker.model.stored import marks
from recqual.worker.named_inputs import RAGGED_PARTS, SPARSE_PARTS, Column, Input, NamedInputs

_FEEDABLE = re.compile(r"string|bool|u?int\d+|float(16|32|64)")
_OF_A_FEATURE = {"id": "int64", "float": "float32", "string": STRING, "bytes": STRING}


class _Plan:
    """A list's length, and any open size, is settled when the traffic is read."""

    def __init__(self, model: object) -> None:
        self._model = model
        self.columns: dict[str, Column] = {}
        self.inputs: list[Input] = []
        self._batches: set[int] = set()

    def column(self, name: str, dtype: str, sizes: Sequence[int] | None, **more: object) -> str:
        if not _FEEDABLE.fullmatch(dtype):
            raise InputError(
                f"{self._model} takes `{name}` as {dtype}, which no traffic can hold. "
                "Export it with numbers or strings."
            )
        key = feature_key(name)
        while key in self.columns:
            key += "_"
        slots = None if sizes is None or -1 in sizes else math.prod(sizes)
        self.columns[key] = Column(key, name, dtype, slots, **more)  # type: ignore[arg-type]
        return key

    def dense(self, key: str, dtype: str, shape: Sequence[int] | None, **more: object) -> None:
        sizes = None if shape is None else tuple(shape[1:])
        column = self.column(key, dtype, sizes, **more)
        self.inputs.append(Input(key, dtype, "scalar" if shape == () else "dense", column, sizes))
        self._batches.update(size for size in (shape or ())[:1] if size > 0)

    def listed(self, name: str, parts: Mapping[str, tuple[str, str]], sizes: Sequence[int]) -> None:
        """A sparse or ragged input. `parts` has the key and the type of each of its tensors."""
        column = self.column(name, parts["values"][1], None, is_padded=False)
        for part, (key, dtype) in parts.items():
            shape = tuple(sizes) if part in ("indices", "dense_shape") else ()
            self.inputs.append(Input(key, dtype, part, column, shape))

    def finished(self, outputs: Sequence[str]) -> NamedInputs:
        if not self.columns:
            raise InputError(f"{self._model} has no input. Export it with one in its signature.")
        batch = min(self._batches, default=None)
        return NamedInputs(list(self.columns.values()), self.inputs, list(outputs), batch)


def of_dense_inputs(
    model: object, inputs: Mapping[str, Sequence[object]], outputs: Sequence[str]
) -> NamedInputs:
    """Where no graph can be read. Each input has its tensor's name, its type and its shape."""
    plan = _Plan(model)
    for key, (_, dtype, sizes) in inputs.items():
        shape = tuple(size or -1 for size in sizes) if isinstance(sizes, list) else None
        may_be_example = len(inputs) == 1 and dtype == STRING
        plan.dense(key, str(dtype), shape, spelling="base64" if may_be_example else "escaped")
    return plan.finished(outputs)


def of_export(graph: Graph) -> NamedInputs:
    plan, keys = _Plan(graph.path), {info.tensor: key for key, info in graph.inputs.items()}
    found = [(feature, graph.inputs[feature.name]) for feature in find_features(graph)]
    inputs = [TwinInput(f.name, info, f) for f, info in with_sparse_parts_joined(graph, found)]
    Companions(graph, Follower(graph)).find_row_splits([e for e in inputs if not e.found.parsers])
    for each in inputs:
        key, info = each.key, each.info
        if info.components:
            is_whole = bool(graph.inputs[key].components)  # or the signature lists it in parts
            names = RAGGED_PARTS if info.splits_dtype else SPARSE_PARTS
            parts = {
                part: (
                    f"{key}/{part}" if is_whole else keys[tensor],
                    info.dtype if part == "values" else info.splits_dtype or "int64",
                )
                for part, tensor in zip(names, info.components, strict=False)
            }
            plan.listed(_stem(parts), parts, (info.shape or (-1, -1))[1:])
        elif "values" in each.derived:
            own = (other for other in inputs if key in other.derived.values())
            parts = {part: (o.key, o.info.dtype) for o in own for part in o.derived}
            plan.listed(key.removesuffix("/values"), parts, ())
        elif fields := _fields(graph, each.found):
            plan.inputs.append(Input(key, STRING, "example", key, (info.shape or ())[1:]))
            for field in fields:
                sizes = None if field.components else (field.shape or ())[1:]
                is_padded = sizes is not None and -1 not in sizes
                plan.column(field.key, field.dtype, sizes, is_padded=is_padded, example=key)
        elif not (each.derived or _is_switch(graph, info)):
            is_raw = "Example" in (each.found.encoding or "")
            plan.dense(key, info.dtype, info.shape, spelling="base64" if is_raw else "escaped")
    return plan.finished(list(graph.outputs))


def _stem(parts: Mapping[str, tuple[str, str]]) -> str:
    """Such as `tags`, of tags/values and tags/indices, or of tags, tags_1 and tags_2."""
    keys = [key for key, _ in parts.values()]
    shared = itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*keys, strict=False))
    return "".join(letters[0] for letters in shared).rstrip("_/.-") or parts["values"][0]


def _fields(graph: Graph, feature: FoundFeature) -> list[Field]:
    """Of an input that is plain tf.Examples. Any other record goes as it is."""
    fields = {f.key: f for parser in feature.parsers for f in parsed_fields(graph, parser).values()}
    is_known = not any(f.is_from_loop or re.fullmatch(r"field \d+", k) for k, f in fields.items())
    return list(fields.values()) if feature.encoding == "tf.Example" and is_known else []


def _is_switch(graph: Graph, info: TensorInfo) -> bool:
    """Such as is_training. It stays at its default."""
    return graph.nodes[node_name(info.tensor)].op == "PlaceholderWithDefault" and not info.shape


def features_of(inputs: NamedInputs) -> list[Feature]:
    """The columns whose values the search for wrong scores may change."""
    fixed = {each.column for each in inputs.inputs if each.part == "scalar" or each.places}
    fixed |= {each.places for each in inputs.inputs if each.places}
    return [
        Feature(
            column.key,
            "string" if column.dtype == STRING else "float" if "float" in column.dtype else "id",
            "single" if column.slots == 1 else "sequence" if column.is_padded else "pooled",
            column.slots,
        )
        for column in inputs.columns
        if column.key not in fixed and column.spelling != "base64"
    ]


def of_family(family: Family) -> NamedInputs:
    """The columns of a declared family. Its own parser takes them, so there are no inputs."""
    network = family.declaration.network
    return NamedInputs(
        [
            Column(
                each.key,
                network.get(marks.EXAMPLE, {}).get(each.key, each.key),
                _OF_A_FEATURE[each.type],
                each.slots,
                is_padded=False,
                spelling="base64"
                if each.type == "bytes"
                else "escaped"
                if each.key in network.get("escaped", {})
                else "plain",
                separator=network.get("separators", {}).get(each.key),
                example=marks.EXAMPLES if each.key in network.get(marks.EXAMPLE, {}) else None,
            )
            for each in family.features
        ]
    )


def of_twin(family: Family) -> NamedInputs:
    """As `feeds` in worker/model/stored/importing.py makes them behind the parser."""
    graph, network = read_graph(family.graph_file), family.declaration.network
    in_example, derived = network.get(marks.EXAMPLE, {}), network.get("derived", {})
    features = {each.key: each for each in family.features}
    columns = []
    for column in of_family(family).columns:
        if info := graph.inputs.get(column.key):
            is_list = bool(info.components) or column.key in derived
            is_filled = column.separator is None or bool(network.get("fill_lists"))
            is_word = features[column.key].type in ("string", "bytes")
            column = replace(
                column,
                dtype=info.dtype,
                is_padded=is_filled and not is_list,
                blank="" if is_word and column.separator is None else marks.FILLER,
            )
            columns.append(column)
    inputs = [Input(marks.EXAMPLES, STRING, "example", marks.EXAMPLES)] if in_example else []
    for key, info in graph.inputs.items():
        if next(iter(derived.get(key, {}).values()), key) not in in_example:
            inputs += _of_twin_input(family, graph, key, info)
    return NamedInputs(columns, inputs, sorted(graph.outputs))


def _of_twin_input(family: Family, graph: Graph, key: str, info: TensorInfo) -> Iterator[Input]:
    network, features = family.declaration.network, {f.key: f for f in family.features}
    if (value := network.get("constants", {}).get(key)) is not None:
        is_batch = value == marks.BATCH_SIZE
        yield Input(
            key, info.dtype, "batch" if is_batch else "constant", value=0 if is_batch else value
        )
        return
    ((part, source),) = network.get("derived", {}).get(key, {"dense": key}).items()
    slots, step = features[source].width(), marks.step_size(graph.inputs[source].shape or ())
    if info.components:
        shape = (slots, *[1] * len((info.shape or ())[2:]))
        rows = network.get(marks.SPARSE_ROWS, {}).get(key, 1)
        for part in SPARSE_PARTS:
            dtype = info.dtype if part == "values" else "int64"
            yield Input(f"{key}/{part}", dtype, part, key, shape, rows=rows)
        return
    count = {"dense": slots, "mask": slots // step}.get(part, 1)
    count = 1 if key in network.get("separators", {}) else count
    yield Input(key, info.dtype, part, source, marks.sizes_of(info.shape, count), step)
