"""What `pytest -m contract` leaves out: bad files, and the other two architectures."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from recqual import DataEntry
from recqual.analysis.records import parse_record
from recqual.builders.entries import request_of, sound_features
from recqual.builders.strategies import refusals
from recqual.builders.tsv import draw_records
from recqual.core.config.data_entries import exhibit
from recqual.core.config.family import PACKAGED_ZOO, load_family
from recqual.core.errors import InputError

FAMILY = load_family(PACKAGED_ZOO / "imagenet_cnn")
# The graphs alone: VGG16's weights would take half a gigabyte.
SCRIPT = """
import collections, json, sys
from recqual.worker.runtime import import_tensorflow
import_tensorflow()
from recqual.worker.features import Feature
from recqual.worker.model.graph import Blueprint, load_network, make_model
found, features = {}, [Feature(**json.loads(sys.argv[2]))]
for name in ("vgg16", "googlenet"):
    settings = {"architecture": name, "classes": 1000}
    blueprint = Blueprint(load_network(sys.argv[1]), features, settings, 1)
    graph = make_model(blueprint, training=False).graph
    ops = collections.Counter(op.type for op in graph.get_operations())
    found[name] = ops, sum(v.shape.num_elements() for v in graph.get_collection("variables"))
print(json.dumps(found))
"""


def picture(kind):
    file = io.BytesIO()
    Image.effect_mandelbrot((90, 60), (-2, -1, 1, 1), 50).save(file, kind)
    return file.getvalue()


@pytest.mark.parametrize(
    "raw",
    [b"", b"text", picture("GIF"), picture("JPEG")[:-200], picture("PNG")[:-12]],
    ids=["empty", "text", "gif", "cut jpeg", "png without its end"],
)
def test_an_unreadable_file_is_named(raw):
    with pytest.raises(InputError, match=r"cats/1\.jpg cannot become a request"):
        request_of(FAMILY.benchmark, raw, "cats/1.jpg")


def test_a_numbered_folder_is_a_label():
    names = ["207/a.jpg", "cats/a.jpg", "a.jpg", "2024/a.jpg"]
    assert [FAMILY.benchmark.label(name, b"") for name in names] == [207, None, None, None]


def test_a_response_shows_the_picture_and_its_top_five():
    response = {"probabilities": np.array([0.1, 0.4, 0.0, 0.2, 0.25, 0.05])}
    (shown,) = exhibit(FAMILY, "show_response", DataEntry("a", picture("PNG"), b""), response)
    image, top, caveat = shown.pieces
    assert image.jpeg
    assert [line.split(":")[0][6:] for line in top.text.splitlines()] == list("14305")
    assert "weights are random" in caveat.text


def test_the_contract_draws_real_pictures():
    drawn = draw_records(FAMILY, "pictures", 6)
    beside_a_fault = refusals(sound_features(FAMILY))["unknown_key"].split(b";")[0]
    assert len(set(drawn)) > 1
    for record in (*drawn, beside_a_fault):
        (file,) = parse_record(record, FAMILY.features)["image"]
        assert Image.open(io.BytesIO(file)).format in ("JPEG", "PNG")


def test_the_other_architectures_keep_the_contract(pytestconfig):
    pytestconfig.addinivalue_line("markers", "contract")  # the family's tests bear it
    feature = json.dumps(vars(FAMILY.features[0]))
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, FAMILY.folder, feature])
    stated, found = FAMILY.module("test_architecture"), json.loads(output)
    assert len(found) == 2
    for name, (ops, parameters) in found.items():
        wanted = FAMILY.declaration.contract.ops | stated.OPS[name]
        assert {op: ops.get(op, 0) for op in wanted} == wanted
        assert parameters == stated.PARAMETERS[name]
