"""From a reference graph to the files of its twin, which are tried out before they are written."""

import contextlib
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from recqual.analysis.graph import Graph, TensorInfo, read_graph
from recqual.analysis.inspection.summary import custom_ops
from recqual.builders.model import build_job
from recqual.builders.traffic.converting import convert
from recqual.builders.twin import NoTwin, some
from recqual.builders.twin.draft import Draft, Trial, Twin
from recqual.builders.twin.inputs import Longest
from recqual.core.config.declaration import Declaration
from recqual.core.config.modes import REPEATABLE
from recqual.core.config.workspace import Workspace, shown
from recqual.core.errors import ProcessError
from recqual.hosts import staging
from recqual.hosts.host import Host, progress
from recqual.worker.named_inputs import Column, NamedInputs

_GUESSED = (
    "The graph has no signature, so its outputs were guessed. One may serve only a training loss, "
    "and add work that production does not do: keep just the scores in --outputs"
)
_OUTPUTS_REMEDY = "Name the scores with --outputs"


def make_twin(
    path: Path,
    trial: Trial,
    outputs: Sequence[str] = (),
    mapping: Mapping[str, str] | None = None,
    keep_bias_add: bool = False,
    keep_words: bool = False,
    longest: Longest | None = None,
) -> Twin:
    graph, mapping = read_graph(path, outputs), dict(mapping or {})
    is_guessed = graph.outputs_are_proposed
    dropped = [] if outputs else [k for k, info in graph.outputs.items() if not _may_score(info)]
    while True:
        kept = [key for key in graph.outputs if key not in dropped]
        if not kept:
            raise NoTwin(graph, "no output is a float with one row per record", _OUTPUTS_REMEDY)
        if len(kept) < len(graph.outputs):  # as it is after any draft, which changed the graph
            graph = read_graph(path, kept)
        try:
            draft = Draft(graph, mapping, dropped, keep_bias_add, keep_words, longest)
        except NoTwin as refusal:
            raise _with_other_outputs(graph, refusal, mapping) from None
        if not (misfits := draft.settle(trial)):
            twin = draft.twin()
            if is_guessed and len(kept) > 1:
                twin.warnings.append(f"{_GUESSED}.")
            return twin
        if outputs:
            raise NoTwin(graph, f"{some(misfits)} has no row for each record", _OUTPUTS_REMEDY)
        dropped += misfits


def _with_other_outputs(graph: Graph, refusal: NoTwin, mapping: Mapping[str, str]) -> NoTwin:
    """If only some outputs are at fault, leaving those out is the remedy."""
    sound = []
    for name in graph.outputs if len(graph.outputs) > 1 else ():
        alone = read_graph(graph.path, [name])
        with contextlib.suppress(NoTwin):
            Draft(alone, {op: mapping[op] for op in mapping.keys() & custom_ops(alone)}, [])
            sound.append(name)
    if not (unsound := [name for name in graph.outputs if name not in sound]) or not sound:
        return refusal
    remedy = f"The other outputs have a twin: add --outputs {shlex.quote(','.join(sound))}"
    if graph.outputs_are_proposed and sound[1:]:
        remedy += f". {_GUESSED}"
    return NoTwin(graph, f"for {some(unsound)}, {refusal.reason}", remedy)


def _may_score(info: TensorInfo) -> bool:
    return not info.components and ("float" in info.dtype or info.dtype == "unknown")


def longest_in(workspace: Workspace, requests: Path, columns: list[Column]) -> dict[str, int]:
    converted = convert(workspace, requests, NamedInputs(columns))
    return {column.key: column.slots or 1 for column in converted.inputs.columns}


def try_out(host: Host, declaration: Declaration, files: Mapping[str, bytes]) -> dict[str, Any]:
    progress.info("Testing the twin on generated records")
    folder = staging.stage(host.workspace, "twin", files)
    try:
        return host.run_job(
            "trial",
            build_job(declaration) | {"family": folder},
            purpose="the trial of the twin",
            folder=host.new_folder("twin"),
            python=host.settings.build_python,
            env=REPEATABLE,
            container=host.settings.build_container,
        )
    except ProcessError as error:
        mend = f"To fix it by hand, move {shown(folder)} into modelzoo/ and edit its model.toml"
        raise ProcessError(f"{error}\n{mend}") from None
