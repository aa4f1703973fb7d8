"""One mode's profile, and then its accuracy."""

from collections.abc import Sequence
from typing import Any

from recqual.analysis.labelled import HeldOut, Labelled
from recqual.analysis.tsv import Records
from recqual.core.config.modes import Mode
from recqual.core.errors import Inconclusive, ProcessError
from recqual.core.results.entries import Profiled
from recqual.core.results.entries.profile import TimedCalls
from recqual.serving.client.result import Outputs
from recqual.serving.mode_check import check_mode, frozen_records
from recqual.serving.model_under_test import ModelUnderTest, stage
from recqual.serving.parity.reference import Reference, reference_of
from recqual.serving.profile import figures
from recqual.serving.profile.accuracy import accuracies, labels_used
from recqual.serving.profile.checking import check_scores, fault_of, note_missing_evidence
from recqual.serving.profile.running import (
    InWorker,
    ThroughServer,
    files_of_calls,
    plan_of,
    pool_of,
    responses,
    size_on_disk,
    timings,
)
from recqual.serving.responses import keep_responses
from recqual.serving.signs_of_a_model import lacks_sign_of_a_model
from recqual.worker.profiling.calls import SCORED

_Result = TimedCalls | ProcessError | Inconclusive
_Results = list[tuple[str | None, _Result]]  # by server


def profile(subject: ModelUnderTest, mode: Mode) -> list[Profiled]:
    """One for each endpoint, and else just one."""

    def run() -> None:
        if any(each.fault for each in subject.recorded(Profiled, mode)):
            return
        plan, pool = plan_of(subject.host.settings, subject.family, mode), pool_of(subject.records)
        if "fault" in (checked := _checked_server(subject, mode)):
            subject.host.record(Profiled(**subject.key(mode), **checked))
            return
        note_missing_evidence(subject, mode)
        subject.say(mode.label, f"profiling at batch {', '.join(map(str, plan.batches))}")
        with stage(subject, "profiling"):
            results = _run(subject, mode, "profile", pool=pool)
        with reference_of(subject) as reference:
            for server, calls in results:
                fields = (
                    subject.key(mode) | _fields(subject, mode, calls, pool, reference) | checked
                )
                fields |= {"server": server, "warmup": plan.warmup, "distinct_records": len(pool)}
                subject.host.record(Profiled(**fields))

    subject.once("profile", mode, run)
    return subject.recorded(Profiled, mode)


def validate(subject: ModelUnderTest, mode: Mode, held_out: HeldOut) -> list[Profiled]:
    """The profiles again, with the accuracy of each whose scores are not wrong.

    A family with a benchmark.py has its responses kept and shown too, with labels or without.
    """

    def run() -> None:
        found = {each.server: each for each in profile(subject, mode)}
        sound = [server for server, each in found.items() if each.fault in (None, "void")]

        def score(data: Labelled, step: str, what: str) -> dict[str | None, TimedCalls]:
            subject.say(mode.label, f"scoring {len(data.records):,} {what} records")
            results = dict(_run(subject, mode, step, scored=data))
            return {server: _answered(results[server]) for server in sound}

        with stage(subject, "validation"):
            scored = {} if held_out.no_labels else score(held_out.data, "validation", "held-out")
            if subject.family.benchmark:
                shown = entry_records(subject)
                is_scored = scored and shown.records == held_out.data.records
                answers = scored if is_scored else score(shown, "responses", "validation")
                show_responses(subject, mode, answers[sound[0]])
        for server, calls in scored.items():
            if scores := responses(subject, calls, SCORED):
                scored_too = found[server].model_copy(
                    update=labels_used(subject, held_out)
                    | {"accuracy": accuracies(subject.family, held_out, scores)}
                    | {"files": [*found[server].files[:2], files_of_calls(calls)[-1]]}
                )
                subject.host.record(scored_too)

    subject.once("accuracy", mode, run)
    return subject.recorded(Profiled, mode)


def _answered(result: _Result) -> TimedCalls:
    if isinstance(result, Exception):
        raise result
    return result


def _run(
    subject: ModelUnderTest,
    mode: Mode,
    step: str,
    pool: Sequence[bytes] = (),
    scored: Labelled | None = None,
) -> _Results:
    folder = subject.new_folder(mode.label, step)
    results: _Results = []
    try:
        if subject.engine(mode).worker_can_stand_in:
            return [(None, InWorker(subject, mode, folder, pool, scored).run())]
        with subject.serve(mode, folder) as servers:
            asked = servers[:1] if subject.engine(mode).is_started else servers
            for number, server in enumerate(asked, 1):
                caller = ThroughServer(subject, mode, folder / str(number), pool, scored)
                name, caller.server = server.mode.url or "loopback", server
                try:
                    is_unseen = server.process is None and not scored
                    if is_unseen and (lacking := lacks_sign_of_a_model(server, subject.records)):
                        raise Inconclusive(lacking)
                    results.append((name, caller.run()))
                except (ProcessError, Inconclusive) as error:  # the other endpoints may be sound
                    results.append((name, error))
    except ProcessError as error:
        if scored:
            raise
        return [(None, error)]
    return results


def _checked_server(subject: ModelUnderTest, mode: Mode) -> dict[str, Any]:
    """The search for wrong scores, and the evidence that a server's flags took effect."""
    if not subject.engine(mode).is_started:
        return {}
    try:
        found = check_mode(subject, mode)
    except ProcessError as error:
        return {"fault": "not measured", "remark": str(error)}
    fields = {"active": found.active, "evidence": found.evidence}
    if found.scores == "wrong":
        return fields | {"fault": "wrong scores", "remark": f"its scores are wrong: {found.remark}"}
    return fields | fault_of(TimedCalls(folder="", active=found.active, evidence=found.evidence))


def _fields(
    subject: ModelUnderTest, mode: Mode, calls: _Result, pool: list[bytes], reference: Reference
) -> dict[str, Any]:
    if isinstance(calls, Inconclusive):
        return {"fault": "void", "remark": str(calls)}
    if isinstance(calls, ProcessError):
        return {"fault": "not measured", "remark": str(calls)}
    fields = {"active": calls.active, "evidence": calls.evidence, "files": files_of_calls(calls)}
    fields |= fault_of(calls) | check_scores(subject, mode, calls, pool, reference)
    if "fault" in fields:
        return fields
    *latencies, sustained = timings(subject, calls)
    return fields | {
        "latencies": list(map(figures.latency, latencies)),
        "throughput": figures.throughput(sustained, subject.family.declaration.stability),
        "size_bytes": size_on_disk(mode.saved_model or subject.saved_model())
        if subject.engine(mode).is_started
        else None,
        **calls.model_dump(include={"load_s", "base_memory_bytes", "peak_memory_bytes"}),
    }


def entry_records(subject: ModelUnderTest) -> Labelled:
    if subject.validation:
        records = Records(subject.validation)
        return Labelled(records.path, records.batch(0, len(records)), lines=())
    return Labelled(subject.folder / "frozen.tsv", frozen_records(subject), lines=())


def show_responses(subject: ModelUnderTest, mode: Mode, calls: TimedCalls) -> None:
    """`calls` has scored `entry_records`."""
    left = responses(subject, calls, SCORED)

    def replay(records: Sequence[bytes]) -> Outputs | None:
        reply = {key: values[: len(records)] for key, values in left.items()}
        left.update({key: values[len(records) :] for key, values in left.items()})
        return reply or None

    folder = subject.new_folder(mode.label, "shown")
    keep_responses(subject, mode, replay, frozen_records(subject), folder)
