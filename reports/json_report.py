"""report.json, for scripts. Its names are an interface: add to them, and never rename one."""

import json
from dataclasses import asdict
from typing import Any

from recqual.core.results import attempts, entries
from recqual.core.results.hosts import compare_hosts
from recqual.core.results.outcomes import NEVER_RAN, implied_checks, outcomes
from recqual.core.results.overall import Overall, overall
from recqual.core.results.record import Record
from recqual.core.results.verdict import Verdict
from recqual.reports.answer import answer
from recqual.reports.findings import targets, validity
from recqual.reports.reproduce import Reproduce
from recqual.reports.sections.baseline_run import differences_from
from recqual.reports.sections.caveats import unchecked

_FORMAT = 1
# Scripts know four verdicts, so a preflight's own words are for people alone.
_FIXED_VERDICTS = {"ready": "qualified", "blocked": "failed"}
_LISTS: dict[str, type[entries.Entry]] = {
    "points": entries.Point,
    "baseline_checks": entries.BaselineJudged,
    "bounds": entries.SloJudged,
    "capacities": entries.Capacity,
    "rankings": entries.Ranked,
    "tunings": entries.Tuned,
    "profiles": entries.Profiled,
    "variant_comparisons": entries.VariantCompared,
    "variants": entries.VariantUsed,
    "shown": entries.Shown,
    "vetted": entries.ModeChecked,
    "machines": entries.Machine,
    "remote_hosts": entries.RemoteHost,
    "containers": entries.ContainerUsed,
    "preflight": entries.Readiness,
    "interpreters": entries.Interpreter,
    "inputs": entries.InputFile,
    "modes": entries.ModeUsed,
    "models": entries.ModelUsed,
    "references": entries.ReferenceCompared,
    "reach": entries.Reach,
    "fidelity": entries.Fidelity,
    "data": entries.DataUsed,
    "data_extended": entries.DataExtended,
    "timelines": entries.TimelineTaken,
    "timeline_comparisons": entries.TimelinesCompared,
    "op_profiles": entries.OpsProfiled,
    "flames": entries.Flame,
    "notes": entries.Note,
    "commands": entries.Command,
}


def json_report(record: Record, verdict: Verdict) -> str:
    started, ended = _plain(record.started), _plain(record.ended) if record.ended else {}
    measured = record.all(entries.Measurement)
    windows = [each for each in measured if not each.is_for_ratio]
    del started["format"]  # the record's own
    against = [pair for each in record.all(entries.BaselineJudged) for pair in each.comparisons]
    report = {
        "format": _FORMAT,
        "verdict": _FIXED_VERDICTS.get(verdict.name, verdict.name),
        "answer": answer(record),
        "reason": verdict.reason,
        "exit_code": int(verdict.exit_code),
        "validity": asdict(validity(record)),
        "targets": asdict(targets(record)),
        "run": {
            "started": started.pop("time"),
            "ended": ended.get("time"),
            "duration_s": attempts.duration_s(record),
            "interruption": ended.get("interruption"),
            "sittings": [_attempt(each) for each in attempts.run_attempts(record)],
            **started,
        },
        "never_ran": [
            {"id": check.id, "host": check.host}
            for check in outcomes(record)
            if check.verdict == NEVER_RAN
        ],
        "not_checked": unchecked(record, outcomes(record)),
        **{name: [_plain(entry) for entry in record.all(kind)] for name, kind in _LISTS.items()},
        "divergences": [
            _plain(each) | {"reproduce": Reproduce(record.started).divergence(each, record.folder)}
            for each in record.all(entries.Divergence)
        ],
        "checks": [_plain(each) for each in (*record.all(entries.Check), *implied_checks(record))],
        "comparisons": [_plain(each) for each in record.all(entries.Comparison) + against],
        "overall": list(map(_overall, overall(record))),
        "host_comparisons": [
            {"baseline_host": hosts.first.served.host, **_plain(each)}
            for hosts in compare_hosts(record)
            for each in hosts.ratios
        ],
        "ops": [row for each in record.all(entries.OpsProfiled) for row in _rows(each)],
        "op_comparisons": [
            {"candidate": each.mode, **row}
            for each in record.all(entries.OpsCompared)
            for row in _rows(each, *entries.OpsCompared.model_fields)
        ],
        "baseline_runs": [_baseline(record, each) for each in record.all(entries.BaselineUsed)],
        "measurements": [_plain(each) for each in windows if not each.was_begun_anew],
        "turns": [_plain(each) for each in measured if each.is_for_ratio],
        "earlier_measurements": [_plain(each) for each in windows if each.was_begun_anew],
        "earlier_checks": [_plain(each) for each, _ in attempts.earlier_checks(record)],
    }
    return json.dumps(report, indent=2, allow_nan=False) + "\n"


def _overall(found: Overall) -> dict[str, Any]:
    figures = {"ratio", "low", "high", "verdict"}
    sides = {"host", "baseline", "baseline_threads", "baseline_run", "candidate_threads"}
    return found.mean.model_dump(
        include={"candidate", "metric", "gate_verdict", "reason"} | sides | figures
    ) | {
        "models": list(found.by_model),
        "worst": found.worst.model,
        "worst_comparison": found.worst.model_dump(include={"case", "target_qps"} | figures),
        "peak_memory": found.memory and found.memory.model_dump(include=figures),
    }


def _attempt(attempt: attempts.RunAttempt) -> dict[str, Any]:
    end = _plain(attempt.ended) if attempt.ended else {}
    facts = ("duration_s", "interruption", "prepared_only", "load_average")
    times = {"started": attempt.time, "ended": end.get("time"), "command": attempt.command}
    return times | {name: end.get(name) for name in facts}


def _plain(entry: entries.Entry) -> dict[str, Any]:
    # By way of pydantic's JSON, which has null for NaN and infinity.
    values: dict[str, Any] = json.loads(entry.model_dump_json(exclude={"kind"}))
    return values


def _rows(entry: entries.OpsProfiled | entries.OpsCompared, *more: str) -> list[dict[str, Any]]:
    """Each with what it is about."""
    values, kept = _plain(entry), {*entries.Served.model_fields, *more} - {"rows"}
    return [{k: v for k, v in values.items() if k in kept} | row for row in values["rows"]]


def _baseline(record: Record, run: entries.BaselineUsed) -> dict[str, Any]:
    values = run.model_dump(exclude={"kind", "set_up", "windows", "points"})
    return values | {"set_up_differences": list(map(asdict, differences_from(record, run)))}
