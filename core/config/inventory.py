"""A family's feature inventory, derived from its declaration."""

from recqual.core.config.family import Family
from recqual.core.results.entries import InventoryRow
from recqual.worker.features import Feature, Fill

_VALUES = {"float": "decimal", "id": "id", "string": "hashed string", "bytes": "base64"}
_LAYOUTS = {"single": "", "slots": " by slot", "pooled": ", pooled", "sequence": " in sequence"}


def inventory(family: Family) -> list[InventoryRow]:
    fills = {case: family.fill(case) for case in family.cases}
    return [
        InventoryRow(
            key=feature.key,
            role=feature.role,
            type=_type(feature),
            count=_count(feature, fills),
            buckets=feature.buckets,
            dim=feature.dim,
            encoding=_VALUES[feature.type] + _LAYOUTS[feature.layout],
            branch=feature.branch,
        )
        for feature in family.features
    ]


def _type(feature: Feature) -> str:
    if feature.is_list:
        return f"{feature.type} list"
    return "scalar" if feature.type == "float" else feature.type


def _count(feature: Feature, fills: dict[str, Fill]) -> str:
    """Such as `49 or 139 of 139`: what the cases fill, then the slots."""
    ranges = dict.fromkeys(fill[feature.key] for fill in fills.values())
    filled = " or ".join(str(low) if low == high else f"{low}-{high}" for low, high in ranges)
    return f"{filled} of {feature.slots}" if feature.is_list and feature.slots else filled
