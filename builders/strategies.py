"""Valid and faulty records for the declared features: Hypothesis strategies, and fixed faults."""

import base64
import random
from collections.abc import Sequence

from hypothesis import strategies as st

from recqual.worker.features import Feature

# How long a list with no limit may grow.
_LONGEST_POOL = 24
# Hypothesis draws and shrinks this many values of a list; one seed gives the others.
_DRAWN_VALUES = 2
_NOT_NUMBERS = [b"x", b"1x", b"0x1", b" 1", b"1 ", b"--1", b"1e", b".", b"\xff", b"1\x00"]
_BAD_VALUES = {
    "id": [b"-1", b"1.5", b"+1", b"4294967296", b"18446744073709551616", *_NOT_NUMBERS],
    "float": [b"nan", b"inf", b"-inf", b"NaN", b"Infinity", b"1e39", *_NOT_NUMBERS],
    "bytes": [b"A", b"AA+/", b"A=AA", b"\xff\xff"],
}

Values = dict[str, list[bytes]]


def records(features: Sequence[Feature]) -> st.SearchStrategy[bytes]:
    """Valid records: every single feature has its value, and lists run from empty to full."""
    return _all_values(features).map(lambda values: b";".join(_fields(values)))


def malformed_records(features: Sequence[Feature]) -> st.SearchStrategy[bytes]:
    """Records that break the grammar or do not fit the features. None holds a line break."""
    bad_lists = [_empty_value(feature) for feature in features]
    overfull = [_too_many(feature, feature.slots) for feature in features if feature.slots]
    bad_values = [_bad_value(feature) for feature in features if feature.type in _BAD_VALUES]
    replaced = [
        st.builds(lambda good, bad: b";".join(_fields(good | bad)), _all_values(features), faults)
        for faults in map(st.one_of, filter(None, [overfull, bad_lists, bad_values]))
    ]
    keys = st.sampled_from([feature.key.encode() for feature in features])
    junk = st.binary(min_size=1, max_size=20).map(
        lambda raw: raw.translate(None, b"\n\r;=") or b"?"
    )
    extra_fields = st.one_of(
        keys,
        keys.map(lambda key: key + b"="),
        st.sampled_from([unknown_key(features).encode() + b"=1", b"=1", b"="]),
        junk,
    )
    return st.one_of(*replaced, _with_field(_all_values(features), extra_fields), junk)


def _fields(values: Values) -> list[bytes]:
    return [key.encode() + b"=" + b",".join(each) for key, each in values.items()]


def _all_values(features: Sequence[Feature]) -> st.SearchStrategy[Values]:
    def as_declared(drawn: tuple[list[bytes], ...]) -> Values:
        values = {feature.key: own for feature, own in zip(features, drawn, strict=True)}
        for feature in features:
            own = values[feature.key][: len(values[feature.length_of or feature.key])]
            padding, *others = feature.vocabulary[:2] or ["0", "1"][: feature.buckets]
            if feature.least and feature.type == "id" and others and own[0] == padding.encode():
                own[0] = others[0].encode()
            values[feature.key] = own
        return values

    return st.tuples(*(_values(feature, _counts(feature)) for feature in features)).map(as_declared)


def _counts(feature: Feature) -> st.SearchStrategy[int]:
    if not feature.is_list:
        return st.just(1)
    most = feature.slots or _LONGEST_POOL
    least = most if feature.length_of else feature.least  # which is cut to that length
    return st.one_of(st.just(least), st.just(most), st.integers(least, most))


def _values(feature: Feature, counts: st.SearchStrategy[int]) -> st.SearchStrategy[list[bytes]]:
    value = _value(feature)

    @st.composite
    def lists(draw: st.DrawFn) -> list[bytes]:
        count = draw(counts)
        drawn = [draw(value) for _ in range(min(count, _DRAWN_VALUES))]
        if count <= _DRAWN_VALUES:
            return drawn
        rng = random.Random(draw(st.integers(0, 2**16)))
        # The first and the last slot are the ones where a fault shows.
        return [drawn[0], *(_filler(feature, rng) for _ in range(count - len(drawn))), *drawn[1:]]

    return lists()


def _value(feature: Feature) -> st.SearchStrategy[bytes]:
    if feature.vocabulary:
        return st.sampled_from(feature.vocabulary).map(str.encode)
    if feature.type == "id":
        last = (feature.buckets or 1) - 1
        return st.one_of(st.sampled_from([0, last]), st.integers(0, last)).map(b"%d".__mod__)
    if feature.type == "float":
        return st.floats(-2, 2, width=32, allow_subnormal=False).map(b"%.6g".__mod__)
    if feature.type == "bytes":
        return st.binary(min_size=1, max_size=12).map(base64.urlsafe_b64encode)
    return st.text("abcXYZ019 =_-é中", min_size=1, max_size=8).map(str.encode)


def _filler(feature: Feature, rng: random.Random) -> bytes:
    if feature.vocabulary:
        return rng.choice(feature.vocabulary).encode()
    if feature.type == "float":
        return b"%.4f" % rng.uniform(-1, 1)
    if feature.type == "bytes":
        return base64.urlsafe_b64encode(rng.randbytes(6))
    return b"%d" % rng.randrange(feature.buckets or 1_000_000)


def _too_many(feature: Feature, slots: int) -> st.SearchStrategy[Values]:
    counts = st.one_of(st.just(slots + 1), st.integers(slots + 1, 3 * slots + 1))
    return _values(feature, counts).map(lambda values: {feature.key: values})


def _empty_value(feature: Feature) -> st.SearchStrategy[Values]:
    orders = _value(feature).flatmap(
        lambda good: st.sampled_from([[good, b"", good], [good, b""], [b"", good], [b"", b""]])
    )
    return orders.map(lambda values: {feature.key: values})


def _bad_value(feature: Feature) -> st.SearchStrategy[Values]:
    bad = st.sampled_from(_BAD_VALUES[feature.type])
    if feature.type == "id":
        bad = st.just(b"%d" % (feature.buckets or 0)) | bad
    before = _values(feature, st.integers(0, (feature.slots or _LONGEST_POOL) - 1))
    return st.builds(lambda good, last: {feature.key: [*good, last]}, before, bad)


@st.composite
def _with_field(
    draw: st.DrawFn, values: st.SearchStrategy[Values], extra: st.SearchStrategy[bytes]
) -> bytes:
    fields = _fields(draw(values))
    fields.insert(draw(st.integers(0, len(fields))), draw(extra))
    return b";".join(fields)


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
    if follower := next((each for each in features if each.length_of), None):
        found["unequal_lengths"] = record(follower)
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
