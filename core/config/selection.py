"""From settings to families, cases and modes, refusing what does not go together."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recqual.analysis.graph import find_model, find_saved_model, read_graph
from recqual.analysis.labelled import read_labelled
from recqual.core.config.configuration import Configuration
from recqual.core.config.declaration import Contract, Declaration
from recqual.core.config.family import (
    DEFAULT_MODEL,
    UnknownKey,
    family_folders,
    find_family,
    load_family,
)
from recqual.core.config.feasibility import check_load, check_threads, require_local_needs
from recqual.core.config.modes import (
    BASELINE,
    BUILT_IN,
    KDNN_SWITCH,
    ONEDNN_OPS,
    ONEDNN_SWITCH,
    SWITCHES_OFF,
    Mode,
    ModeDeclaration,
    endpoint_modes,
    is_on,
)
from recqual.core.config.settings import OPTIONS, Settings
from recqual.core.config.variants import check_own_variants_fit, check_variants
from recqual.core.config.workspace import Workspace
from recqual.core.errors import InputError, suggestion
from recqual.core.family import Family
from recqual.worker.runtime import is_onnx

SUPPLIED = "supplied"
_WARM_UP_RECORDS = "assets.extra/tf_serving_warmup_requests"
_NOT_FOR_ONNX = ("saved_model", "server", "session_config")


@dataclass(frozen=True)
class Selection:
    families: list[Family]
    broken: dict[str, str]  # why each of the other selected families cannot be read
    cases: dict[str, list[str]]  # by family
    modes: list[Mode]  # how recqual itself runs a model
    served_modes: list[Mode]  # what takes the load: the same, or the endpoint


def select(
    configuration: Configuration, contract_alone: bool, check_machine: bool = True
) -> Selection:
    """Without `check_machine`, missing programs and CPUs are left for others to find."""
    settings = configuration.settings
    if settings.saved_model:
        find_model(settings.saved_model)
    if settings.requests and not settings.requests.is_file():
        raise InputError(f"{configuration.place('requests')}: {settings.requests} is not a file.")
    if settings.tsv and settings.requests:
        both = " and ".join(map(configuration.place, ("tsv", "requests")))
        raise InputError(f"{both} each give the load's records. Drop one.")
    if settings.tsv and not settings.tsv.is_file():
        raise InputError(
            f"{configuration.place('tsv')}: {settings.tsv} is not a file. Name the TSV."
        )

    families, broken = choose_families(configuration, contract_alone)
    for family in families:
        family.requests = family.requests or settings.requests
    check_data_folders(configuration, families)
    _check_reference(configuration, len(families) + len(broken))
    check_variants(configuration)
    check_own_variants_fit(configuration, [settings.variant or ""], len(families) + len(broken))
    cases = {family.name: _cases(configuration, family) for family in families}
    for case in set(settings.case or []) - {"all"}:
        if not settings.traffic and not any(case in each for each in cases.values()):
            known = {name for family in families for name in family.cases}
            subject = families[0].name + " has no" if len(families) == 1 else "no family has the"
            raise InputError(f"{subject} case `{case}`. {suggestion(case, known)}")
    families = [family for family in families if cases[family.name]]
    modes = [mode for name in settings.mode for mode in at_each_threads(configuration, name)]
    for mode in modes:
        if mode.saved_model and len(families) + len(broken) > 1:
            raise InputError(
                f"{configuration.place('modes')}.{mode.name}.saved_model is an export of one "
                "model. Name that model in --model."
            )
    if check_machine:
        require_local_needs(configuration, modes)
        if settings.labelled and not any(family.requests for family in families):
            read_labelled(settings.labelled)
    check_load(configuration)
    if settings.fetch and not settings.store:
        raise InputError(f"{configuration.place('fetch')} needs a store. Give --store DIR_OR_URL.")
    if "gate" in configuration.from_options and not settings.has_candidates:
        raise InputError(f"{configuration.place('gate')} compares modes. Name two in --mode.")
    if not settings.endpoint:
        return Selection(families, broken, cases, modes, modes + _control(settings, modes[0]))
    for name in sorted(configuration.from_options & {"mode", "threads", "instances", "control"}):
        raise InputError(
            f"--{name} cannot change a server that already runs. Drop it, or --endpoint."
        )
    return Selection(families, broken, cases, modes, endpoint_modes(settings.endpoint)[:1])


def _control(settings: Settings, first: Mode) -> list[Mode]:
    if not settings.control:
        return []
    name = f"{first.name}-control"
    if name in settings.mode:
        raise InputError(f"--control calls its copy `{name}`. Rename the mode of that name.")
    return [first.model_copy(update={"name": name, "label": name, "is_control": True})]


def _cases(configuration: Configuration, family: Family) -> list[str]:
    settings = configuration.settings
    if settings.traffic or not family.is_declared:
        return [SUPPLIED]
    if settings.case == ["all"]:
        return family.cases
    return [case for case in settings.case or family.cases[:1] if case in family.cases]


def _check_reference(configuration: Configuration, models: int) -> None:
    settings, place = configuration.settings, configuration.place("reference")
    if settings.reference is None:
        if settings.reference_outputs:
            outputs = configuration.place("reference_outputs")
            raise InputError(f"{outputs} names the outputs of a reference. Give --reference too.")
    elif models > 1:
        raise InputError(f"{place} is for one model. Name one in --model.")
    elif not read_graph(settings.reference, settings.reference_outputs).outputs:
        raise InputError(
            f"{place}: {settings.reference} has no signature, and no output could be proposed. "
            "Name its outputs with --reference-outputs."
        )


def at_each_threads(configuration: Configuration, name: str) -> list[Mode]:
    declared = declared_mode(configuration, name)
    tried: Sequence[str | None] = configuration.settings.threads or [declared.threads]
    modes = [
        Mode(
            name=name,
            label=f"{name}@{threads}" if len(tried) > 1 else name,
            **dict(declared) | {"threads": threads},
        )
        for threads in tried
    ]
    check_threads(modes, f"{configuration.place('modes')}.{name}")
    return modes


def declared_mode(configuration: Configuration, name: str) -> ModeDeclaration:
    """The mode's table, added to its base, with the baseline's switches where neither sets them."""
    tables = configuration.settings.modes
    if name not in (known := BUILT_IN | tables):
        raise InputError(
            f"{configuration.place('mode')}: unknown mode `{name}`. {suggestion(name, known)} "
            "Define more under [modes.NAME] in recqual.toml."
        )
    table = tables.get(name, ModeDeclaration())
    if table.base and table.base not in BUILT_IN:
        raise InputError(
            f"{configuration.place('modes')}.{name}.base: no built-in mode `{table.base}`. "
            f"{suggestion(table.base, BUILT_IN)}"
        )
    base = BUILT_IN.get(table.base or name, ModeDeclaration())
    baseline = dict(SWITCHES_OFF)
    if name != BASELINE:
        first = declared_mode(configuration, BASELINE)
        baseline |= first.env
        if first.kdnn_flag is not None:  # which is what a server with that flag goes by
            baseline[KDNN_SWITCH] = str(int(first.kdnn_flag))
    inherited: dict[str, object] = {"env": {key: baseline[key] for key in SWITCHES_OFF} | base.env}
    if is_on(baseline[ONEDNN_SWITCH]) and is_on(table.env.get(ONEDNN_SWITCH, "1")):
        # It shares the baseline's oneDNN, whose ops are then no sign of a wrong set-up.
        forbidden = [op for op in base.evidence.no_ops if op != ONEDNN_OPS]
        inherited["evidence"] = base.evidence.model_copy(update={"no_ops": forbidden})
    declared = table.added_to(base.model_copy(update=inherited))
    return _with_its_model(configuration, name, declared)


def _with_its_model(
    configuration: Configuration, name: str, declared: ModeDeclaration
) -> ModeDeclaration:
    """An .onnx file is an export like any other. If the run's model is one, so is the default."""
    own = configuration.settings.saved_model
    if own and is_onnx(own) and not (declared.saved_model or declared.onnx or declared.server):
        declared = declared.model_copy(update={"onnx": own})
    place = f"{configuration.place('modes')}.{name}"
    if declared.saved_model and is_onnx(declared.saved_model):
        raise InputError(f"{place}.saved_model is a file for ONNX Runtime. Name it in `onnx`.")
    if declared.onnx_options and not declared.onnx:
        raise InputError(f"{place}.onnx_options needs a model. Name its file in `onnx`.")
    if declared.onnx:
        for key in (key for key in _NOT_FOR_ONNX if getattr(declared, key)):
            raise InputError(f"{place}: ONNX Runtime serves it, and takes no `{key}`. Remove that.")
        if not is_onnx(declared.onnx):
            raise InputError(f"{place}.onnx must name a file that ends in .onnx.")
        return declared.model_copy(update={"saved_model": declared.onnx})
    if declared.saved_model:
        with contextlib.suppress(InputError):  # it may lie on another machine
            folder = find_saved_model(declared.saved_model)
            declared = declared.model_copy(update={"saved_model": folder})
    return declared


def choose_families(
    configuration: Configuration, contract_alone: bool
) -> tuple[list[Family], dict[str, str]]:
    """The selected families, and among several, what is wrong with each broken one."""
    settings, workspace = configuration.settings, configuration.workspace
    if not settings.model and (settings.saved_model or (settings.endpoint and settings.traffic)):
        return [_undeclared(configuration, contract_alone)], {}
    brought = [
        name for name in ("saved_model", "tsv", "requests", "endpoint") if getattr(settings, name)
    ]
    names = settings.model or ["all" if contract_alone and not brought else DEFAULT_MODEL]
    if "all" in names:
        names = list(family_folders(workspace))
    if brought and len(names) > 1:
        place = configuration.place(brought[0])
        raise InputError(f"{place} is for one model. Name one in --model.")
    folders = [find_family(workspace, name) for name in names]
    if len(folders) == 1:
        return [load_family(folders[0], settings.set, workspace)], {}

    families, broken = [], {}
    for folder in folders:
        try:
            families.append(_with_what_applies(folder, settings.set, workspace))
        except InputError as error:
            broken[folder.name] = str(error)
    for assignment in settings.set:
        if not broken and not any(assignment in family.overrides for family in families):
            raise InputError(f"--set {assignment}: no selected family declares that key.")
    return families, broken


def _with_what_applies(folder: Path, overrides: list[str], workspace: Workspace) -> Family:
    """Among several families, a `--set` changes those that have its key."""
    try:
        return load_family(folder, overrides, workspace)
    except UnknownKey as error:
        others = [each for each in overrides if each != error.assignment]
        return _with_what_applies(folder, others, workspace)


def _undeclared(configuration: Configuration, contract_alone: bool) -> Family:
    """A model that the user brought without naming a family. Only the general rules apply."""
    settings = configuration.settings
    warm_up = None
    if settings.saved_model and not (settings.traffic or contract_alone):
        warm_up = find_model(settings.saved_model) / _WARM_UP_RECORDS
        if not warm_up.is_file():
            raise InputError(
                "--saved-model needs traffic. Give it with --requests, or records for "
                "`model_input` with --tsv, or name its family with --model."
            )
    if "set" in configuration.from_options:
        raise InputError("--set changes a family's declaration. Name the family with --model.")
    name = settings.traffic.name.partition(".")[0] if settings.traffic else ""
    if settings.saved_model:
        layout = r"\d+|saved_model(\.pb(txt)?)?"
        parts = reversed(settings.saved_model.resolve().parts[1:])
        name = next((part for part in parts if not re.fullmatch(layout, part)), name)
        name = Path(name).stem if is_onnx(name) else name
    nothing = Declaration.model_construct(features={}, cases={}, contract=Contract(outputs={}))
    return Family(name or "model", None, nothing, requests=warm_up)


def check_data_folders(configuration: Configuration, families: Sequence[Family]) -> None:
    settings, place = configuration.settings, configuration.place
    named = {"benchmark_data": settings.benchmark_data, "validation_data": settings.validation_data}
    folders = {name: folder for name, folder in named.items() if folder}
    for name, folder in folders.items():
        if not folder.is_dir():
            raise InputError(
                f"{place(name)}: {folder} is not a folder. Name the folder of the files."
            )
        if unable := [family.name for family in families if not family.reads_files]:
            raise InputError(
                f"{place(name)}: {', '.join(unable)} cannot use a folder of files. Drop the "
                "setting, or name in --model a family whose benchmark.py defines `request`."
            )
    if settings.benchmark_data and settings.traffic:
        other = place("tsv" if settings.tsv else "requests")
        raise InputError(
            f"{place('benchmark_data')} and {other} each give the load's records. Drop one."
        )
    if len(folders) == 2:
        first, second = (folder.resolve() for folder in folders.values())
        if first.is_relative_to(second) or second.is_relative_to(first):
            raise InputError(
                f"{place('benchmark_data')} and {place('validation_data')} name the same folder, "
                "or one inside the other. Give two separate folders."
            )


def capped_batches(configuration: Configuration, family: Family) -> dict[str, Any]:
    """The default batch sizes that the model does not take, changed to some that it does."""
    largest = family.benchmark.largest_batch if family.benchmark else None
    settings, capped = configuration.settings, dict[str, Any]()
    if only := family.inputs and family.inputs.batch:
        capped = {"batch": str(only), "timeline_batch": only, "profile_batches": [only]}
    elif largest:
        capped = {
            "batch": str(settings.batches.up_to(largest)),
            "timeline_batch": min(settings.timeline_batch, largest),
            "profile_batches": sorted({min(size, largest) for size in settings.profile_batches}),
        }
    chosen = configuration.from_options | configuration.from_file
    return {
        name: value
        for name, value in capped.items()
        if name not in chosen and getattr(settings, name) == OPTIONS[name].default != value
    }
