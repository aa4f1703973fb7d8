"""What changed between two modes' traces: time by op, and which nodes were fused."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from recqual.analysis import protos
from recqual.analysis.statistics import difference_interval
from recqual.analysis.statistics.intervals import Interval
from recqual.analysis.timeline import Timeline, read_timeline

# A label reads `[allocations] name = Op(inputs)`.
_INPUTS = re.compile(r" = [^\s(]+\(([^)]*)\)")
# A rewrite puts these between a new kernel and its consumers.
_RELAYS = {"Identity", "Merge", "Switch", "_MklToTf"}
# These come and go with a rewrite, but compute nothing.
_BOOKKEEPING = _RELAYS | {"Const", "NoOp", "_Arg", "_Retval", "_XlaCompile"}

Change = Literal["slower", "faster", "unclear", "new", "removed"]


@dataclass(frozen=True)
class OpChange:
    op: str
    # The mean a trace, counting 0 for a trace without the op.
    baseline_us: float
    candidate_us: float
    # The 95% interval of candidate minus baseline.
    low_us: float | None
    high_us: float | None
    verdict: Change
    # How often it ran in the first trace of each.
    baseline_count: int
    candidate_count: int


@dataclass(frozen=True)
class Fusion:
    # As it ran in the candidate.
    op: str
    count: int
    # The baseline's nodes that all `count` of them stand for, by op.
    replaces: dict[str, int]
    # False where each stands for one node: another kernel for the same work.
    fused: bool
    # For each request: the time of the nodes that are gone, less that of these.
    saving_us: Interval


@dataclass(frozen=True)
class WiredTimeline(Timeline):
    # For each node, the nodes whose outputs it read, in order.
    inputs: dict[str, list[str]]


def read_wired_timeline(path: str | os.PathLike[str]) -> WiredTimeline:
    """As `read_timeline`, with the edges that `fusions` follows."""
    events = read_timeline(path).events
    inputs = {}
    for device in protos.RunMetadata.FromString(Path(path).read_bytes()).step_stats.dev_stats:
        for stats in device.node_stats:
            if label := _INPUTS.search(stats.timeline_label):
                names = [name.partition(":")[0] for name in label[1].split(", ")]
                inputs[stats.node_name] = [name for name in names if name and name[0] != "^"]
    return WiredTimeline(events, inputs)


def op_changes(baseline: Sequence[Timeline], candidate: Sequence[Timeline]) -> list[OpChange]:
    """Each op's time before and after, largest change first."""
    if not baseline or not candidate:
        raise ValueError("comparing ops takes at least one trace of each mode")
    sides = [
        [{time.op: time.total_us for time in trace.time_by_op()} for trace in traces]
        for traces in (baseline, candidate)
    ]
    changes, ops = [], {op for side in sides for times in side for op in times}
    for op in ops:
        before, after = ([times.get(op, 0) for times in side] for side in sides)
        change = difference_interval(before, after, 1 - 0.025 / len(ops))  # all hold together
        verdict: Change = "unclear"
        has_run = [any(op in times for times in side) for side in sides]
        if not all(has_run):
            verdict = "removed" if has_run[0] else "new"
        elif change.low is not None and change.low > 0:
            verdict = "slower"
        elif change.high is not None and change.high < 0:
            verdict = "faster"
        counts = (sum(e.op == op for e in each[0].events) for each in (baseline, candidate))
        means = sum(before) / len(before), sum(after) / len(after)
        changes.append(OpChange(op, *means, change.low, change.high, verdict, *counts))
    return sorted(changes, key=lambda each: (-abs(each.candidate_us - each.baseline_us), each.op))


def fusions(
    baselines: Sequence[WiredTimeline], candidates: Sequence[WiredTimeline]
) -> list[Fusion]:
    """The candidate's kernels that stand for other nodes of the baseline, most replaced first."""
    before, after = _ops(baselines[0]), _ops(candidates[0])
    replaced = _replaced_nodes(baselines[0], candidates[0])
    groups: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for kernel, nodes in replaced.items():
        if [before[node] for node in nodes] != [after[kernel]]:
            groups[after[kernel], len(nodes) > 1].append(kernel)
    # A cluster that feeds only other clusters has had its nodes claimed by them.
    for kernel in after.keys() - before.keys() - replaced.keys():
        if (after[kernel], True) in groups:
            groups[after[kernel], True].append(kernel)
    found = []
    for (op, fused), kernels in groups.items():
        gone = [node for kernel in kernels for node in replaced.get(kernel, [])]
        counts = dict(Counter(sorted(before[node] for node in gone)).most_common())
        saving = difference_interval(_times(candidates, kernels), _times(baselines, gone))
        found.append(Fusion(op, len(kernels), counts, fused, saving))
    found = found or _by_counts(baselines, candidates)
    return sorted(found, key=lambda each: (-sum(each.replaces.values()), each.op))


def _by_counts(baselines: Sequence[Timeline], candidates: Sequence[Timeline]) -> list[Fusion]:
    """For a rewrite that renames nodes: the ops that run less, against those that run more."""
    before, after = (
        Counter(event.op for event in traces[0].events if event.op not in _BOOKKEEPING)
        for traces in (baselines, candidates)
    )
    fewer, more = before - after, after - before
    if not (fewer and more):
        return []
    old, new = (
        [sum(e.duration_us for e in trace.events if e.op in fewer | more) for trace in traces]
        for traces in (baselines, candidates)
    )
    ops, saving = " or ".join(op for op, _ in more.most_common()), difference_interval(new, old)
    return [Fusion(ops, more.total(), dict(fewer.most_common()), False, saving)]


def _times(traces: Sequence[Timeline], nodes: Sequence[str]) -> list[float]:
    own = set(nodes)
    return [sum(e.duration_us for e in trace.events if e.node in own) for trace in traces]


def _replaced_nodes(baseline: WiredTimeline, candidate: WiredTimeline) -> dict[str, list[str]]:
    before = _ops(baseline)
    unclaimed = before.keys() - _ops(candidate).keys()
    replaced: dict[str, list[str]] = defaultdict(list)
    for kernel, last in _last_nodes(baseline, candidate):
        # A kernel also took over whatever fed its last node and is now gone.
        pending = [last] if last == kernel or last in unclaimed else []
        unclaimed.discard(last)
        while pending:
            node = pending.pop()
            if before[node] not in _BOOKKEEPING:
                replaced[kernel].append(node)
            gone = unclaimed.intersection(baseline.inputs.get(node, []))
            unclaimed -= gone
            pending += gone
    return replaced


def _last_nodes(baseline: WiredTimeline, candidate: WiredTimeline) -> Iterator[tuple[str, str]]:
    """Each new kernel of the candidate, with a baseline node whose output it now gives."""
    before, after = _ops(baseline), _ops(candidate)
    new = {node for node, op in after.items() if op != before.get(node)}

    def kernels_behind(node: str) -> Iterator[str]:
        seen, pending = set(), [node]
        while pending:
            if (node := pending.pop()) in new and node not in seen:
                seen.add(node)
                if after[node] in _RELAYS:
                    pending += candidate.inputs.get(node, [])
                elif after[node] not in _BOOKKEEPING:
                    yield node

    for node, op in after.items():
        if node not in before:
            continue
        # Grappler and oneDNN give a kernel the name of the last node that it replaces.
        if node in new and op not in _BOOKKEEPING:
            yield node, node
        # XLA's clusters have new names, so only their consumers tell what they replace.
        edges = zip(baseline.inputs.get(node, []), candidate.inputs.get(node, []), strict=False)
        for old, source in edges:
            if op == before[node] and source not in before:
                yield from ((kernel, old) for kernel in kernels_behind(source))


def _ops(timeline: Timeline) -> dict[str, str]:
    return {event.node: event.op for event in timeline.events}
