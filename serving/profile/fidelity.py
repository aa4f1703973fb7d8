"""A twin's cost against that of the export which it was made of."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from recqual.analysis.statistics.intervals import mean_interval
from recqual.analysis.timeline import read_timeline
from recqual.core.config.modes import Mode
from recqual.core.errors import Inconclusive, ProcessError, Unavailable
from recqual.core.results import judge
from recqual.core.results.entries import Fidelity, OpMixRow
from recqual.core.results.metrics import CALL_TIME
from recqual.core.results.pairs import ratio_of
from recqual.serving import experiment
from recqual.serving.arms.twin import INTAKE, TwinArm
from recqual.serving.experiment import Experiment, Match
from recqual.serving.model_under_test import ModelUnderTest, stage
from recqual.worker.model.stored.marks import PARSER_NODES

_PARSER = "(the twin's parser)"
_CLOSE = 1.05


def measure_fidelity(
    subject: ModelUnderTest, mode: Mode, original: Path, plan: Mapping[str, Any]
) -> Fidelity:
    """Both take turns call by call in one process, and each repeat has a fresh one."""
    if mode.export or not subject.engine(mode).worker_can_stand_in:
        raise Unavailable(
            f"{mode.name} has a server or an export of its own, so it cannot run the reference"
        )

    def run() -> None:
        with stage(subject, "profiling"):
            subject.host.record(found := _measured(subject, mode, original, plan))
        rest = found.without_parser
        is_far = (rest.low or 0) > _CLOSE or (rest.high or 1) < 1 / _CLOSE
        if is_far and not found.has_own_parser_left_in:
            has_add_v2 = any("AddV2" in each for each in subject.family.declaration.deviations)
            subject.note(
                f"With no parser, the twin costs {rest.value:.2f} times its original. See the op "
                f"mix.{' Make it again with --keep-bias-add.' if has_add_v2 else ''}"
            )

    subject.once("fidelity", mode, run)
    return subject.recorded(Fidelity, mode)[0]


def _measured(
    subject: ModelUnderTest, mode: Mode, original: Path, plan: Mapping[str, Any]
) -> Fidelity:
    twin = TwinArm(subject, mode, "fidelity", export=original, plan=plan)
    match = Match(twin.original, twin)
    experiment.run(calls := Experiment(subject, [twin], [match], metric=CALL_TIME.name))
    if faulty := twin.fault():
        raise (Inconclusive if faulty.fault == "void" else ProcessError)(faulty.remark)
    found, times = judge.primary_of(calls.findings(match)), [_times(twin.original), _times(twin)]
    rest = ({n: whole - intake for n, (whole, intake) in own.items()} for own in times)
    share = mean_interval([parser / whole for whole, parser in times[1].values()])
    traced = next(each.calls.folder for each in twin.samples() if each.calls)
    return Fidelity(
        **subject.key(mode),
        **found.model_dump(include={"ratio", "low", "high", "seconds", "stopped"}),
        reference=str(original),
        batch=subject.family.declaration.contract.batch,
        parser_share=share.value,
        parser_share_interval=share,
        without_parser=ratio_of(next(rest), next(rest), calls.rules.risk),
        is_whole=plan["is_whole"],
        has_own_parser_left_in=plan["parsers"] is None and not plan["is_whole"],
        repeats=found.pairs,
        ops=_op_mix(subject.host.folder / traced),
    )


def _times(arm: TwinArm) -> dict[Hashable, tuple[float, float]]:
    """By repeat, a whole call and the part of it that takes the records in."""
    timed = ((s.repeat, s.values[CALL_TIME.name], s.calls) for s in arm.samples())
    return {n: (whole or 0, calls.parts_us[INTAKE]) for n, whole, calls in timed if calls}


def _op_mix(folder: Path) -> list[OpMixRow]:
    rows: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for side in "original", "twin":
        traces = list(map(read_timeline, folder.glob(f"{side}-*.runmeta.pb")))
        for event in (event for trace in traces for event in trace.events):
            op = _PARSER if side == "twin" and re.match(PARSER_NODES, event.node) else event.op
            rows[op][f"{side}_count"] += 1 / len(traces)
            rows[op][f"{side}_us"] += event.duration_us / len(traces)
    mix = [
        OpMixRow.model_validate(
            {"op": op} | {k: round(v) if "count" in k else v for k, v in row.items()}
        )
        for op, row in rows.items()
    ]
    return sorted(mix, key=lambda row: -max(row.original_us, row.twin_us))
