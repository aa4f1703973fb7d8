"""From settings to families, cases and modes, refusing what does not go together."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from recqual.analysis.graph import find_saved_model, read_graph
from recqual.analysis.labelled import read_labelled
from recqual.core.config.configuration import Configuration
from recqual.core.config.feasibility import check_load, require_local_needs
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
from recqual.core.config.selected_families import check_data_folders, choose_families
from recqual.core.config.settings import Settings
from recqual.core.config.threads import check_threads
from recqual.core.config.variants import check_own_variants_fit, check_variants
from recqual.core.errors import InputError, suggestion
from recqual.core.family import Family

SUPPLIED = "supplied"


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
        find_saved_model(settings.saved_model)
    if settings.tsv and not settings.tsv.is_file():
        raise InputError(f"{configuration.place('tsv')}: {settings.tsv} is no file. Name the TSV.")

    families, broken = choose_families(configuration, contract_alone)
    check_data_folders(configuration, families)
    _check_reference(configuration, len(families) + len(broken))
    check_variants(configuration)
    check_own_variants_fit(configuration, [settings.variant or ""], len(families) + len(broken))
    cases = {family.name: _cases(configuration, family) for family in families}
    for case in set(settings.case or []) - {"all"}:
        if not settings.tsv and not any(case in each for each in cases.values()):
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
        if settings.labelled:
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
    if settings.tsv or not family.is_declared:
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
    if declared.saved_model:
        with contextlib.suppress(InputError):  # it may lie on another machine
            folder = find_saved_model(declared.saved_model)
            declared = declared.model_copy(update={"saved_model": folder})
    return declared
