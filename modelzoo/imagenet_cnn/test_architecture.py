"""Each architecture has its published layers, and the decoder takes every kind of picture."""

import base64
import io
import math

import numpy as np
import pytest
from PIL import Image

from recqual.analysis.graph import Graph
from recqual.analysis.storage import storage
from recqual.core.family import Family
from recqual.serving.predictor import Predictor, Refused

pytestmark = pytest.mark.contract

# With 1000 classes. AlexNet has its two groups; GoogLeNet lacks its side classifiers.
PARAMETERS = {"alexnet": 60_965_224, "vgg16": 138_357_544, "googlenet": 6_998_552}
DENSE = {
    "alexnet": [(6 * 6 * 256, 4096), (4096, 4096)],
    "vgg16": [(7 * 7 * 512, 4096), (4096, 4096)],
    "googlenet": [],
}
LAST_WIDTH = {"alexnet": 4096, "vgg16": 4096, "googlenet": 1024}
OPS = {
    "alexnet": {"Conv2D": 2 + 3 * 2, "MaxPool": 3, "AvgPool": 0, "LRN": 2, "MatMul": 3},
    "vgg16": {"Conv2D": 13, "MaxPool": 5, "AvgPool": 0, "LRN": 0, "MatMul": 3},
    "googlenet": {"Conv2D": 3 + 9 * 6, "MaxPool": 4 + 9, "AvgPool": 1, "LRN": 2, "MatMul": 1},
}
# Size, channels in, channels out. For GoogLeNet, those before its inception modules.
FILTERS = {
    "alexnet": [(11, 3, 96), (3, 256, 384), *[(5, 48, 128), (3, 192, 192), (3, 192, 128)] * 2],
    "vgg16": [
        *[(3, 3, 64), (3, 64, 64), (3, 64, 128), (3, 128, 128), (3, 128, 256), (3, 256, 512)],
        *[(3, 256, 256)] * 2,
        *[(3, 512, 512)] * 5,
    ],
    "googlenet": [(7, 3, 64), (1, 64, 64), (3, 64, 192)],
}


def test_the_layers_are_the_published_ones(graph: Graph, family: Family) -> None:
    """The op counts, the weights' shapes and the number of parameters are the architecture's."""
    name, classes = (family.declaration.network[key] for key in ("architecture", "classes"))
    assert {op: len(graph.live(op)) for op in OPS[name]} == OPS[name]
    shapes = {each.name: each.shape or () for each in storage(graph).items}
    filters = [s for key, s in shapes.items() if len(s) == 4 and "inception" not in key]
    assert sorted(filters) == sorted((size, size, *channels) for size, *channels in FILTERS[name])
    dense = [*DENSE[name], (LAST_WIDTH[name], classes)]
    assert sorted(s for s in shapes.values() if len(s) == 2) == sorted(dense)
    for_more_classes = (classes - 1000) * (LAST_WIDTH[name] + 1)
    assert sum(map(math.prod, shapes.values())) == PARAMETERS[name] + for_more_classes


def test_a_picture_scores_alike_however_it_is_stored(predict: Predictor) -> None:
    """Grey, 16-bit grey, palette, alpha and JPEG files score as their pixels do in RGB."""
    grey = Image.fromarray(np.random.default_rng(0).integers(256, size=(5, 9), dtype=np.uint8))
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    stored = [grey.convert(mode) for mode in ("RGB", "L", "P", "LA", "RGBA")]
    scores = predict([record(each, "PNG") for each in (*stored, deep)])["probabilities"]
    assert np.abs(scores - scores[0]).max() < 1e-5
    dot = Image.new("L", (1, 1), 200)
    jpeg, png = predict([record(dot, "JPEG"), record(dot, "PNG")])["probabilities"]
    assert np.abs(jpeg - png).max() < 1e-5 < np.abs(png - scores[0]).max()


def test_a_record_without_a_picture_is_refused(predict: Predictor) -> None:
    """An empty image, or bytes that are no picture, refuse their batch."""
    good = record(Image.new("RGB", (8, 8)), "PNG")
    for bad in (b"image=", b"image=AAAA"):
        with pytest.raises(Refused):
            predict([bad, good])


def record(picture: Image.Image, kind: str) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind)
    return b"image=" + base64.urlsafe_b64encode(file.getvalue())
