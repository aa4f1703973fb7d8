"""Keeping what was supplied out of the run's folder, which people upload and pass on.

A run with supplied inputs works in the workspace. Only the kinds of file that are listed here get
into its folder, as copies without records, words or weights.
"""

import contextlib
import io
import itertools
import json
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from recqual.analysis import protos, quoting
from recqual.analysis.errors import InputError
from recqual.analysis.graph.files import find_saved_model, read_meta_graphs
from recqual.analysis.tsv import Records
from recqual.core.config.selection import Selection
from recqual.core.config.settings import Settings
from recqual.core.family import GRAPH_FILE
from recqual.core.files import replacing
from recqual.core.results.input_files import files_of
from recqual.worker.brpc.scores import pack_outputs, unpack_outputs
from recqual.worker.runtime import is_onnx

_KEY = re.compile(rb"(^|;)[\w.:/-]{1,64}=(?=[^=])", re.MULTILINE)
_ROWS_AT_ONCE = 4096


class Supplied:
    """The records and models that the user brought, as opposed to those that recqual made."""

    def __init__(self, settings: Settings, selection: Selection) -> None:
        twins = (family.folder / GRAPH_FILE for family in selection.families if family.is_declared)
        exports = [settings.saved_model, settings.reference, *settings.own_variants.values()]
        exports += [mode.export for mode in selection.modes]
        models = [*filter(None, exports), *(graph for graph in twins if graph.is_file())]
        self.has_models = bool(models or settings.fetch or settings.endpoint)
        addresses = [url.partition("://")[2] for url in (settings.endpoint or "").split(",") if url]
        self.mask = quoting.Mask(
            _readable(_strings, [m for m in models if not is_onnx(m)]), addresses
        )
        has_requests = any(family.requests for family in selection.families)
        has_files = settings.benchmark_data or settings.validation_data
        if settings.tsv or has_requests or has_files or settings.fetch:
            self.mask.add_records()
        for tsv in filter(None, [settings.tsv, settings.labelled]):
            self.add_tsv(tsv)

    def add_tsv(self, path: Path) -> None:
        """Records that were fetched, or made of the user's files, are known only later."""
        self.mask.add_records(_readable(_values, [path]))

    def copy(self, source: Path, target: Path, as_it_is: bool = False) -> None:
        """Whatever is in `source`, and may be handed over."""
        for file in files_of(source):
            own, status = target / file.relative_to(source), file.stat()
            if own.is_file() and own.stat().st_mtime_ns == status.st_mtime_ns:
                continue
            if (content := file.read_bytes() if as_it_is else self._cleaned(file)) is not None:
                with replacing(own) as copy:
                    copy.write(content)
                os.utime(own, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _cleaned(self, file: Path) -> bytes | None:
        if file.suffix == ".log":
            text = file.read_text(errors="replace")
            start_up = len(text.partition(quoting.READY)[0]) if file.name == "server.log" else 0
            parts = (
                quoting.quoted(text[:start_up], is_start_up=True),
                quoting.quoted(text[start_up:]),
            )
            return "".join(parts).encode()
        if file.name == "scores.bin":
            outputs = unpack_outputs(file.read_bytes()) or {}
            return pack_outputs({k: v for k, v in outputs.items() if self._are_scores(v)})
        if file.name.endswith(".runmeta.pb"):
            return _without_constants(file.read_bytes())
        if file.name in ("requests.npz", "responses.npz"):
            return self._without_outputs(file)
        is_timing = file.name in ("timings.json", "timeline.json", "stacks.folded")
        return file.read_bytes() if is_timing else None

    def _are_scores(self, values: np.ndarray) -> bool:
        """Any other output may be an id, a word, or a row of a supplied table."""
        return values.dtype.kind == "f" and not (
            self.has_models and math.prod(values.shape[1:]) > 1
        )

    def _without_outputs(self, file: Path) -> bytes:
        with np.load(file) as stored:
            arrays = {name: stored[name] for name in stored.files if not name.startswith("sample_")}
        arrays = {k: v for k, v in arrays.items() if "/" not in k or self._are_scores(v)}
        if "facts" in arrays:
            facts = json.loads(arrays["facts"].item())
            causes = Counter[str]()
            for cause, count in facts["causes"].items():
                causes[quoting.quoted(cause)] += count
            arrays["facts"] = np.array(json.dumps(facts | {"samples": [], "causes": causes}))
        np.savez(packed := io.BytesIO(), **arrays)
        return packed.getvalue()


def _readable(read: Callable[[Path], Iterator[bytes]], paths: Sequence[Path]) -> Iterator[bytes]:
    for path in paths:
        with contextlib.suppress(InputError, OSError):  # the run's checks say what is wrong with it
            yield from read(path)


def _values(tsv: Path) -> Iterator[bytes]:
    """The records without their keys, which errors name and the model declares."""
    records = iter(Records(tsv))
    while some := list(itertools.islice(records, _ROWS_AT_ONCE)):
        yield _KEY.sub(b" ", b"\n".join(some))


def _strings(model: Path) -> Iterator[bytes]:
    """A graph's vocabularies: its lists of strings, and its asset files."""
    folder = find_saved_model(model) if model.is_dir() else model.parent
    yield from (file.read_bytes() for file in folder.glob("assets/*"))
    for meta in read_meta_graphs(model)[1]:
        functions = (node for each in meta.graph_def.library.function for node in each.node_def)
        for node in (*meta.graph_def.node, *functions):
            is_about_files = re.search("tensor_names|shape_and_slices", node.name)
            if node.op == "Const" and not is_about_files:
                words = node.attr["value"].tensor.string_val
                yield b" ".join(words) if len(words) > 1 else b""


def _without_constants(trace: bytes) -> bytes | None:
    """Its graphs hold a frozen model's weights and vocabularies, as attributes of their nodes."""
    try:
        whole, kept = protos.RunMetadata.FromString(trace), protos.RunMetadata()
    except DecodeError:
        return None
    kept.step_stats.CopyFrom(whole.step_stats)
    for graph in whole.partition_graphs:
        nodes = kept.partition_graphs.add().node
        for node in graph.node:
            nodes.add(name=node.name, op=node.op, input=node.input, device=node.device)
    return bytes(kept.SerializeToString())
