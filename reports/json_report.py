"""report.json, for scripts. Its names are an interface: add to them, and never rename one."""

import json
from typing import Any

from recqual.core import entries
from recqual.core.record import Record
from recqual.core.verdict import Verdict
from recqual.reports.outcomes import NEVER_RAN, outcomes
from recqual.reports.overview import unchecked

_LISTS: dict[str, type[entries.Entry]] = {
    "checks": entries.Check,
    "measurements": entries.Measurement,
    "points": entries.Point,
    "comparisons": entries.Comparison,
    "bounds": entries.BoundJudged,
    "capacities": entries.Capacity,
    "vetted": entries.Vetted,
    "machines": entries.Machine,
    "modes": entries.ModeUsed,
    "models": entries.ModelUsed,
    "references": entries.ReferenceCompared,
    "data": entries.DataUsed,
    "timelines": entries.TimelineTaken,
    "timeline_comparisons": entries.TimelinesCompared,
    "notes": entries.Note,
    "commands": entries.Command,
}


def json_report(record: Record, verdict: Verdict) -> str:
    started, ended = _plain(record.started), _plain(record.ended) if record.ended else {}
    report = {
        "format": started.pop("format"),
        "verdict": verdict.name,
        "reason": verdict.reason,
        "exit_code": int(verdict.exit_code),
        "run": {
            "started": started.pop("time"),
            "ended": ended.get("time"),
            "duration_s": ended.get("duration_s"),
            "interruption": ended.get("interruption"),
            **started,
        },
        "never_ran": [
            {"id": check.id, "host": check.host}
            for check in outcomes(record)
            if check.verdict == NEVER_RAN
        ],
        "not_checked": unchecked(record, outcomes(record)),
        **{name: [_plain(entry) for entry in record.all(kind)] for name, kind in _LISTS.items()},
    }
    return json.dumps(report, indent=2, allow_nan=False) + "\n"


def _plain(entry: entries.Entry) -> dict[str, Any]:
    # By way of pydantic's JSON, which has null for NaN and infinity.
    values: dict[str, Any] = json.loads(entry.model_dump_json(exclude={"kind"}))
    return values
