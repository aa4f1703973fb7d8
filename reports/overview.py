"""A run's results and checks, grouped by host, model and case."""

from dataclasses import dataclass

from recqual.core.results import points
from recqual.core.results.entries import ModelUsed
from recqual.core.results.outcomes import Outcome, tally
from recqual.core.results.record import Record
from recqual.reports import profiles


@dataclass(frozen=True)
class Group:
    host: str
    model: str
    case: str | None  # None: the model was not served
    rows: list[points.Result]
    other_modes: list[str]  # those that have checks and no row
    tally: dict[str, int]  # of the case's checks, and the model's that hold for every case
    profiled: dict[str, str]  # the section of each mode that was measured with no load

    @property
    def batch(self) -> str | None:
        return next((each.batch for row in self.rows for each in row.standing), None)


def groups(record: Record, checks: list[Outcome]) -> list[Group]:
    served = points.by_case(points.rows(record))
    models = [(each.host, each.model) for each in record.all(ModelUsed)]
    models += [(host, model) for host, model, _ in served]
    models += [(check.host, check.model) for check in checks if check.model is not None]
    found = []
    for host, model in dict.fromkeys(models):
        of_model = [check for check in checks if (check.host, check.model) == (host, model)]
        cases: dict[str | None, list[points.Result]] = {
            place[2]: rows for place, rows in served.items() if place[:2] == (host, model)
        }
        for case, rows in (cases or {None: []}).items():
            # A check of a case that was not served must be counted somewhere.
            own = [check for check in of_model if check.case == case or check.case not in cases]
            shown = {name for row in rows for name in (row.served.mode, row.label)}
            others = dict.fromkeys(c.mode for c in own if c.mode and c.mode not in shown)
            profiled = profiles.measured_modes(record, host, model)
            found.append(Group(host, model, case, rows, list(others), tally(own), profiled))
    return found
