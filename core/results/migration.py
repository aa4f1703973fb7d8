"""What release 0.1.0 left in names and sentences, read once into the fields that hold it now."""

import re
from collections.abc import Sequence

from recqual.core.results.entries import (
    Check,
    Command,
    Entry,
    Measurement,
    ModeUsed,
    Note,
    Planned,
    Served,
)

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


def fill_in(entries: Sequence[Entry]) -> None:
    for entry in entries:
        if isinstance(entry, Planned) and entry.judges is None:
            tests = {check: check.partition("[")[0] for check in entry.checks}
            entry.judges = {
                check: _JUDGES[test] for check, test in tests.items() if test in _JUDGES
            }
        elif isinstance(entry, Measurement):
            entry.compiled |= (entry.void or "").startswith("the server compiled")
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


def _served(mode: ModeUsed, entry: Entry) -> bool:
    if isinstance(entry, Command) and entry.host == mode.host:
        return bool(re.search(rf" server \({re.escape(mode.mode)}[@,)]", entry.purpose))
    return isinstance(entry, Served) and (entry.host, entry.mode) == (mode.host, mode.mode)
