"""The model that a run uses, wherever it is from, and the entries of it and of its variants."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recqual.analysis.graph import Graph, find_model, find_saved_model, read_graph
from recqual.analysis.statistics.intervals import mean_interval
from recqual.analysis.storage import storage
from recqual.builders.cache import Receipt, version_of
from recqual.builders.environment import Interpreters
from recqual.builders.model import Build, build_model, work_of
from recqual.builders.run_inputs import model_files, record_supplied
from recqual.builders.store.fetching import fetch
from recqual.builders.variant_label import read_label
from recqual.builders.variants import recipe_of
from recqual.builders.work import variant_work, work_by_text
from recqual.core.config.variants import describe_variant
from recqual.core.errors import Unavailable
from recqual.core.family import Family
from recqual.core.results.entries import InventoryRow, ModelUsed, OpRow, StorageRow, VariantUsed
from recqual.core.results.input_files import sha256
from recqual.hosts.host import Host
from recqual.worker.features import Feature, Fill
from recqual.worker.runtime import is_onnx


@dataclass(frozen=True)
class UsedModel:
    read: Graph | None  # None for ONNX Runtime
    entry: ModelUsed

    @property
    def graph(self) -> Graph:
        if self.read is None:
            raise Unavailable("the model is for ONNX Runtime, and has no graph of TensorFlow")
        return self.read

    @property
    def path(self) -> Path:
        return Path(self.entry.path)


def original_model(host: Host, family: Family, builder: Interpreters) -> UsedModel:
    if supplied := host.settings.saved_model:
        path = find_model(supplied)
        facts = _supplied(host, family, path)
        if is_onnx(path):
            return UsedModel(None, _entry(host, family, path, facts))
    elif fetched := fetch(host, family, "model"):
        path, facts = fetched
    else:
        build = build_model(host, family, builder.build, builder.build_container)
        path, facts = build.saved_model, _built(family, build.receipt)
    graph = read_graph(path)
    if label := read_label(path):
        description = describe_variant(label.name, label.prune_pct)
        facts |= {"variant": label.name, "variant_description": description}
    return _used(host, family, graph, facts)


def _supplied(host: Host, family: Family, path: Path) -> dict[str, Any]:
    return {"origin": "supplied", "work": record_supplied(host, family, "model", model_files(path))}


def _built(family: Family, receipt: Receipt) -> dict[str, Any]:
    work, former = work_of(family, receipt.get("draws")), work_by_text(receipt)
    return {
        "origin": "built",
        "work": work,
        "work_by_text": None if former == work else former,
        "build_command": _build_command(family),
        "training": receipt["training"],
        "deviations": family.declaration.all_deviations(),
        "parser_share": mean_interval(shares) if (shares := receipt.get("parser_shares")) else None,
    }


def _build_command(family: Family, *options: str) -> str:
    return family.command("build", *(["--named-inputs"] if family.inputs else []), *options)


def built_variant(family: Family, original: ModelUsed, build: Build) -> VariantUsed:
    recipe = build.receipt["recipe"]
    name, prune_pct = recipe["name"], recipe["prune_pct"]
    options = ["--variant", name, *(["--prune", f"{prune_pct:g}"] if prune_pct else [])]
    return VariantUsed(
        host=original.host,
        model=family.name,
        name=name,
        description=describe_variant(name, prune_pct),
        path=str(build.saved_model),
        work=variant_work(original.work, recipe),
        bytes=sum(build.receipt["files"].values()),
        prune_pct=prune_pct,
        changed=build.receipt["changed"],
        left=build.receipt["left"],
        build_command=original.build_command and _build_command(family, *options),
    )


def own_variant(host: Host, family: Family, name: str) -> VariantUsed:
    path = find_saved_model(host.settings.own_variants[name])
    files = model_files(path)
    return VariantUsed(
        host=host.name,
        model=family.name,
        name=name,
        description=describe_variant(name, None),
        origin="supplied",
        path=str(path),
        work=version_of(list(map(sha256, files))) if host.settings.hash else None,
        bytes=sum(file.stat().st_size for file in files),
    )


def in_place_of_original(
    host: Host, family: Family, original: ModelUsed | None, variant: VariantUsed, graph: Graph
) -> UsedModel:
    """The original's training figures are not the variant's, and are left out."""
    if original is None:
        facts = _supplied(host, family, graph.path)
    else:
        kept = ("origin", "source", "deviations", "parser_share")
        facts = {name: getattr(original, name) for name in kept}
        recipe = recipe_of(variant.name, host.settings.prune)
        facts["work_by_text"] = variant_work(original.work_by_text, recipe)
    facts |= {"work": variant.work, "build_command": variant.build_command}
    facts |= {"variant": variant.name, "variant_description": variant.description}
    return _used(host, family, graph, facts)


def _used(host: Host, family: Family, graph: Graph, facts: dict[str, Any]) -> UsedModel:
    """`facts` say where it is from. The graph and the family give the rest of its entry."""
    is_variant = "variant" in facts
    stored, expected = storage(graph), family.declaration.contract.ops
    live, dead = graph.op_counts, Counter(node.op for node in graph.dead())
    # A contract does not count what turns a variant's rows back into floats.
    decoding = Counter(node.op for node in graph.decoding if is_variant and node.op in expected)
    of_graph = {
        "built_with": graph.tensorflow_version,
        "ops": [
            OpRow(op=op, expected=expected.get(op), live=live[op] - decoding[op], dead=dead[op])
            for op in dict.fromkeys([*expected, *sorted(live)])
        ],
        "storage": [
            StorageRow(name=s.name, shape=list(s.shape or ()), bytes=s.bytes, is_table=s.is_table)
            for s in stored.items
        ],
        "variable_file_bytes": stored.file_bytes,
    }
    return UsedModel(graph, _entry(host, family, graph.path, facts | of_graph))


def _entry(host: Host, family: Family, path: Path, facts: dict[str, Any]) -> ModelUsed:
    return ModelUsed(
        host=host.name,
        model=family.name,
        description=family.declaration.description,
        overrides=list(family.overrides),
        takes_tensors=bool(family.inputs),
        inventory=inventory(family) if family.is_declared else [],
        path=str(path),
        **facts,
    )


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
