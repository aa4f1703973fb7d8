"""A family's network behind the parser, in a graph of its own."""

from __future__ import annotations

import importlib.util
import os
from typing import Any, Callable, Dict, Mapping, NamedTuple, Sequence

import tensorflow.compat.v1 as tf

from recqual.worker.features import Feature
from recqual.worker.model.parser import Input, parse

INPUT = "model_input"


class Blueprint(NamedTuple):
    """All that it takes to make a family's graph."""

    # `build(inputs, settings, training)` of network.py. It returns the outputs by name.
    network: Callable[..., Mapping[str, tf.Tensor]]
    features: Sequence[Feature]
    settings: Mapping[str, Any]
    seed: int


class Model(NamedTuple):
    graph: tf.Graph
    inputs: dict[str, tf.Tensor]
    outputs: dict[str, tf.Tensor]

    @property
    def records(self) -> tf.Tensor:
        return self.inputs[INPUT]


class Placeholders(Dict[str, Input]):
    """What a twin's network gets in place of parsed features. It says which tensors it takes."""

    def __init__(self) -> None:
        super().__init__()
        self.fed: dict[str, tf.Tensor] = {}


def load_network(folder: str) -> Callable[..., Mapping[str, tf.Tensor]]:
    path = os.path.join(folder, "network.py")
    spec = importlib.util.spec_from_file_location("recqual_network", path)
    if not os.path.isfile(path) or spec is None or spec.loader is None:
        raise ValueError(f"{path}: no such file; a family's graph comes from its network.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    network: Callable[..., Mapping[str, tf.Tensor]] | None = getattr(module, "build", None)
    if network is None:
        raise ValueError(f"{path}: define build(inputs, settings, training) in it")
    return network


def blueprint_of(job: Mapping[str, Any]) -> Blueprint:
    features = [Feature(**declared) for declared in job["features"]]
    return Blueprint(load_network(job["family"]), features, job["network"], job["seed"])


def make_model(blueprint: Blueprint, training: bool, has_parser: bool = True) -> Model:
    with tf.Graph().as_default() as graph:
        tf.set_random_seed(blueprint.seed)
        placeholders = Placeholders()
        inputs: Mapping[str, Input] = placeholders
        if has_parser:
            records = placeholders.fed[INPUT] = tf.placeholder(tf.string, [None], name=INPUT)
            inputs = parse(records, blueprint.features, bool(blueprint.settings.get("lean_parser")))
        # The scope keeps the outputs' own names free.
        with tf.name_scope("network"):
            outputs = blueprint.network(inputs, blueprint.settings, training)
        named = {name: tf.identity(outputs[name], name=name) for name in sorted(outputs)}
    return Model(graph, placeholders.fed, named)
