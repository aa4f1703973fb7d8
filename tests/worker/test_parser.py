"""The in-graph parser and what turns its output into tensors, against the Python checker."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.mixed_features import mixed_family

from recqual.analysis.records import RecordError, parse_record
from recqual.builders.strategies import malformed_records, records, refusals
from recqual.builders.tsv import draw_records
from recqual.worker.features import Feature

SEEDED = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)


class Parser:
    """A parser in a live session. TensorFlow is imported only if one of these tests runs."""

    def __init__(self, features, is_lean=False):
        import tensorflow.compat.v1 as tf

        from recqual.worker.model.parser import parse

        self.features, self.Refusal = features, tf.errors.InvalidArgumentError
        with tf.Graph().as_default() as self.graph:
            self.records = tf.placeholder(tf.string, [None])
            self.inputs = parse(self.records, features, is_lean)
            self.session = tf.Session()

    def run(self, fetches, batch):
        try:
            return self.session.run(fetches, {self.records: np.array(batch, dtype=object)})
        except ValueError as error:  # TensorFlow trips over a refusal that quotes a colon
            while not isinstance(error, self.Refusal):
                error = error.__context__
            raise error from None

    def parse(self, batch):
        fetches = {key: (i.values, i.rows, i.positions) for key, i in self.inputs.items()}
        parsed = [{key: [] for key in fetches} for _ in batch]
        for key, columns in self.run(fetches, batch).items():
            for value, row, position in zip(*columns, strict=True):
                assert position == len(parsed[row][key])
                parsed[row][key].append(value)
        return parsed

    def expected(self, record):
        parsed = parse_record(record, self.features)
        floats = [feature.key for feature in self.features if feature.type == "float"]
        return parsed | {key: list(np.float32(parsed[key])) for key in floats}


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return mixed_family(tmp_path_factory.mktemp("mixed"))


@pytest.fixture(scope="module", params=["released", "lean"])
def parser(family, request):
    return Parser(family.features, request.param == "lean")


def test_valid_batches_parse_as_the_checker_parses_them(parser):
    @SEEDED
    @given(st.lists(records(parser.features), max_size=3))
    def check(batch):
        assert parser.parse(batch) == [parser.expected(record) for record in batch]

    check()


def test_fields_may_be_missing_empty_or_in_any_order(parser):
    batch = [b"", b";;city=a=b;;item=007;", b"history=3,4;price=-1.5e1;image=_w==", b"item=", b""]
    parsed = parser.parse(batch)
    assert [{key: values for key, values in each.items() if values} for each in parsed] == [
        {},
        {"city": [b"a=b"], "item": [7]},
        {"history": [3, 4], "price": [-15], "image": [b"\xff"]},
        {},
        {},
    ]


def test_malformed_records_are_refused_whichever_feature_is_used(parser):
    @SEEDED
    @given(malformed_records(parser.features), st.sampled_from(list(parser.inputs)))
    def check(record, key):
        with pytest.raises(parser.Refusal, match="bad record: "):
            parser.run(parser.inputs[key].values, [b"item=1", record, b"item=2"])

    check()


def test_the_graph_and_the_checker_agree_on_damaged_records(family, parser):
    rng = random.Random(0)
    pieces = [b"", b"\xff", b"\0", b"==", b"e9", b"e-99", b"0" * 13, b"0" * 26]
    pieces += [bytes([character]) for character in b";=,.+-e 09xA_/\t\r"]
    verdicts = Counter()
    for record in draw_records(family, "usual", 1500):
        at = rng.randrange(len(record) + 1)
        damaged = record[:at] + rng.choice(pieces) + record[at + rng.randrange(3) :]
        try:
            expected = [parser.expected(damaged)]
        except RecordError:
            expected = None
        try:
            parsed = parser.parse([damaged])
        except parser.Refusal:
            parsed = None
        assert parsed == expected, damaged
        verdicts[parsed is None] += 1
    assert min(verdicts[True], verdicts[False]) > 200


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("no_fields", "not key=values.*hello"),
        ("unknown_key", "unknown key.*history.*unknown=1"),
        ("repeated_key", "repeated.*price=0.5"),
        ("too_many_values", "more values than slots.*history=0,0"),
        ("empty_value", "is empty.*numbers=0.5,,0.5"),
        ("not_finite", "not a finite.*price=nan"),
        ("id_out_of_range", "out of range.*item=50"),
        ("not_base64", "base64.*image=AA"),
    ],
)
def test_a_refusal_names_the_fault_and_shows_the_field(parser, fault, message):
    with pytest.raises(parser.Refusal) as refusal:
        parser.parse([b"price=1;item=1;history=1,2", refusals(parser.features)[fault]])
    refusal.match(f"bad record: .*{message}")


def test_more_features_add_no_ops_and_none_that_contracts_count():
    def ops(count):
        kinds = ("id", "float", "string", "bytes")
        features = [Feature(f"{kind}{n}", kind, buckets=9) for kind in kinds for n in range(count)]
        return Counter(op.type for op in Parser(features).graph.get_operations())

    few = ops(1)
    assert ops(10) == few
    counted = ("Sparse", "MatMul", "BiasAdd", "DynamicStitch")
    assert [op for op in few if any(part in op for part in counted)] == []


def test_lookups_keep_slots_and_rows_and_give_zeros_for_what_is_empty(parser):
    from recqual.worker.model import inputs

    item, history, city = (parser.inputs[key] for key in ("item", "history", "city"))
    with parser.graph.as_default():
        tables = [inputs.table(item.feature), inputs.table(city.feature)]
        tensors = {
            "item": inputs.pooled(item),
            "mean": inputs.pooled(history),
            "by_slot": inputs.by_slot(history),
            "dense": inputs.flat_slots(history, sparse=False),
            "sparse": inputs.densified(inputs.flat_slots(history, sparse=True)),
            "mask": inputs.mask(history),
            "numbers": inputs.padded(parser.inputs["numbers"]),
            "raw": inputs.padded(city),
            "city": inputs.pooled(city),
        }
        hashed = city.ids()
    parser.session.run([table.initializer for table in tables])
    items, cities = parser.session.run(tables)

    batch = [b"", b"item=49;history=49,3;numbers=1,2;city=Oslo", b""]
    got = parser.run(tensors, batch)
    slots = np.vstack([items[[49, 3]], np.zeros((3, 2))])
    expected = {
        "item": items[49],
        "mean": items[[49, 3]].mean(axis=0),
        "by_slot": slots,
        "dense": slots.ravel(),
        "sparse": slots.ravel(),
        "mask": [1, 1, 0, 0, 0],
        "numbers": [1, 2, 0],
        "city": cities[parser.run(hashed, batch)[0]],
    }
    assert got["raw"].tolist() == [[b""], [b"Oslo"], [b""]]
    for name, row in expected.items():
        np.testing.assert_allclose(got[name], [np.zeros_like(row), row, np.zeros_like(row)], 1e-6)
    for size in (0, 2):
        for name, value in parser.run(tensors, [b""] * size).items():
            assert list(value.shape) == [size, *tensors[name].shape[1:]]
            assert not value.any()
