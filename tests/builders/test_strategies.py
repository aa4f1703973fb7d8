import pytest
from hypothesis import HealthCheck, Phase, find, given, settings
from support.mixed_features import mixed_family

from recqual.analysis.records import RecordError, parse_record
from recqual.builders.strategies import malformed_records, records, refusals
from recqual.core.config.family import PACKAGED_ZOO, load_family
from recqual.worker.features import Feature

SEEDED = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
WD_DCN = load_family(PACKAGED_ZOO / "wd_dcn").features
CAUSES = {
    "no_fields": "not a key=values field",
    "unknown_key": "unknown key",
    "repeated_key": "appears twice",
    "too_many_values": "takes at most",
    "empty_value": "is empty",
    "not_finite": "not a finite",
    "id_out_of_range": "outside the buckets",
    "not_base64": "base64",
}


@pytest.fixture(params=["wd_dcn", "mixed"])
def features(request, tmp_path):
    return WD_DCN if request.param == "wd_dcn" else mixed_family(tmp_path).features


def examples(strategy, count):
    drawn = []

    @settings(SEEDED, max_examples=count)
    @given(strategy)
    def collect(example):
        drawn.append(example)

    collect()
    return drawn


def cause(record, features):
    with pytest.raises(RecordError) as refusal:
        parse_record(record, features)
    return str(refusal.value)


def test_records_are_valid_and_often_extreme(features):
    parsed = [parse_record(record, features) for record in examples(records(features), 100)]
    for feature in features:
        counts = [len(record[feature.key]) for record in parsed]
        if not feature.is_list:
            assert set(counts) == {1}
        else:
            assert counts.count(0) >= 10
            assert counts.count(feature.slots or max(counts)) >= 10
        if feature.type == "id":
            assert {0, feature.buckets - 1} <= {i for record in parsed for i in record[feature.key]}


def test_a_failing_record_shrinks_to_a_short_one():
    quick = settings(SEEDED, phases=[Phase.generate, Phase.shrink])
    found = find(records(WD_DCN), lambda record: b";w=;" not in record, settings=quick)
    assert found.startswith(b"g=0;t=;w=0")
    assert found.endswith(b";p=")


def test_malformed_records_are_all_malformed_and_in_every_way(features):
    drawn = examples(malformed_records(features), 300)
    assert not any(b"\n" in record for record in drawn)
    causes = "\n".join(cause(record, features) for record in drawn)
    assert [name for name in refusals(features) if CAUSES[name] not in causes] == []


def test_each_refusal_has_the_fault_that_it_is_named_for(features):
    for name, record in refusals(features).items():
        assert CAUSES[name] in cause(record, features)


def test_refusals_leave_out_the_faults_that_cannot_occur():
    assert set(refusals(WD_DCN)) == set(CAUSES) - {"not_base64"}
    words = [Feature("unknown", "string", "pooled", slots=None)]
    assert set(refusals(words)) == {"no_fields", "unknown_key", "repeated_key", "empty_value"}
    assert "unknown key" in cause(refusals(words)["unknown_key"], words)
