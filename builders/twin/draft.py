"""A twin while it is made: its graph and declaration, which a trial then corrects."""

import contextlib
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recqual.analysis import protos
from recqual.analysis.graph import Graph, TensorInfo
from recqual.analysis.graph.nodes import is_stock
from recqual.analysis.inspection.fields import Field
from recqual.analysis.inspection.following import as_text
from recqual.analysis.inspection.summary import custom_ops
from recqual.builders.twin import NoTwin, fixed_batch, some, training_habits
from recqual.builders.twin.constants import SEED, replace_constants, scale_constants
from recqual.builders.twin.family_files import (
    NETWORK,
    assign_tables,
    inherited_faults,
    model_toml,
    op_clauses,
)
from recqual.builders.twin.inputs import Inputs, Longest, read_inputs
from recqual.builders.twin.pruning import pruned
from recqual.builders.twin.values import TwinInput
from recqual.builders.twin.variables import mark_variables
from recqual.builders.twin.vocabularies import Vocabulary, find_vocabularies
from recqual.core.config.declaration import Declaration
from recqual.core.config.tolerances import Parity
from recqual.core.errors import InputError, ProcessError, suggestion
from recqual.core.family import GRAPH_FILE
from recqual.worker.model.stored import marks

# Runs a family's files under TensorFlow, and returns the answer of the worker's trial job.
Trial = Callable[[Declaration, Mapping[str, bytes]], dict[str, Any]]

# How TensorFlow's gathers and segment reductions report an id that their table lacks.
_OUT_OF_RANGE = re.compile(r"is not in \[0, |out of range \[0, |does not index into")


@dataclass(frozen=True)
class Twin:
    # model.toml comes last, since it enrols the folder.
    files: dict[str, bytes]
    declaration: Declaration
    live_nodes: int
    reference_nodes: int
    # The nodes of each custom op that nothing stands in for yet.
    unmapped: dict[str, list[str]]
    warnings: list[str]
    # The features of each guess, such as `slots = 50`.
    guesses: dict[str, list[str]]


def _is_stated(shape: tuple[int, ...] | None) -> bool:
    return bool(shape and shape[0] == -1 and -1 not in shape[1:])


class Draft:
    """A twin, before a trial has settled what its graph leaves open."""

    def __init__(
        self,
        graph: Graph,
        mapping: dict[str, str],
        dropped: list[str],
        keep_bias_add: bool = False,
        keep_words: bool = False,
        longest: Longest | None = None,
    ) -> None:
        """It changes `graph`, so that nothing of the twin is made of real weights or words."""
        self._graph, self._mapping, self._dropped = graph, mapping, list(dropped)
        custom = custom_ops(graph)
        for op in mapping.keys() - custom.keys():
            known = suggestion(op, custom) if custom else "Leave it out."
            raise InputError(f"--map {op}: {graph.path} has no such live custom op. {known}")
        # Features, tables and weights show only once stock ops stand where they will.
        mapped = self._as_mapped(graph.meta, list(graph.outputs)) if mapping else graph

        renamed = {name for name, node in graph.nodes.items() if node.op in mapping}
        vocabularies = find_vocabularies(mapped)
        self._vocabularies = replace_constants(mapped, vocabularies, renamed, keep_words)
        for name, node in graph.nodes.items() if mapping else ():
            node.proto.CopyFrom(mapped.nodes[name].proto)
            node.proto.op = node.op
        self._keeps_words = keep_words
        self._inputs = read_inputs(mapped, self._vocabularies, longest)
        self._keys = output_keys(graph.outputs)
        outputs = {key: graph.outputs[name] for key, name in self._keys.items()}
        self._stored = pruned(graph, self._inputs, outputs, self._vocabularies.values())
        self._bias_adds = (
            0 if keep_bias_add else training_habits.replace_bias_adds(self._stored.graph_def)
        )
        self._draws = training_habits.switch_dropout_off(self._stored.graph_def)
        norms = training_habits.batch_statistics(mapped)
        self._mixes_records = f"normalises over the batch ({norms[0].name})" if norms else ""
        self._variables = mark_variables(mapped, self._stored.graph_def)
        self._more_tables = assign_tables(self._inputs.features, mapped.tables)
        shapes = (each.info.shape for each in self._inputs.features)
        self._batch = min({shape[0] for shape in shapes if shape} - {-1}, default=None)
        if self._batch:
            self._open_batch(self._batch)
        self._clauses = op_clauses(self._as_mapped(self._stored, None))
        self._shapes = {key: info.shape for key, info in outputs.items()}
        self._unmapped = {op: nodes for op, nodes in custom.items() if op not in mapping}
        self._warnings = inherited_faults(mapped)
        self._fill_lists = False
        self._atol = 0.0
        self._knows_least_lengths = False

    def settle(self, trial: Trial) -> list[str]:
        """Try the twin out. Return the reference's outputs that are no scores."""
        if self._unmapped or not all(map(is_stock, self._mapping.values())):
            self._warnings.append(
                "The twin could not be tested, since it has custom ops. "
                "Check `slots` and [contract] in model.toml."
            )
            return []
        try:
            answer = self._tried(trial)
        except ProcessError as error:
            if not (answer := self._tried_with_open_batch(trial)):
                raise self._did_not_run(str(error)) from None
        scale_constants(self._stored.graph_def, answer["factors"])
        self._keep_lengths(answer["least"])
        self._atol, self._knows_least_lengths = answer["atol"], True
        if answer["is_independent"]:
            self._mixes_records = ""
        elif not self._mixes_records:
            self._mixes_records = "computes over the batch"
        if not answer["is_order_free"]:
            self._warnings.append(
                "Scores depend on the order of a batch, or on chance, as in the reference: "
                "the contract will fail."
            )
        found = answer["outputs"]
        self._shapes = {key: each["shape"] and tuple(each["shape"]) for key, each in found.items()}
        unknown = {key for key, info in self._graph.outputs.items() if info.dtype == "unknown"}
        return [
            name
            for key, name in self._keys.items()
            if not found[key]["shape"] or (name in unknown and "float" not in found[key]["dtype"])
        ]

    def _tried(self, trial: Trial) -> dict[str, Any]:
        twin = self.twin()
        return trial(twin.declaration, twin.files)

    def _tried_with_open_batch(self, trial: Trial) -> dict[str, Any]:
        """Its inputs take any batch, but its constants may not. Empty if that is not the cause."""
        before = self._stored.SerializeToString()
        sizes = fixed_batch.likely_batch_sizes(self._as_mapped(self._stored, None))
        for size in [] if self._batch else sizes[:2]:
            self._open_batch(size)
            with contextlib.suppress(ProcessError):
                return self._tried(trial)
            self._stored, self._batch = protos.MetaGraphDef.FromString(before), None
        return {}

    def _open_batch(self, size: int) -> None:
        keys = [e.key for e in self._inputs.features if not e.derived and e.sparse_rows == 1]
        if keys:
            fixed_batch.open_batch(self._as_mapped(self._stored, None), self._stored, size, keys)
            self._batch = size

    def twin(self) -> Twin:
        shapes = {k: shape if _is_stated(shape) else None for k, shape in self._shapes.items()}
        for key, shape in shapes.items():
            output = self._stored.signature_def["serving_default"].outputs[key]
            protos.set_shape(output.tensor_shape, shape)
        saved = protos.SavedModel(saved_model_schema_version=1, meta_graphs=[self._stored])
        unmapped = {op: some(nodes) for op, nodes in self._unmapped.items()}
        text = model_toml(self._declared(shapes), unmapped)
        values = tomllib.loads(text)
        del values["format"]
        files = {
            GRAPH_FILE: saved.SerializeToString(deterministic=True),
            "network.py": NETWORK.encode(),
            "model.toml": text.encode(),
        }
        sizes = len(self._graph.live()), len(self._graph.nodes)
        warnings = list(self._warnings)
        if self._mixes_records:
            warnings.append(
                f"The reference {self._mixes_records}, so records change each other's scores. "
                "The twin keeps that, and its contract says so in `batch_statistics`."
            )
        guesses: dict[str, list[str]] = {}
        for each in self._inputs.features:
            for key in each.declared.get("guessed", ()):
                guesses.setdefault(f"{key} = {each.declared[key]}", []).append(each.key)
        return Twin(files, Declaration(**values), *sizes, self._unmapped, warnings, guesses)

    def _did_not_run(self, error: str) -> NoTwin:
        if self._batch:
            reason = f"it may run only on batches of {self._batch}:\n{error}"
            return NoTwin(self._graph, reason, "Export it with a dynamic batch size")
        suspect = "`buckets`" if _OUT_OF_RANGE.search(error) else "`slots` and `vocabulary`"
        return NoTwin(self._graph, f"it fails on generated records. Check {suspect}.\n{error}")

    def _keep_lengths(self, least: Mapping[str, int]) -> None:
        """A string that the graph splits is filled up if it must be full. Other lists say so."""
        groups: dict[str, list[TwinInput]] = {}
        for each in self._inputs.features:
            groups.setdefault(each.declared.get("length_of", each.key), []).append(each)
        for key, count in least.items():
            is_filled = count > 1 and all(each.found.separator is not None for each in groups[key])
            self._fill_lists |= is_filled
            for each in groups[key]:
                each.declared["least"] = 0 if is_filled else count
                each.varies_in_length &= count < each.declared["slots"]

    def _declared(self, shapes: Mapping[str, tuple[int, ...] | None]) -> dict[str, Any]:
        inputs, features = self._inputs.live, self._inputs.features
        network = {
            "lean_parser": True,
            "calibrate_on_short_lists": self._knows_least_lengths
            and any(each.varies_in_length for each in features),
            "fill_lists": self._fill_lists,
            "separators": {
                i.key: i.found.separator for i in features if i.found.separator is not None
            },
            "derived": {i.key: i.derived for i in inputs if i.derived},
            "escaped": {i.key: i.declared["escaped"] for i in features if "escaped" in i.declared},
            "constants": {i.key: i.constant for i in inputs if i.constant is not None},
            marks.SPARSE_ROWS: {i.key: i.sparse_rows for i in features if i.sparse_rows > 1},
            marks.ANY_INTEGER: [
                each.key
                for each in features
                if each.declared["type"] == "id" and "int" in each.info.dtype
                if each.found.encoding != "identity"
            ],
            marks.EXAMPLE: self._inputs.example_fields,
        }
        fill = {
            each.key: [max(1, each.declared.get("least", 0)), each.declared["slots"]]
            for each in features
            if each.varies_in_length and "length_of" not in each.declared
        }
        case = {"fill": fill} if fill else {}
        return {
            "description": f"Twin of {_short_name(self._graph.path)}",
            "seed": SEED,
            "deviations": self._deviations(),
            "custom_ops": self._mapping,
            "features": {each.key: each.declared for each in features},
            "network": {key: value for key, value in network.items() if value},
            "cases": {"usual": {"ids": "uniform", **case}, "skewed": {"ids": "zipf", **case}},
            "parity": {"atol": self._atol} if self._atol > Parity().atol else {},
            "contract": {
                "batch": 40,
                "batch_statistics": bool(self._mixes_records),
                "unused_features": [each.key for each in features if each.is_unused],
                "outputs": {key: list(shape or (-1, 1)) for key, shape in shapes.items()},
                "more_tables": [[table.rows, table.dim] for table in self._more_tables],
                **self._clauses,
            },
        }

    def _deviations(self) -> list[str]:
        said = _input_deviations(self._inputs, list(self._vocabularies.values()))
        if self._fill_lists:
            said.append(f'Lists shorter than their slots are padded with "{marks.FILLER}".')
        if self._batch:
            said.append(f"It takes any batch size, and its reference only {self._batch}.")
        if self._draws:
            said.append(
                f"Dropout drops nothing: a constant stands in for {self._draws} RandomUniform."
            )
        if self._dropped:
            said.append(f"Outputs that are not scores are left out: {some(self._dropped)}.")
        if self._variables:
            said.append(f"Its {self._variables} variables hold seeded values, not trained ones.")
        if frozen := sum(marks.is_frozen_weight(node) for node in self._stored.graph_def.node):
            said.append(f"Its {frozen} frozen weights hold seeded values, not trained ones.")
        if not self._keeps_words and any(not each.lost for each in self._vocabularies.values()):
            said.append("Its vocabularies hold stand-ins, so real words and ids miss them.")
        if self._bias_adds:
            said.append(f"AddV2 stands in for {self._bias_adds} BiasAdd, if it is served as text.")
        return said

    def _as_mapped(self, meta: Any, outputs: list[str] | None) -> Graph:
        copy = protos.MetaGraphDef()
        copy.CopyFrom(meta)
        bodies = [copy.graph_def.node, *(f.node_def for f in copy.graph_def.library.function)]
        for node in (node for body in bodies for node in body):
            if is_stock(self._mapping.get(node.op, "")):
                node.op = self._mapping[node.op]
        return Graph(self._graph.path, [copy], outputs)


def _input_deviations(inputs: Inputs, vocabularies: list[Vocabulary]) -> list[str]:
    said = ["A parser in front of the graph makes its inputs, if it is served as text."]
    for key, found in inputs.unpacked.items():
        said.append(f"It replaces the {found.encoding} parsing of {key}.")
    if any(isinstance(each.info, Field) and each.info.is_from_loop for each in inputs.live):
        said.append("It also replaces the loop over records, whose results are the features.")
    if described := [each.key for each in inputs.live if each.derived and not each.declared]:
        said.append(f"Masks, lengths and splits are computed from their lists: {some(described)}.")
    if inputs.dead:
        said.append(f"Inputs that reach no output are left out: {some(inputs.dead)}.")
    if constants := [each.key for each in inputs.live if each.constant is not None]:
        said.append(f"These inputs are constants: {some(constants)}.")
    if lost := [each.lost for each in vocabularies if each.lost]:
        said.append(f"Numbers stand in for the words of {some(lost)}, which the graph lacks.")
    words = (key for each in vocabularies for key in each.keys if isinstance(key, bytes))
    if count := sum("\ufffd" in as_text(word) for word in words):
        said.append(f"No record holds the {count:,} words of its vocabularies that are not UTF-8.")
    return said


def output_keys(outputs: Mapping[str, TensorInfo]) -> dict[str, str]:
    """For each output, a key that can also name a node."""
    keys: dict[str, str] = {}
    for name in outputs:
        key = re.sub(r"[^A-Za-z0-9_./-]", "_", name.removesuffix(":0")).strip("_/-") or "score"
        while key in keys:
            key += "_"
        keys[key] = name
    return keys


def _short_name(path: Path) -> str:
    """The last part of the path that says something: not `saved_model/1`."""
    parts = reversed(path.resolve().parts)
    return next(part for part in parts if not part.isdecimal() and part != "saved_model")
