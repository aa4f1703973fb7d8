"""All that knows an older record. It is read once into the fields that hold the same today.

Format 1 has no `values`, its points pool only the last attempt of each repeat, turns gave a mode's
own figures, and a gate could change a comparison's verdict. What it concluded stays as signed.
"""

import re
from collections.abc import Iterator, Sequence

from recqual.core.results.entries import (
    BaselineJudged,
    BaselineUsed,
    Check,
    Command,
    Entry,
    Figures,
    Measurement,
    ModeUsed,
    Note,
    Planned,
    Ranked,
    Resumed,
    RunStarted,
    Served,
    Tuned,
)
from recqual.core.results.entries.profile import Unserved
from recqual.core.results.sample import Values

_JUDGES = {
    "qualification/test_serving.py::test_p99_meets_the_bound": ["slo"],
    "qualification/test_serving.py::test_the_mode_passes_the_gate": ["gate"],
    "qualification/test_baseline_run.py::test_against_the_baseline_run": ["baseline"],
    "qualification/test_capacity.py::test_the_capacity_is_confirmed": ["capacity", "slo"],
    "qualification/test_profile.py::test_accuracy_beats_chance": ["accuracy"],
    "qualification/test_compression.py::test_the_loss_is_within_the_limits": ["variant_loss"],
}
_RUN_BY = {
    "embedded": "recqual's embedded server",
    "binary": "a real server binary",
    "endpoint": "a server that was already running",
}


def migrate(entries: Sequence[Entry]) -> None:
    if not isinstance(entries[0], RunStarted) or entries[0].format != 1:
        return
    for figures in _all_figures(entries):
        figures.values, figures.is_bent = values_of(figures), figures.schedule == "interleaved"
    if any(isinstance(entry, Resumed) for entry in entries):
        _mark_searches_begun_anew(entries)
    for entry in entries:
        if isinstance(entry, Planned) and entry.judges is None:
            tests = {check: check.partition("[")[0] for check in entry.checks}
            entry.judges = {
                check: _JUDGES[test] for check, test in tests.items() if test in _JUDGES
            }
        elif isinstance(entry, Measurement):
            entry.compiled |= (entry.void or "").startswith("the server compiled")
        elif isinstance(entry, BaselineJudged):
            entry.margin_pct = entry.margin_pct or entry.headline.margin_pct
        elif isinstance(entry, Ranked):
            for place in entry.places:
                place.is_beaten = (place.ratio.low or 0) > 1
        elif isinstance(entry, Tuned):
            for switch in entry.switches:
                switch.is_better = (switch.ratio.high or 1) < 1
        elif isinstance(entry, Note) and entry.about is None:
            found = re.match(r"\S+ at [\d.e+]+ QPS(?=: )", entry.text)
            entry.about = found[0] if found else None
        elif isinstance(entry, Check) and entry.marker == "compression" and entry.variant is None:
            before, after = re.escape(f"[{entry.model}-{entry.case}-"), re.escape(f"-{entry.mode}")
            found = re.search(f"{before}(.+){after}[]@]", entry.id)
            entry.variant = found[1] if found else None
        elif isinstance(entry, ModeUsed) and entry.run_by is None:
            is_served = entry.server != "embedded" or any(_served(entry, e) for e in entries)
            words = _RUN_BY.get(entry.server) if is_served else "recqual's worker, with no server"
            entry.run_by = words


def values_of(figures: Figures) -> Values:
    cpu, is_counted = figures.cpu, figures.records_per_s is not None
    values = {"mean_latency": figures.latency_us.mean, "p99_latency": figures.latency_us.p99}
    if cpu and is_counted:
        values["cpu_per_record"] = cpu.us_per_record
    elif cpu:
        values["cpu_per_request"] = figures.actual_qps and 1e6 * cpu.cores_mean / figures.actual_qps
    if not figures.target_qps and is_counted:
        values["records_per_s"] = figures.records_per_s
    elif not figures.target_qps:
        values["requests_per_s"] = figures.actual_qps
    return values


def _all_figures(entries: Sequence[Entry]) -> Iterator[Figures]:
    for entry in entries:
        if isinstance(entry, Figures):
            yield entry
        elif isinstance(entry, BaselineUsed):
            yield from (window for windows in entry.windows.values() for window in windows)


def _mark_searches_begun_anew(entries: Sequence[Entry]) -> None:
    searches: dict[tuple[object, ...], dict[tuple[object, ...], Measurement]] = {}
    for each in entries:
        if isinstance(each, Measurement) and each.purpose in ("probe", "confirmation"):
            own = searches.setdefault((each.host, each.model, each.case, each.label), {})
            if (step := (each.purpose, each.repeat, each.attempt)) in own:
                while own:
                    own.popitem()[1].was_begun_anew = True
            own[step] = each


def _served(mode: ModeUsed, entry: Entry) -> bool:
    if isinstance(entry, Command) and entry.host == mode.host:
        return bool(re.search(rf" server \({re.escape(mode.mode)}[@,)]", entry.purpose))
    if isinstance(entry, Unserved):
        return False
    return isinstance(entry, Served) and (entry.host, entry.mode) == (mode.host, mode.mode)
