"""What a run's settings select: families, cases and modes. All of it is checked up front."""

import shutil
from dataclasses import dataclass

from recqual.analysis.graph import find_saved_model
from recqual.core.errors import InputError, suggestion
from recqual.core.family import DEFAULT_MODEL, Family, family_folders, find_family, load_family
from recqual.core.modes import BUILT_IN, Mode
from recqual.core.settings import Configuration

SUPPLIED = "supplied"


@dataclass(frozen=True)
class Selection:
    families: list[Family]
    cases: dict[str, list[str]]  # by family
    modes: list[Mode]  # how recqual itself runs a model
    served_modes: list[Mode]  # what takes the load: the same, or the endpoint


def select(configuration: Configuration, every_family_by_default: bool) -> Selection:
    settings = configuration.settings
    if settings.saved_model:
        find_saved_model(settings.saved_model)
    if settings.tsv and not settings.tsv.is_file():
        raise InputError(f"{configuration.place('tsv')}: {settings.tsv} is no file. Name the TSV.")
    _check_interpreter(settings.build_python, configuration.place("build_python"))

    families = _families(configuration, every_family_by_default)
    cases = {family.name: _cases(configuration, family) for family in families}
    modes = [_mode(configuration, name) for name in settings.mode]
    if not settings.endpoint:
        return Selection(families, cases, modes, modes)
    if "mode" in configuration.from_options:
        raise InputError("--mode cannot change a server that already runs. Drop it, or --endpoint.")
    endpoint = Mode(name="endpoint", address=settings.endpoint.partition("://")[2])
    return Selection(families, cases, modes, [endpoint])


def _families(configuration: Configuration, every_family_by_default: bool) -> list[Family]:
    settings, workspace = configuration.settings, configuration.workspace
    brought = [name for name in ("saved_model", "tsv", "endpoint") if getattr(settings, name)]
    names = settings.model or (
        ["all"] if every_family_by_default and not brought else [DEFAULT_MODEL]
    )
    if "all" in names:
        names = list(family_folders(workspace))
    if brought and len(names) > 1:
        raise InputError(
            f"{configuration.place(brought[0])} is for one model. Name one in --model."
        )
    return [load_family(find_family(workspace, name), settings.set) for name in names]


def _cases(configuration: Configuration, family: Family) -> list[str]:
    settings = configuration.settings
    if settings.tsv:
        return [SUPPLIED]
    cases = family.cases if settings.case == ["all"] else settings.case or family.cases[:1]
    for case in cases:
        family.fill(case)
    return cases


def _mode(configuration: Configuration, name: str) -> Mode:
    known = BUILT_IN | configuration.settings.modes
    if name not in known:
        raise InputError(
            f"{configuration.place('mode')}: unknown mode `{name}`. {suggestion(name, known)} "
            "Define more under [modes.NAME] in recqual.toml."
        )
    _check_interpreter(known[name].python, f"{configuration.place('modes')}.{name}.python")
    return Mode(name=name, **dict(known[name]))


def _check_interpreter(python: str | None, place: str) -> None:
    if python and not shutil.which(python):
        raise InputError(f"{place}: cannot run {python}. Name a Python that has TensorFlow.")
