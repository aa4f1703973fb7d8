"""Whether a mode's optimisation really took effect."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import filter as matching

from recqual.analysis.quoting import quoted, shortened
from recqual.core.config.modes import Evidence, Mode
from recqual.serving.engines.server import Server

_NO_EFFECT = r"--\S+ cannot take effect.*"
_NOT_PRELOADED = r"object '.*' from LD_PRELOAD cannot be preloaded.*"

Trace = Sequence[str]  # the op of each node that ran for one request
Clause = tuple[bool, str]  # whether it holds, and what was seen


def judge_activity(
    mode: Mode, traces: Sequence[Trace], logs: Sequence[str]
) -> tuple[bool | None, str]:
    """Whether it was active (None if the mode does not say how to tell), and how that is known.

    Without traces or without logs, the clauses about them are left out.
    """
    clauses = [
        *(_of_ops(mode.evidence, traces) if traces else ()),
        *(_of_logs(mode.evidence, logs) if logs else ()),
    ]
    shown = [seen for holds, seen in clauses if holds]
    missing = [seen for holds, seen in clauses if not holds]
    ignored = f"{_NO_EFFECT}|{_NOT_PRELOADED}" if "LD_PRELOAD" in mode.env else _NO_EFFECT
    missing[:0] = dict.fromkeys(line for log in logs for line in re.findall(ignored, log))
    if missing:
        return False, "; ".join(missing)
    return (
        (True, "; ".join(shown)) if shown else (None, "the mode states no evidence of being active")
    )


def missing_in_logs(mode: Mode, servers: Sequence[Server]) -> str | None:
    """A rewrite can fail in one process and not in the next. One that died says nothing of it."""
    logs = [each.log() for each in servers if each.process and not each.process.has_ended()]
    active, evidence = judge_activity(mode, [], logs)
    return evidence if active is False else None


def _of_ops(evidence: Evidence, traces: Sequence[Trace]) -> Iterator[Clause]:
    ops = sorted({op for trace in traces for op in trace})
    for pattern in evidence.ops:
        found = ", ".join(matching(ops, pattern)[:3])
        yield bool(found), f"{found} ran" if found else f"no op in its timeline matches {pattern}"
    for pattern in evidence.no_ops:
        found = ", ".join(matching(ops, pattern)[:3])
        yield not found, f"{found} ran, and must not" if found else f"no {pattern} ran"
    for pattern, wanted in evidence.counts.items():
        counts = sorted({len(matching(trace, pattern)) for trace in traces})
        seen = (
            f"{pattern} ran {' or '.join(map(str, counts))} time{'s' * (counts != [1])} a request"
        )
        yield counts == [wanted], seen if counts == [wanted] else f"{seen}, not {wanted}"


def _of_logs(evidence: Evidence, logs: Sequence[str]) -> Iterator[Clause]:
    for pattern in evidence.logs:
        lines = [re.search(pattern, log, re.MULTILINE) for log in logs]
        if all(lines) and (line := lines[0]):
            yield True, f"the server logged `{shortened(quoted(line[0]), 120)}`"
        else:
            yield False, f"nothing in the server's log matches `{pattern}`"
    for pattern in evidence.no_logs:
        if line := next(filter(None, (re.search(pattern, log, re.M) for log in logs)), None):
            yield False, f"the server logged `{shortened(quoted(line[0]), 120)}`, and must not"
        else:
            yield True, f"the server never logged `{pattern}`"
