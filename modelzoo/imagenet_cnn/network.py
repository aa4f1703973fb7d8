"""AlexNet, VGG16 and GoogLeNet as they run for inference, behind a picture decoder."""

from __future__ import annotations

import math
import zlib
from typing import Any, Mapping

import tensorflow.compat.v1 as tf

from recqual.worker.model.layers import add_bias
from recqual.worker.model.parser import Input

# Keeps the spread of values through a ReLU, given weights that sum to zero.
_GAIN = 2 / (1 - 1 / math.pi)


def build(
    inputs: Mapping[str, Input], settings: Mapping[str, Any], training: bool
) -> dict[str, tf.Tensor]:
    name = settings["architecture"]
    if name not in _ARCHITECTURES:
        raise ValueError(f"architecture must be one of {', '.join(_ARCHITECTURES)}, not {name}")
    side, body = _ARCHITECTURES[name]
    features = body(_decoded(inputs["image"], side))
    # Logits of one size for any picture: the softmax is then neither flat nor saturated.
    features *= tf.rsqrt(tf.reduce_mean(tf.square(features), 1, keepdims=True) + 1e-12)
    return {"probabilities": tf.nn.softmax(_dense(features, settings["classes"], "classifier"))}


def _decoded(image: Input, side: int) -> tf.Tensor:
    """[batch, side, side, 3], from -1 to 1."""

    def one(file: tf.Tensor) -> tf.Tensor:
        pixels = tf.image.decode_jpeg(file, channels=3, dct_method="INTEGER_ACCURATE")
        return tf.image.resize_bilinear(pixels[None], [side, side], half_pixel_centers=True)[0]

    # Without it, a record that lacks its picture would get the next one's scores.
    complete = tf.raw_ops.Assert(
        condition=tf.equal(tf.size(image.values), image.batch_size),
        data=["bad record: it has no image"],
    )
    with tf.control_dependencies([complete]):
        files = tf.identity(image.values)
    tf.disable_control_flow_v2()  # the older loop is one that every TensorFlow loads
    return tf.map_fn(one, files, tf.float32, back_prop=False) / 127.5 - 1


def _weights(name: str, shape: list[int]) -> tf.Tensor:
    """Each unit's sum to zero. Otherwise depth would give all pictures the same scores."""
    limit = math.sqrt(3 * _GAIN / tf.TensorShape(shape[:-1]).num_elements())
    drawn = tf.random_uniform(shape, -limit, limit, seed=zlib.crc32(name.encode()))
    centred = drawn - tf.reduce_mean(drawn, list(range(len(shape) - 1)))
    return tf.get_variable(f"{name}/weights", initializer=centred, use_resource=False)


def _dense(x: tf.Tensor, width: int, name: str) -> tf.Tensor:
    return add_bias(tf.matmul(x, _weights(name, [int(x.shape[-1]), width])), name)


def _conv(
    x: tf.Tensor, size: int, width: int, name: str, stride: int = 1, padding: str = "SAME"
) -> tf.Tensor:
    weights = _weights(name, [size, size, int(x.shape[-1]), width])
    return tf.nn.relu(add_bias(tf.nn.conv2d(x, weights, [1, stride, stride, 1], padding), name))


def _halved_conv(x: tf.Tensor, size: int, width: int, name: str) -> tf.Tensor:
    """Two groups, each of which sees half of the channels."""
    halves = enumerate(tf.split(x, 2, axis=3))
    return tf.concat([_conv(half, size, width // 2, f"{name}/{n}") for n, half in halves], 3)


def _pool(x: tf.Tensor, size: int = 3, stride: int = 2, padding: str = "VALID") -> tf.Tensor:
    return tf.nn.max_pool(x, [1, size, size, 1], [1, stride, stride, 1], padding)


def _normalised(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.lrn(x, depth_radius=2, alpha=2e-5, beta=0.75)


def _fully_connected(x: tf.Tensor) -> tf.Tensor:
    x = tf.reshape(x, [-1, x.shape[1:].num_elements()])
    return tf.nn.relu(_dense(tf.nn.relu(_dense(x, 4096, "fc6")), 4096, "fc7"))


def _alexnet(x: tf.Tensor) -> tf.Tensor:
    x = _pool(_normalised(_conv(x, 11, 96, "conv1", stride=4, padding="VALID")))
    x = _pool(_normalised(_halved_conv(x, 5, 256, "conv2")))
    x = _halved_conv(_conv(x, 3, 384, "conv3"), 3, 384, "conv4")
    return _fully_connected(_pool(_halved_conv(x, 3, 256, "conv5")))


def _vgg16(x: tf.Tensor) -> tf.Tensor:
    for block, (width, depth) in enumerate([(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)], 1):
        for layer in range(1, depth + 1):
            x = _conv(x, 3, width, f"conv{block}_{layer}")
        x = _pool(x, 2)
    return _fully_connected(x)


# The widths of 1×1; of 3×3 and its reduction; of 5×5 and its reduction; of the pool's projection.
_INCEPTIONS = {
    "3a": (64, 128, 96, 32, 16, 32),
    "3b": (128, 192, 128, 96, 32, 64),
    "4a": (192, 208, 96, 48, 16, 64),
    "4b": (160, 224, 112, 64, 24, 64),
    "4c": (128, 256, 128, 64, 24, 64),
    "4d": (112, 288, 144, 64, 32, 64),
    "4e": (256, 320, 160, 128, 32, 128),
    "5a": (256, 320, 160, 128, 32, 128),
    "5b": (384, 384, 192, 128, 48, 128),
}


def _inception(x: tf.Tensor, name: str, widths: tuple[int, ...]) -> tf.Tensor:
    one, three, three_in, five, five_in, projection = widths
    branches = [
        _conv(x, 1, one, f"{name}/1x1"),
        _conv(_conv(x, 1, three_in, f"{name}/3x3_reduce"), 3, three, f"{name}/3x3"),
        _conv(_conv(x, 1, five_in, f"{name}/5x5_reduce"), 5, five, f"{name}/5x5"),
        _conv(_pool(x, stride=1, padding="SAME"), 1, projection, f"{name}/pool_projection"),
    ]
    return tf.concat(branches, 3)


def _googlenet(x: tf.Tensor) -> tf.Tensor:
    """Without the two side classifiers, which serve only in training."""
    x = _normalised(_pool(_conv(x, 7, 64, "conv1", stride=2), padding="SAME"))
    x = _normalised(_conv(_conv(x, 1, 64, "conv2_reduce"), 3, 192, "conv2"))
    for name, widths in _INCEPTIONS.items():
        x = _pool(x, padding="SAME") if name.endswith("a") else x
        x = _inception(x, f"inception_{name}", widths)
    return tf.reshape(tf.nn.avg_pool(x, [1, 7, 7, 1], [1, 1, 1, 1], "VALID"), [-1, 1024])


# Each with the side of its input, in pixels.
_ARCHITECTURES = {
    "alexnet": (227, _alexnet),
    "vgg16": (224, _vgg16),
    "googlenet": (224, _googlenet),
}
