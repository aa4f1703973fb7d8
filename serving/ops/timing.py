"""The step behind `-m ops`: cut, time in turns, and conclude each row's time, roof and ratio."""

import statistics
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from recqual.analysis.statistics.intervals import LEAST_REPEATS, mean_interval
from recqual.core.config.modes import Mode
from recqual.core.config.workspace import use_scratch
from recqual.core.errors import Inconclusive, InputError, ProcessError
from recqual.core.results import judge, pairs
from recqual.core.results.entries import OpRatio, OpsCompared, OpsProfiled
from recqual.core.results.entries.measuring import Stopped
from recqual.core.results.metrics import CALL_TIME
from recqual.serving import estimates, experiment
from recqual.serving.arms.op import OpArm
from recqual.serving.experiment import Experiment, Match, baseline_of
from recqual.serving.load.measuring import objection_to
from recqual.serving.model_under_test import ModelUnderTest, stage
from recqual.serving.ops.cutting import Cuts, cut_all, unlike_work


class _Nodes(Experiment):
    def why_stop(self, match: Match, repeats: int) -> Stopped | None:
        """The sum may be clear while each row's interval, which pays for the others, is wide."""
        stopped = super().why_stop(match, repeats)
        is_sound = not (match.baseline.breakdown() or match.candidate.breakdown())
        is_early = stopped == "settled" and is_sound and repeats < estimates.OP_REPEATS
        return None if is_early else stopped


def why_too_little(profile: OpsProfiled) -> str | None:
    untimed = [row for row in profile.rows if row.remark]
    if (share := sum(row.share for row in untimed)) <= 0.5:
        is_any_timed = len(untimed) < len(profile.rows)
        return None if is_any_timed else f"no row of {profile.label} can run alone. Use --flame"
    return (
        f"{share:.0%} of {profile.label}'s time is in nodes that cannot run alone, such as "
        f"{untimed[0].node}: {untimed[0].remark}. Use -m timeline or --flame"
    )


def time_ops(subject: ModelUnderTest, modes: Sequence[Mode]) -> None:
    """One step for all the modes that are sound."""

    def run() -> None:
        alone = [mode for mode in modes if subject.engine(mode).worker_can_stand_in]
        usable = [mode for mode in alone if not objection_to(subject, mode)]
        tmp = use_scratch(subject.host.workspace.tmp)
        with TemporaryDirectory("", "ops-", tmp, ignore_cleanup_errors=True) as scratch:
            Path(scratch).chmod(0o755)  # a container's user may be another
            try:
                _time(subject, modes, cut_all(subject, usable, Path(scratch)))
            except InputError as error:  # each mode's check would meet it again
                subject.end("ops", None, error)
                raise

    subject.once("ops", None, run)


def _time(subject: ModelUnderTest, modes: Sequence[Mode], cuts: Mapping[str, Cuts]) -> None:
    arms: dict[str, OpArm] = {}
    baselines: dict[str, OpArm] = {}
    unlike: dict[str, dict[str, OpRatio | None]] = {}  # by mode, of the nodes that both sides have
    for mode in (each for each in modes if each.label in cuts and cuts[each.label].names):
        baseline = baseline_of(mode, modes) or modes[0]
        after = cuts[mode.label]
        before = cuts[baseline.label] if baseline.label in unlike else after
        try:
            shared = (name for name in after.names if before is not after and name in before.names)
            unlike[mode.label] = {
                name: unlike_work(subject, before, after, name) for name in shared
            }
        except ProcessError as error:
            subject.end("ops", mode, error)
        else:
            profile = subject.recorded(OpsProfiled, mode)[0]
            arms[mode.label] = OpArm(subject, mode, "ops", cuts=after.folder, profile=profile)
            baselines[mode.label] = arms[before.mode.label]
    matches = [Match(baselines[n], arm) for n, arm in arms.items() if baselines[n] is not arm]
    repeats = subject.host.settings.repeat or LEAST_REPEATS
    with stage(subject, "profiling"):
        experiment.run(nodes := _Nodes(subject, [*arms.values()], matches, repeats, CALL_TIME.name))
    for label, arm in arms.items():
        if faulty := baselines[label].fault() or arm.fault():
            if faulty.fault == "void":
                raise Inconclusive(faulty.remark)
            subject.end("ops", arm.mode, ProcessError(faulty.remark))
            continue
        subject.host.record(_with_times(arm.profile, _times_us(arm)))
        if baselines[label] is not arm:
            subject.host.record(_compared(nodes, baselines[label], arm, unlike[label]))


def _times_us(arm: OpArm) -> dict[int, dict[str, float]]:
    """By repeat and node."""
    return {each.repeat: each.calls.parts_us for each in arm.samples() if each.calls}


def _with_times(profile: OpsProfiled, repeats: Mapping[int, Mapping[str, float]]) -> OpsProfiled:
    profile = profile.model_copy(deep=True)
    rows = [row for row in profile.rows if not row.remark]
    alone = [mean_interval([times[row.node] for times in repeats.values()]) for row in rows]
    alone_us = [row.runs * (found.value or 0) for row, found in zip(rows, alone, strict=True)]
    # The machine may have been slower during the trace, which all rows then show alike.
    drift = max(
        1, statistics.median(r.traced_us / us for r, us in zip(rows, alone_us, strict=True))
    )
    for row, found, all_runs_us in zip(rows, alone, alone_us, strict=True):
        row.time_us, row.low_us, row.high_us = found.value, found.low, found.high
        if row.flops is not None and row.bytes and row.time_us:
            least_s = row.flops / profile.flops_per_s.best, row.bytes / profile.bytes_per_s.best
            row.roof_us = 1e6 * max(least_s)
            # What it takes only inside the model, such as waiting, no kernel could win back.
            own_us = min(row.traced_us, drift * all_runs_us)
            row.saving = own_us / profile.traced_us * max(0, 1 - row.roof_us / row.time_us)
    profile.repeats = len(repeats)
    profile.together_us = mean_interval(
        [sum(row.runs * times[row.node] for row in rows) for times in repeats.values()]
    )
    return profile


def _compared(
    nodes: Experiment, baseline: OpArm, candidate: OpArm, unlike: Mapping[str, OpRatio | None]
) -> OpsCompared:
    whole = judge.primary_of(nodes.findings(Match(baseline, candidate)))
    among = nodes.rules.comparisons * max(1, list(unlike.values()).count(None))
    rules = replace(nodes.rules, comparisons=among)

    def ratio_of(name: str, op: str) -> OpRatio:
        old, new = (
            dict[Hashable, float]({repeat: times[name] for repeat, times in _times_us(arm).items()})
            for arm in (baseline, candidate)
        )
        found = pairs.ratio_of(old, new, rules.risk)
        ends = {"ratio": found.value, "low": found.low, "high": found.high}
        return OpRatio(node=name, op=op, verdict=rules.verdict(found, CALL_TIME), **ends)

    rows = [row for row in candidate.profile.rows if row.node in unlike]
    return OpsCompared(
        **nodes.subject.key(candidate.mode),
        **whole.model_dump(
            include={"baseline", "baseline_threads", "schedule", "seconds", "stopped"}
        ),
        rows=[unlike[row.node] or ratio_of(row.node, row.op) for row in rows],
        repeats=whole.pairs,
    )
