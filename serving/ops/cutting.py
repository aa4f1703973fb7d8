"""From each mode's running model to its rows: traced, cut out, and ready to be timed."""

import contextlib
import itertools
import math
import shutil
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from recqual.analysis.ops import work
from recqual.analysis.ops.fusions import fusion_candidates
from recqual.analysis.ops.nodes import PLUMBING, Graph, Node, hottest
from recqual.analysis.quoting import quoted
from recqual.core.config.modes import Mode
from recqual.core.errors import InputError, ProcessError
from recqual.core.results.entries import FusionCandidate, NodeRow, OpRatio, OpsProfiled, Peak
from recqual.hosts.host import file_name
from recqual.serving.arms.op import OpsWorker
from recqual.serving.model_under_test import ModelUnderTest
from recqual.worker.ops.values import agree

# Requests whose inputs rotate. Slow or large ones are fewer, but always a power of two.
_MOST_REQUESTS, _ROTATION_US, _ROTATION_VALUES = 32, 2e6, 1 << 27
_MOST_FUSIONS = 10
_PARSER = ("parser/", "network/feed/")  # the second makes a twin's inputs
_LEAST_TOLERANCE = 1e-4  # threads may add up in another order, and a sum is no score


@dataclass
class Cuts:
    """One mode's."""

    mode: Mode
    folder: Path  # with weights and real inputs, so outside the run's folder
    graph: Graph = field(default_factory=dict)
    request_us: float = 0.0
    found: dict[str, Any] = field(default_factory=dict)  # what the worker said of each node
    peaks: dict[str, list[float]] = field(default_factory=dict)  # each try's
    saved: dict[str, str] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """Of the nodes that can be timed."""
        return [name for name, said in self.found.items() if "remark" not in said]

    def values(self, name: str) -> tuple[list[Any], list[Any]]:
        """Samples of a node's inputs, and its outputs."""
        with np.load(self.folder / self.found[name]["values"]) as file:
            arrays, count = [file[key] for key in file.files], len(self.graph[name].inputs)
        return arrays[:count], arrays[count:]


def cut_all(subject: ModelUnderTest, modes: Sequence[Mode], scratch: Path) -> dict[str, Cuts]:
    """Records a profile of each mode, still without times. A resumed run keeps its rows.

    Only one model is in memory at a time. The rows depend on every mode's trace, so all modes but
    one are loaded twice.
    """
    earlier = subject.recorded(OpsProfiled)
    records = b"".join(record + b"\n" for request in _requests(subject) for record in request)
    every = [Cuts(mode, scratch / str(number)) for number, mode in enumerate(modes)]
    for each in every:
        each.folder.mkdir()
        if each.mode.container:  # whose user may be another
            each.folder.chmod(0o777)
        (each.folder / "records").write_bytes(records)
    for each in every[1:]:
        with _tracing(subject, each, "finding"):
            pass
    rows = list({r.node: r.nodes for each in earlier for r in each.rows}.values())
    requests = earlier[0].requests if earlier else 0
    for each in every:
        with _tracing(subject, each, "cutting out") as worker:
            rows = rows or _with_those_to_save(subject, [one.graph for one in every])
            requests = requests or _rotation(every, rows)
            own = _own_rows(each, rows)
            each.found = worker.do("cut", [row[0] for row in own], requests, _rtol(subject))
            each.peaks = worker.do("peaks")
            each.saved = dict(_save(subject, each, worker, own))
    for each in every:
        peaks = _peaks(each.mode, every)
        subject.host.record(_profile(subject, each, _own_rows(each, rows), requests, peaks))
    return {each.mode.label: each for each in every}


@contextlib.contextmanager
def _tracing(subject: ModelUnderTest, cuts: Cuts, doing: str) -> Iterator[OpsWorker]:
    """A worker that has traced the mode's model. It is gone after the block."""
    mode, settings = cuts.mode, subject.host.settings
    subject.say(mode.label, f"{doing} the nodes that take longest")
    model, logs = mode.saved_model or subject.saved_model(), (mode.label, "ops", "cut")
    with OpsWorker(subject, mode, subject.new_folder(*logs), "cut", model, cuts.folder) as worker:
        worker.await_ready()
        traced = worker.do("trace", settings.timeline_batch, settings.traces)
        cuts.graph = {node["name"]: Node(**node) for node in traced["nodes"]}
        cuts.request_us = traced["request_us"]
        yield worker


def _own_rows(cuts: Cuts, rows: Sequence[list[str]]) -> list[list[str]]:
    """A rewrite may name a node differently in each process."""
    known = ([name for name in row if name in cuts.graph] for row in rows)
    return [row for row in known if row and _has_kernel(cuts.graph, row[0])]


def unlike_work(subject: ModelUnderTest, before: Cuts, after: Cuts, name: str) -> OpRatio | None:
    """Why a node that both have timed has no ratio, if it has none. Nodes match by name.

    Raises ProcessError if its outputs are wrong.
    """
    old, new = before.graph[name], after.graph[name]
    (old_inputs, old_outputs), (inputs, outputs) = before.values(name), after.values(name)
    found, rtol = OpRatio(node=name, op=new.op), _rtol(subject)
    if old.input_shapes != new.input_shapes:
        found.reason = f"its input shapes differ from those of {before.mode.label}'s {old.op}"
    elif agree(old_outputs, outputs, rtol):
        return None
    elif old.op == new.op and agree(old_inputs, inputs, 0):
        raise ProcessError(
            f"from the same inputs, {name} ({new.op}) does not match its outputs in "
            f"{before.mode.label}, so no node was timed"
        )
    else:
        found.reason = f"its outputs do not match those of {before.mode.label}'s {old.op}"
    return found


def _rtol(subject: ModelUnderTest) -> float:
    return max(subject.family.declaration.parity.rtol, _LEAST_TOLERANCE)


def _has_kernel(graph: Graph, name: str) -> bool:
    return name in graph and graph[name].op not in PLUMBING


def _requests(subject: ModelUnderTest) -> list[list[bytes]]:
    """The first is of median length, since the rows show its shapes."""
    batch, records = subject.host.settings.timeline_batch, subject.records
    requests = [records.batch(n * batch % len(records), batch) for n in range(_MOST_REQUESTS)]
    typical = sorted(requests, key=lambda each: sum(map(len, each)))[len(requests) // 2]
    requests.insert(0, requests.pop(requests.index(typical)))
    return requests


def _with_those_to_save(subject: ModelUnderTest, graphs: Sequence[Graph]) -> list[list[str]]:
    rows = hottest(graphs)
    for name in subject.host.settings.save_op or ():
        if not any(_has_kernel(graph, name) for graph in graphs):
            known = ", ".join(row[0] for row in rows)
            raise InputError(
                f"{subject.host.configuration.place('save_op')}: {subject.family.name} runs no "
                f"node `{name}`. Those that take longest are {known}."
            )
        rows += [] if any(name in row for row in rows) else [[name]]
    return rows


def _rotation(every: Sequence[Cuts], rows: Sequence[list[str]]) -> int:
    most = float(_MOST_REQUESTS)
    for each in every:
        nodes = [each.graph[row[0]] for row in rows if row[0] in each.graph]
        values = sum(
            math.prod(shape)
            for node in nodes
            for source, shape in zip(node.inputs, node.input_shapes, strict=True)
            if source in each.graph and not each.graph[source].is_constant
        )
        most = min(most, _ROTATION_US / each.request_us, _ROTATION_VALUES / max(values, 1))
    return 1 << max(1, int(math.log2(max(most, 1))))


def _peaks(own: Mode, every: Sequence[Cuts]) -> dict[str, Peak]:
    """A roof is the machine's, so modes with the same CPUs and threads share the best of theirs."""

    def place(mode: Mode) -> tuple[object, ...]:
        threads = mode.environment.get("TF_NUM_INTRAOP_THREADS")
        return threads, mode.session_config, mode.cpus, mode.memory_nodes, mode.container

    alike = [each.peaks for each in every if place(each.mode) == place(own)]
    best = {name: max((tries[name] for tries in alike), key=max) for name in alike[0]}
    return {name: Peak(best=max(t), median=statistics.median(t)) for name, t in best.items()}


def _profile(
    subject: ModelUnderTest,
    cuts: Cuts,
    rows: list[list[str]],
    requests: int,
    peaks: Mapping[str, Peak],
) -> OpsProfiled:
    total_us = sum(node.traced_us for node in cuts.graph.values())

    def row_of(names: list[str]) -> NodeRow:
        nodes, found = [cuts.graph[name] for name in names], cuts.found[names[0]]
        sizes = [] if "remark" in found else [found["input_bytes"], found["output_bytes"]]
        return NodeRow(
            node=names[0],
            nodes=names,
            op=nodes[0].op,
            input_shapes=nodes[0].input_shapes,
            flops=work.flops(nodes[0]),
            bytes=work.bytes_moved(nodes[0], *sizes) if sizes else None,
            runs=sum(node.runs for node in nodes),
            traced_us=(traced_us := sum(node.traced_us for node in nodes)),
            share=traced_us / total_us,
            remark=quoted(found.get("remark", "")),
        )

    own = sorted(map(row_of, rows), key=lambda row: -row.share)
    # recqual's own parser is no part of the production graph.
    is_ours = subject.family.is_declared and not subject.host.settings.saved_model
    network = {k: v for k, v in cuts.graph.items() if not (is_ours and k.startswith(_PARSER))}
    fusions = fusion_candidates(network)[:_MOST_FUSIONS]
    return OpsProfiled(
        **subject.key(cuts.mode),
        **peaks,
        batch=subject.host.settings.timeline_batch,
        requests=requests,
        request_us=cuts.request_us,
        traced_us=total_us,
        rows=own,
        fusions=[FusionCandidate(**asdict(each)) for each in fusions],
        saved=cuts.saved,
    )


def _save(
    subject: ModelUnderTest, cuts: Cuts, worker: OpsWorker, rows: Sequence[list[str]]
) -> Iterator[tuple[str, str]]:
    host = subject.host
    for name, row in itertools.product(host.settings.save_op or (), rows):
        if name not in row:
            continue
        made = cuts.folder / file_name(name)
        inside, is_real = host.inside(cuts.mode.container, made), host.settings.save_real_data
        remark = cuts.found[row[0]].get("remark")
        if why := remark or worker.do("save", row[0], inside, is_real):
            remedy = "" if remark or is_real else ". It may need --save-real-data"
            raise InputError(f"{cuts.mode.label}: `{name}` cannot be saved: {quoted(why)}{remedy}")
        folder = subject.new_folder(cuts.mode.label, "saved", name)
        shutil.copytree(made, folder, dirs_exist_ok=True)
        yield name, host.evidence(folder, as_it_is=True)
