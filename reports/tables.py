"""The shapes that the reports give to a model's tables, comparisons and timelines."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

from recqual.core.results.entries import (
    Comparison,
    InventoryRow,
    ModelUsed,
    OpRow,
    OpTime,
    StorageRow,
    TimelinesCompared,
    TimelineTaken,
)

_SHORTEST_FOLD = 3


def fold(inventory: list[InventoryRow]) -> list[tuple[list[str], InventoryRow]]:
    """Each run of features that differ only in their keys, as those keys and one row."""
    folded = []
    for _, group in groupby(inventory, key=lambda row: row.model_dump(exclude={"key"})):
        alike = list(group)
        if len(alike) >= _SHORTEST_FOLD:
            folded.append(([row.key for row in alike], alike[0]))
        else:
            folded += [([row.key], row) for row in alike]
    return folded


def mismatches(model: ModelUsed) -> list[OpRow]:
    return [row for row in model.ops if row.expected not in (None, row.live)]


@dataclass(frozen=True)
class Storage:
    tables: list[StorageRow]
    others: list[StorageRow]
    other_bytes: int
    total_bytes: int


def storage(model: ModelUsed) -> Storage:
    others = [row for row in model.storage if not row.is_table]
    return Storage(
        tables=[row for row in model.storage if row.is_table],
        others=others,
        other_bytes=sum(row.bytes for row in others),
        total_bytes=sum(row.bytes for row in model.storage),
    )


def by_case(comparisons: list[Comparison]) -> dict[tuple[str, str, str], list[Comparison]]:
    """By host, model and case."""
    groups = defaultdict(list)
    for pair in comparisons:
        groups[pair.host, pair.model, pair.case].append(pair)
    return dict(groups)


def timelines_by_case(
    taken: list[TimelineTaken], compared: list[TimelinesCompared]
) -> dict[tuple[str, str, str], tuple[list[TimelineTaken], list[TimelinesCompared]]]:
    places = [(e.host, e.model, e.case) for e in taken] + [
        (e.host, e.model, e.case) for e in compared
    ]
    return {
        place: (
            [each for each in taken if (each.host, each.model, each.case) == place],
            [each for each in compared if (each.host, each.model, each.case) == place],
        )
        for place in places
    }


def slowest_first(timeline: TimelineTaken) -> list[OpTime]:
    return sorted(timeline.ops, key=lambda op: -op.total_us)
