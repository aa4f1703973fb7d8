"""A twin's cost against that of the export which it was made of."""

import re
import time
from collections import defaultdict
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from recqual.analysis.statistics.intervals import mean_interval
from recqual.analysis.timeline import read_timeline
from recqual.core.config.modes import Mode
from recqual.core.errors import Unavailable
from recqual.core.files import replacing
from recqual.core.results.compare import compare
from recqual.core.results.entries import Fidelity, OpMixRow
from recqual.serving import estimates
from recqual.serving.predictor import ask, start_worker
from recqual.serving.schedules.rules import so_far, why_stop
from recqual.serving.subject import Subject, stage
from recqual.worker.model.stored.marks import PARSER_NODES

_PARSER = "(the twin's parser)"
_BATCHES = 50
_CLOSE = 1.05


def measure_fidelity(
    subject: Subject, mode: Mode, original: Path, plan: Mapping[str, Any]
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
            subject.note(
                f"Even without its parser, the twin costs {rest.value:.2f} times its original. "
                "See the op mix. If AddV2 took the place of a fused BiasAdd, use --keep-bias-add."
            )

    subject.once("fidelity", mode, run)
    return subject.recorded(Fidelity, mode)[0]


def _measured(subject: Subject, mode: Mode, original: Path, plan: Mapping[str, Any]) -> Fidelity:
    settings, began = subject.host.settings, time.monotonic()
    batch, folder = (
        subject.family.declaration.contract.batch,
        subject.new_folder(mode.label, "fidelity"),
    )
    with replacing(pool := folder / "records.txt") as file:
        file.writelines(record + b"\n" for record in subject.records.batch(0, _BATCHES * batch))
    times: dict[str, dict[Hashable, float]] = defaultdict(dict)
    repeats, stopped = 0, None
    subject.say(mode, "timing the twin and its original")
    while not stopped:
        repeats += 1
        log, paths = (
            folder / f"worker-{repeats}.log",
            (subject.saved_model(), original, pool, folder),
        )
        seconds = estimates.calls_s(settings)
        question = {**plan, "batch": batch, "seconds": seconds, "is_traced": repeats == 1}
        with start_worker(
            subject.host, subject.family.name, mode, log, "fidelity", *paths
        ) as worker:
            answer = ask(worker, question, settings.step_timeout + seconds)
        answer["twin's rest"] = answer["twin"] - answer["parser"]
        answer["original's rest"] = answer["original"] - answer["intake"]
        for name, mean_us in answer.items():
            times[name][repeats] = mean_us
        sides, spent_s = (times["original"], times["twin"]), time.monotonic() - began
        subject.say(mode, f"{so_far(settings, *sides, spent_s)} (against the original)")
        stopped = why_stop(settings, *sides, repeats, spent_s)
    pool.unlink()
    whole, rest = (
        compare(
            times[f"original{part}"],
            times[f"twin{part}"],
            settings.margin,
            is_sequential=not settings.repeat,
        ).interval
        for part in ("", "'s rest")
    )
    share = mean_interval([times["parser"][n] / twin for n, twin in times["twin"].items()])
    return Fidelity(
        **subject.key(mode),
        reference=str(original),
        batch=batch,
        ratio=whole.value,
        low=whole.low,
        high=whole.high,
        parser_share=share.value,
        parser_share_interval=share,
        without_parser=rest,
        has_own_parser_left_in=plan["parsers"] is None,
        repeats=repeats,
        seconds=spent_s,
        stopped=stopped,
        ops=_op_mix(folder),
    )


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
