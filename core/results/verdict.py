"""The one verdict of a run, and its exit code. Both come from the record alone."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from recqual.core.results.entries import Check, Comparison, RemoteHost
from recqual.core.results.outcomes import never_ran, outcomes
from recqual.core.results.overall import changes
from recqual.core.results.record import Record

_NO_MODEL = "This was a preflight: no model was checked or measured."


class ExitCode(IntEnum):
    QUALIFIED = 0
    FAILED = 1
    INTERRUPTED = 2
    USAGE = 4
    INCONCLUSIVE = 10


@dataclass(frozen=True)
class Verdict:
    # A preflight alone qualifies nothing, so it has words of its own.
    name: Literal["qualified", "failed", "inconclusive", "incomplete", "ready", "blocked"]
    reason: str
    exit_code: ExitCode


def verdict_of(record: Record) -> Verdict:
    counts = Counter(check.verdict for check in outcomes(record))
    lost = len(never_ran(record))
    words = {"failed": "failed", "error": "had errors", "inconclusive": "inconclusive"}
    words |= {"passed": "passed", "skipped": "skipped"}
    tally = {word: counts[name] for name, word in words.items()} | {"never ran": lost}
    total = sum(tally.values())
    summary = f"Of {total} check{'s' * (total != 1)}: " + ", ".join(
        f"{count} {word}" for word, count in tally.items() if count
    )

    stopped = record.ended.interruption if record.ended else "The run has not ended, or was killed"
    if not stopped and any(check.cut_short for check in record.all(Check)):
        stopped = "A step ran out of time or disk space"
    lost_hosts = [each for each in record.all(RemoteHost) if each.state == "lost"]
    causes = [f"Host {each.host} was lost: {each.reason}" for each in lost_hosts]
    if stopped := ". ".join(filter(None, [stopped, *causes])):
        reason = f"{stopped}. {summary}." if total else f"{stopped}. Nothing was checked."
        return Verdict("incomplete", reason, ExitCode.INTERRUPTED)
    is_preflight = {check.marker for check in record.all(Check)} == {"preflight"}
    if is_preflight and (counts["failed"] or counts["error"]):
        return Verdict("blocked", f"{summary}. {_NO_MODEL}", ExitCode.FAILED)
    if counts["failed"] or counts["error"]:
        return Verdict("failed", f"{_gate(record, 'failed')}{summary}.", ExitCode.FAILED)
    if lost and record.ended and record.ended.prepared_only:
        reason = f"All is prepared, and {lost} checks wait for --resume."
        return Verdict("incomplete", reason, ExitCode.QUALIFIED)  # the job that was asked is done
    if lost:
        return Verdict("incomplete", f"{summary}.", ExitCode.INTERRUPTED)
    if counts["inconclusive"]:
        return Verdict(
            "inconclusive", f"{_gate(record, 'inconclusive')}{summary}.", ExitCode.INCONCLUSIVE
        )
    if not counts["passed"]:
        why = "every check was skipped" if total else "no check matches the selection"
        return Verdict("incomplete", f"Nothing was checked: {why}.", ExitCode.USAGE)
    if is_preflight:
        return Verdict("ready", f"{summary}. {_NO_MODEL}", ExitCode.QUALIFIED)
    said = _gate(record, "passed") + _not_gated(record)
    return Verdict("qualified", f"{said}{summary}.", ExitCode.QUALIFIED)


def unproven_changes(record: Record) -> list[Comparison]:
    """Those that no gate judged, and that a green run must not seem to approve."""
    return [each for each in changes(record) if not each.gate_verdict and each.verdict != "better"]


def _not_gated(record: Record) -> str:
    pairs, unproven = changes(record), unproven_changes(record)
    ungated = [each for each in pairs if not each.gate_verdict]
    if not unproven:
        return "Nothing was gated. " if pairs and ungated == pairs else ""
    found = Counter(each.verdict.replace("_", " ") for each in unproven).most_common()
    counts = ", ".join(
        f"{n} of {len(ungated)} {name}" if ungated[1:] else name for name, n in found
    )
    names = ", ".join(dict.fromkeys(each.candidate for each in unproven))
    what = "Nothing was gated" if ungated == pairs else "Other comparisons were not gated"
    advice = " Use --gate to decide." if unproven[0].marker == "serving" else ""
    return f"{what}, so this does not approve {names} ({counts}).{advice} "


def _gate(record: Record, verdict: str) -> str:
    """Empty unless a gate ended as the run did."""
    gated = [each for each in changes(record) if each.gate_verdict]
    if not (own := [each for each in gated if each.gate_verdict == verdict]):
        return ""
    candidates = dict.fromkeys(each.served.label for each in own)
    models = dict.fromkeys(each.model for each in own)
    which = ""
    if len(own) < len(gated):
        if len({each.served.label for each in gated}) > 1:
            which += f" for {', '.join(candidates)}"
        if len({each.model for each in gated}) > 1:
            which += f" on {', '.join(models)}"
    elif len(models) > 1:
        which = " on every model"
    return f"The gate {'is undecided' if verdict == 'inconclusive' else verdict}{which}. "
