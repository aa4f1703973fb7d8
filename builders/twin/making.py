"""From a reference graph to the files of its twin, which are tried out before they are written."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from recqual.analysis.graph import TensorInfo, read_graph
from recqual.builders.model import build_job
from recqual.builders.twin.draft import Draft, Trial, Twin
from recqual.builders.twin.refusal import refusal, some
from recqual.core.config.declaration import Declaration
from recqual.core.config.modes import REPEATABLE
from recqual.hosts import staging
from recqual.hosts.host import Host, progress

_OUTPUTS_REMEDY = "Name the scores with --outputs"


def make_twin(
    path: Path,
    trial: Trial,
    outputs: Sequence[str] = (),
    mapping: Mapping[str, str] | None = None,
    keep_bias_add: bool = False,
) -> Twin:
    """`trial` is called only if the graph leaves open a shape, a length or a branch."""
    graph, mapping = read_graph(path, outputs), dict(mapping or {})
    dropped = [] if outputs else [k for k, info in graph.outputs.items() if not _may_score(info)]
    while True:
        kept = [key for key in graph.outputs if key not in dropped]
        if not kept:
            raise refusal(graph, f"no output is a float with a row a record. {_OUTPUTS_REMEDY}")
        if len(kept) < len(graph.outputs):
            graph = read_graph(path, kept)
        draft = Draft(graph, mapping, keep_bias_add, dropped)
        if not (misfits := draft.settle(trial)):
            return draft.twin()
        if outputs:
            raise refusal(graph, f"{some(misfits)} has no row for each record. {_OUTPUTS_REMEDY}")
        dropped += misfits


def _may_score(info: TensorInfo) -> bool:
    return not info.components and ("float" in info.dtype or info.dtype == "unknown")


def try_out(host: Host, declaration: Declaration, files: Mapping[str, bytes]) -> dict[str, Any]:
    progress.info("Trying the twin out under TensorFlow, to learn what the graph leaves open")
    folder = staging.stage(host.workspace, "twin", files)
    return host.run_job(
        "trial",
        build_job(declaration) | {"family": folder},
        purpose="the trial of the twin",
        folder=host.new_folder("twin"),
        python=host.settings.build_python,
        env=REPEATABLE,
        container=host.settings.build_container,
    )
