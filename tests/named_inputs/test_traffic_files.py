"""Every form of traffic becomes the tensors that TensorFlow itself makes of the same values."""

import gzip
import shutil
import tracemalloc

import numpy as np
import pytest

from recqual.analysis.graph import read_graph
from recqual.analysis.labelled import read_labelled
from recqual.builders.traffic import converting, signature
from recqual.builders.traffic.converting import convert, records_of
from recqual.core.config.workspace import Workspace
from recqual.core.errors import InputError
from recqual.serving.client import tensor_file
from recqual.worker.brpc.tensors import pack_tensors, tensor_of, unpack_tensors
from recqual.worker.tfserving.messages import message

PLAIN = signature.of_dense_inputs(
    "model",
    {
        "price": ("", "float32", [None]),
        "item": ("", "int64", [None, 1]),
        "city": ("", "string", [None]),
        "seen": ("", "int32", [None, None]),
    },
    ["score"],
)
CSV = "price,item,city,seen,label\n1.5,7,Oslo,1|2,1\n,,,,0\n-2,9007199254740993,Bergen,3,0\n"
WANTED = {
    "price": [1.5, 0, -2],
    "item": [[7], [0], [9007199254740993]],
    "city": [b"Oslo", b"", b"Bergen"],
    "seen": [[1, 2], [0, 0], [3, 0]],
}


@pytest.fixture
def read(tmp_path):
    def converted(source, inputs=PLAIN):
        if isinstance(source, str | bytes):
            content, source = source, tmp_path / "traffic.csv"
            source.write_bytes(content.encode() if isinstance(content, str) else content)
        return convert(Workspace(tmp_path), source, inputs)

    return converted


def arrays_of(converted):
    found = converted.inputs.arrays(list(records_of(converted)))
    return {key: array.tolist() for key, array in found.items()}


@pytest.mark.parametrize(
    "name",
    ["traffic.csv", "traffic.npz", "compressed.npz", "warmup"]
    + [f"traffic.tfrecord{ending}" for ending in ("", ".gz", ".z")],
)
def test_each_format_gives_dense_sparse_ragged_and_scalar_inputs(signatures, read, name):
    converted = read(signatures / name, signature.of_export(read_graph(signatures / "mixed")))
    with np.load(signatures / "traffic.npz") as saved:
        wanted = {key: saved[key] for key in saved.files if key != "label"}
        labels = saved["label"]
    wanted |= {key: np.char.encode(wanted[key]) for key in ("city", "tags_1")}
    assert arrays_of(converted) == {key: array.tolist() for key, array in wanted.items()}
    assert bool(converted.no_labels) == (name in ("compressed.npz", "warmup"))
    if not converted.no_labels:
        assert (read_labelled(converted.labelled).labels("label") == labels).all()


@pytest.mark.parametrize(
    "name",
    ["traffic.csv", "traffic.tfrecord", "classifier/assets.extra/tf_serving_warmup_requests"],
)
def test_a_model_that_parses_examples_gets_the_fields_that_it_parses(signatures, read, name):
    converted = read(signatures / name, signature.of_export(read_graph(signatures / "classifier")))
    ((key, serialised),) = arrays_of(converted).items()
    examples = [
        message("Example", "tensorflow").FromString(each).features.feature for each in serialised
    ]
    with np.load(signatures / "traffic.npz") as saved:
        assert [each["age"].float_list.value[0] for each in examples] == saved["age"].tolist()
        clicks = [value for each in examples for value in each["clicks"].int64_list.value]
        assert clicks == saved["clicks"].tolist()
    assert (key, {name for each in examples for name in each}) == (
        "inputs",
        {"age", "city", "clicks"},
    )


def test_a_sparse_vector_keeps_the_columns_of_its_values(signatures, read, tmp_path):
    parts = {
        "x/indices": [[0, 7], [0, 99], [2, 0]],
        "x/values": [1.0, 2, 3],
        "x/dense_shape": [3, 100],
    }
    np.savez(tmp_path / "sparse.npz", **parts)
    inputs = signature.of_export(read_graph(signatures / "sparse_vector"))
    assert arrays_of(read(tmp_path / "sparse.npz", inputs)) == parts


@pytest.mark.parametrize(
    "saved",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r").rstrip(),
        CSV.encode("utf-16"),
        gzip.compress(CSV.encode(), mtime=0),
        "sep=;\n" + CSV.replace(",", ";").replace("1.5", "1,5"),
        "Sample of March\n\n" + CSV.replace(",", "\t").replace("\n", "\n\n"),
        CSV.replace(",", " , ").replace("price", "Price"),
        '"' + CSV.replace(",", '","').replace("\n", '"\n"')[:-1],
        "".join(f"{n},{line},\n" for n, line in zip(["", 0, 1, 2], CSV.splitlines(), strict=True)),
        CSV.replace(",7,", ",7.0,").replace(",,,,", "NaN,NULL,,[],"),
        CSV.replace("1|2", '"[1, 2]"').replace("Bergen,3", "Bergen,[3]"),
        CSV.replace("1|2", "1 2"),
        CSV + ",,,,\n,,,,\n",
    ],
)
def test_a_csv_as_people_save_it_gives_the_same_tensors(read, saved):
    converted = read(saved)
    assert arrays_of(converted) == WANTED
    assert read_labelled(converted.labelled).labels("label").tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        (CSV.replace("city", "cty"), ["`city`", "`cty`"]),
        (CSV.partition("\n")[2], [":1:", "header"]),
        (CSV.replace(",", ";").replace(";7;", ";7.000;"), [":2 ", "`item`", "thousands"]),
        (CSV.replace(",", ";").replace("1.5", "1,5").replace("-2", "2.500"), [":4 ", "`price`"]),
        (CSV.replace("label", "item"), [":1:", "two columns", "`item`"]),
        (CSV.replace("-2,", "cheap,"), [":4 (row 3)", "`price`", "'cheap'", "float32"]),
        (CSV.replace(",7,", ",7.5,"), [":2 (row 1)", "`item`", "int64"]),
        (CSV.replace(",7,", ",1.2E+05,"), [":2 ", "`item`", "spreadsheet"]),
        (CSV.replace("Bergen,3", "Bergen,3000000000"), [":4 ", "`seen`", "int32"]),
        (CSV.replace("1.5", "1e39"), [":2 ", "`price`", "float32"]),
        (CSV.replace("1.5", '"1,5"'), [":2 ", "`price`", "decimal point"]),
        (CSV.replace("Oslo", "Oslo,Norway"), [":2:", "6 cells"]),
        (CSV[:-12], [":4:", "cells"]),
        (CSV.replace("Oslo", '"Oslo'), [":2:", "quote"]),
        (CSV.replace("Oslo", "Tromsø").encode("cp1252"), [":2 ", "`city`", "UTF-8"]),
        (CSV.partition("\n")[0], ["no rows"]),
        ("", ["empty"]),
        (b"PAR1\x15\x04", ["Parquet"]),
        (gzip.compress(CSV.encode(), mtime=0)[:-20], ["cut short"]),
    ],
)
def test_a_bad_csv_is_refused_with_its_row_and_input(read, saved, words):
    with pytest.raises(InputError) as refusal:
        read(saved)
    assert [word for word in ["traffic.csv", *words] if word not in str(refusal.value)] == []


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"city": [1, 2, 3]}, ["row 1", "`city`", "strings"]),
        ({"item": [1, 2.5, 3]}, ["row 2", "`item`", "int64"]),
        ({"price": [[1, 2]] * 3}, ["row 1", "`price`", "2 values"]),
        ({"price": [1, 2]}, ["`price`", "2 rows"]),
        ({"label": [1, 0]}, ["`label`", "3 rows"]),
        ({"city": np.array(["a", "b", "c"], object)}, ["`city`", "pickled"]),
    ],
)
def test_a_bad_npz_is_refused(read, tmp_path, changed, words):
    np.savez(tmp_path / "traffic.npz", **WANTED | changed)
    with pytest.raises(InputError) as refusal:
        read(tmp_path / "traffic.npz")
    assert [word for word in words if word not in str(refusal.value)] == []


def test_a_tfrecord_that_is_cut_or_lacks_an_input_is_refused(signatures, read, tmp_path):
    with pytest.raises(InputError, match=r"no column .*`price`"):
        read(signatures / "traffic.tfrecord")
    cut = shutil.copy(signatures / "traffic.tfrecord", tmp_path / "cut")
    cut.write_bytes(cut.read_bytes()[:-3])
    with pytest.raises(InputError, match="record 150 is damaged"):
        read(cut, signature.of_export(read_graph(signatures / "mixed")))


def test_a_file_that_is_saved_again_is_read_again(read):
    assert arrays_of(read(CSV))["price"][0] == 1.5
    assert arrays_of(read(CSV.replace("1.5", "2.5")))["price"][0] == 2.5


def test_a_record_is_named_by_its_line_in_the_users_file(read):
    records = records_of(read("title\n" + CSV.replace("\n", "\n\n").replace("Oslo", '"Os\nlo"')))
    assert [records.line_number(row) for row in range(3)] == [4, 7, 9]


def test_memory_does_not_grow_with_the_file_and_a_huge_one_is_cut(read, tmp_path, monkeypatch):
    peaks = []
    for rows in 10_000, 40_000:
        (path := tmp_path / f"{rows}.csv").write_text(CSV + f"1,2,{'x' * 100},3,\n" * rows)
        tracemalloc.start()
        assert not read(path).is_cut
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
    monkeypatch.setattr(converting, "MOST_BYTES", 1000)
    path.touch()
    assert read(path).is_cut


def test_a_load_sends_the_tensors_of_its_rows(signatures, read, monkeypatch):
    """Across blocks, and round the end of the file."""
    monkeypatch.setattr("recqual.analysis.tsv.CHUNK_ROWS", 16)
    converted = read(
        signatures / "traffic.csv", signature.of_export(read_graph(signatures / "mixed"))
    )
    records, inputs = records_of(converted), converted.inputs
    file = tensor_file.TensorFile(tensor_file.beside(records, inputs))
    for first, size in [(0, 1), (15, 2), (7, 64), (149, 400)]:
        sent, wanted = (
            unpack_tensors(file.message(first, size)),
            inputs.arrays(records.batch(first, size)),
        )
        assert {k: (v.dtype, v.tolist()) for k, v in sent.items()} == {
            k: (v.dtype, v.tolist()) for k, v in wanted.items()
        }


def test_a_damaged_message_is_refused():
    arrays = {"a": np.arange(3), "b": np.array([b"", b"\0x"], object), "c": np.zeros((0, 2), bool)}
    packed = pack_tensors({key: tensor_of(array) for key, array in arrays.items()})
    assert unpack_tensors(packed, as_text=True)["b"].tolist() == ["", "\0x"]
    pointers = packed.replace(b'"int64"', b'"O"    ')
    for damaged in [packed + b"x", pointers, *(packed[:end] for end in range(len(packed)))]:
        with pytest.raises(ValueError, match="tensors"):
            unpack_tensors(damaged)
