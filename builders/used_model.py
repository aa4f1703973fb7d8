"""The model that a run uses, wherever it is from, and the entries of it and of its variants."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from recqual.analysis.graph import Graph, find_saved_model, read_graph
from recqual.analysis.statistics.intervals import mean_interval
from recqual.analysis.storage import storage
from recqual.builders.cache import version_of
from recqual.builders.environment import Interpreters
from recqual.builders.model import Build, build_model, work_of
from recqual.builders.run_inputs import model_files, record_supplied
from recqual.builders.store.fetching import fetch
from recqual.builders.variant_label import read_label
from recqual.builders.variants import recipe_of
from recqual.builders.work import variant_work, work_by_text
from recqual.core.config.variants import describe_variant
from recqual.core.family import Family
from recqual.core.results.entries import InventoryRow, ModelUsed, OpRow, StorageRow, VariantUsed
from recqual.core.results.input_files import sha256
from recqual.hosts.host import Host
from recqual.worker.features import Feature, Fill


@dataclass(frozen=True)
class UsedModel:
    graph: Graph
    entry: ModelUsed


def original_model(host: Host, family: Family, builder: Interpreters) -> UsedModel:
    supplied = host.settings.saved_model
    fetched = None if supplied else fetch(host, family, "model")
    build = former = None
    if supplied:
        path = find_saved_model(supplied)
        work = record_supplied(host, family, "model", model_files(path))
    elif fetched:
        path, work = fetched.path, fetched.work
    else:
        build = build_model(host, family, builder.build, builder.build_container)
        path, work = build.saved_model, work_of(family, build.receipt.get("draws"))
        former = work_by_text(build.receipt)
    graph, label = read_graph(path), read_label(path)
    shares = build and build.receipt.get("parser_shares")
    entry = ModelUsed(
        origin="built" if build else "fetched" if fetched else "supplied",
        source=fetched.source if fetched else None,
        work=work,
        work_by_text=None if former == work else former,
        build_command=family.command("build") if build else None,
        training=build.receipt["training"] if build else None,
        deviations=family.declaration.all_deviations() if build else [],
        parser_share=mean_interval(shares) if shares else None,
        variant=label and label.name,
        variant_description=label and describe_variant(label.name, label.prune_pct),
        **_facts(host, graph, family, is_variant=label is not None),
    )
    return UsedModel(graph, entry)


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
        build_command=original.build_command and family.command("build", *options),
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
) -> ModelUsed:
    """The original's training figures are not the variant's, and are left out."""
    if original is None:
        record_supplied(host, family, "model", model_files(graph.path))
    recipe = recipe_of(variant.name, host.settings.prune)
    return ModelUsed(
        origin=original.origin if original else "supplied",
        source=original.source if original else None,
        work=variant.work,
        work_by_text=variant_work(original.work_by_text, recipe) if original else None,
        build_command=variant.build_command,
        deviations=original.deviations if original else [],
        parser_share=original.parser_share if original else None,
        variant=variant.name,
        variant_description=variant.description,
        **_facts(host, graph, family, is_variant=True),
    )


def _facts(host: Host, graph: Graph, family: Family, is_variant: bool) -> dict[str, Any]:
    stored, expected = storage(graph), family.declaration.contract.ops
    live, dead = graph.op_counts, Counter(node.op for node in graph.dead())
    # A contract does not count what turns a variant's rows back into floats.
    decoding = Counter(node.op for node in graph.decoding if is_variant and node.op in expected)
    return {
        "host": host.name,
        "model": family.name,
        "description": family.declaration.description,
        "overrides": list(family.overrides),
        "inventory": inventory(family),
        "path": str(graph.path),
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
