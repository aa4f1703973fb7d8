"""Fixed records that a model must refuse, each valid but for one fault."""

from collections.abc import Sequence

from recqual.worker.features import Feature

_VALID = {"float": "0.5", "id": "0", "string": "a", "bytes": "AAAA"}


def refusals(features: Sequence[Feature]) -> dict[str, bytes]:
    """A record for each fault that these features can have, by the fault's name."""

    def record(faulty: Feature | None = None, *values: str) -> str:
        return ";".join(
            f"{each.key}={','.join(values) if each is faulty else _valid(each)}"
            for each in features
        )

    first = features[0]
    found = {
        "no_fields": "hello",
        "unknown_key": f"{record()};{unknown_key(features)}=1",
        "repeated_key": f"{record()};{first.key}={_valid(first)}",
    }
    widest = max(features, key=lambda each: each.slots or 0)
    if widest.slots:
        found["too_many_values"] = record(widest, *[_valid(widest)] * (widest.slots + 1))
    # With fewer than three slots, `1,,2` would have a second fault.
    if roomy := next((each for each in features if (each.slots or 3) >= 3), None):
        found["empty_value"] = record(roomy, _valid(roomy), "", _valid(roomy))
    by_type = {each.type: each for each in reversed(features)}
    if "float" in by_type:
        found["not_finite"] = record(by_type["float"], "nan")
    if "id" in by_type:
        found["id_out_of_range"] = record(by_type["id"], str(by_type["id"].buckets))
    if "bytes" in by_type:
        found["not_base64"] = record(by_type["bytes"], "AA+/")
    return {name: text.encode() for name, text in found.items()}


def _valid(feature: Feature) -> str:
    is_opaque = feature.type == "bytes" and feature.vocabulary
    return feature.vocabulary[0] if is_opaque else _VALID[feature.type]


def unknown_key(features: Sequence[Feature]) -> str:
    key = "unknown"
    while any(feature.key == key for feature in features):
        key += "_"
    return key
