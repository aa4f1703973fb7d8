"""One mode's profile, and then its accuracy."""

from collections.abc import Sequence
from typing import Any

from recqual.analysis.labelled import HeldOut, Labelled
from recqual.core.config.modes import Mode
from recqual.core.errors import ProcessError
from recqual.core.results.entries import Data, Profiled
from recqual.serving.hooks import stage
from recqual.serving.instances.serving import serve_instances
from recqual.serving.mode_check import vet
from recqual.serving.profiling import figures
from recqual.serving.profiling.accuracy import accuracies, labels_used
from recqual.serving.profiling.checking import check_mode, check_scores, note_missing_evidence
from recqual.serving.profiling.plan import Plan, needs_a_server, plan_of, pool_of
from recqual.serving.profiling.running import TimedCalls, in_worker, size_on_disk, through_server
from recqual.serving.profiling.showing import entry_records, show_responses
from recqual.serving.reference import Reference, reference_of
from recqual.serving.subject import Subject
from recqual.worker.profiling.calls import SCORED

_Results = list[tuple[str | None, TimedCalls | ProcessError]]  # by server


class Profiles(Data):
    """One for each endpoint, and else just one."""

    each: list[Profiled]


def profile(subject: Subject, mode: Mode) -> list[Profiled]:
    def run() -> Profiles:
        plan, pool = _plan(subject, mode), pool_of(subject.records)
        with reference_of(subject) as reference:
            vetted = _vetted_server(subject, mode, reference)
            if "fault" in vetted:
                return _recorded(subject, [Profiled(**subject.key(mode), **vetted)])
            note_missing_evidence(subject, mode)
            subject.say(mode, f"profiling at batch {', '.join(map(str, plan.batches))}")
            with stage(subject, "profiling"):
                results = _run(subject, mode, "profile", pool=pool)
            found = [
                Profiled(
                    **subject.key(mode),
                    **_fields(subject, mode, ran, pool, reference) | vetted,
                    server=server,
                    warmup=plan.warmup,
                    distinct_records=len(pool),
                )
                for server, ran in results
            ]
        return _recorded(subject, found)

    return subject.once(f"profile-{mode.label}", Profiles, run).each


def validate(subject: Subject, mode: Mode, held_out: HeldOut) -> list[Profiled]:
    """The profiles again, with the accuracy of each whose scores are not wrong.

    A family with a benchmark.py has its responses kept and shown too, with labels or without.
    """

    def run() -> Profiles:
        found = {each.server: each for each in profile(subject, mode)}
        sound = [server for server, each in found.items() if each.fault in (None, "void")]

        def score(data: Labelled, step: str, what: str) -> dict[str | None, TimedCalls]:
            subject.say(mode, f"scoring {len(data.records):,} {what} records")
            results = dict(_run(subject, mode, step, scored=data))
            return {server: _answered(results[server]) for server in sound}

        with stage(subject, "validation"):
            scored = {} if held_out.no_labels else score(held_out.data, "validation", "held-out")
            if subject.family.benchmark:
                shown = entry_records(subject)
                is_scored = scored and shown.records == held_out.data.records
                answers = scored if is_scored else score(shown, "responses", "validation")
                show_responses(subject, mode, answers[sound[0]])
        for server, ran in scored.items():
            if scores := ran.responses(subject, SCORED):
                found[server] = found[server].model_copy(
                    update=labels_used(subject, held_out)
                    | {"accuracy": accuracies(subject.family, held_out, scores)}
                    | {"files": [*found[server].files, ran.files[-1]]}
                )
        return _recorded(subject, list(found.values()))

    return subject.once(f"validation-{mode.label}", Profiles, run).each


def _answered(result: TimedCalls | ProcessError) -> TimedCalls:
    if isinstance(result, ProcessError):
        raise result
    return result


def _plan(subject: Subject, mode: Mode) -> Plan:
    return plan_of(subject.host.settings, subject.family, mode)


def _run(
    subject: Subject,
    mode: Mode,
    step: str,
    pool: Sequence[bytes] = (),
    scored: Labelled | None = None,
) -> _Results:
    plan, folder = _plan(subject, mode), subject.new_folder(mode.label, step)
    results: _Results = []
    try:
        if not needs_a_server(mode):
            model = subject.saved_model()
            return [(None, in_worker(subject, mode, model, plan, folder, pool, scored))]
        with serve_instances(subject, mode, folder) as servers:
            for number, server in enumerate(servers if mode.address else servers[:1], 1):
                name, own = server.mode.url or "loopback", folder / str(number)
                try:
                    results.append((name, through_server(subject, server, plan, own, pool, scored)))
                except ProcessError as error:  # the other endpoints may be sound
                    results.append((name, error))
    except ProcessError as error:
        if scored:
            raise
        return [(None, error)]
    return results


def _vetted_server(subject: Subject, mode: Mode, reference: Reference) -> dict[str, Any]:
    """Only its own timeline and log can show that a server's flags took effect."""
    if mode.address or not needs_a_server(mode):
        return {}
    vetting = vet(subject, mode, reference)
    if (found := vetting.found) is None:
        return {"fault": "not measured", "remark": vetting.failure}
    fields = {"active": found.active, "evidence": found.evidence}
    if found.scores == "wrong":
        return fields | {"fault": "wrong scores", "remark": f"its scores are wrong: {found.remark}"}
    return fields | check_mode(TimedCalls(folder="", active=found.active, evidence=found.evidence))


def _fields(
    subject: Subject,
    mode: Mode,
    ran: TimedCalls | ProcessError,
    pool: list[bytes],
    reference: Reference,
) -> dict[str, Any]:
    if isinstance(ran, ProcessError):
        return {"fault": "not measured", "remark": str(ran)}
    fields = {"active": ran.active, "evidence": ran.evidence, "files": ran.files}
    fields |= check_mode(ran) | check_scores(subject, ran, pool, reference)
    if "fault" in fields:
        return fields
    *latencies, sustained = ran.timings(subject)
    return fields | {
        "latencies": list(map(figures.latency, latencies)),
        "throughput": figures.throughput(sustained, subject.family.declaration.stability),
        "size_bytes": None if mode.address else size_on_disk(subject.saved_model()),
        **ran.model_dump(include={"load_s", "base_memory_bytes", "peak_memory_bytes"}),
    }


def _recorded(subject: Subject, found: list[Profiled]) -> Profiles:
    for each in found:
        subject.host.record(each)
    return Profiles(each=found)
