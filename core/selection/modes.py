"""The modes that a name stands for."""

from collections.abc import Sequence

from recqual.core.errors import InputError, suggestion
from recqual.core.modes import BUILT_IN, Mode, ModeDeclaration
from recqual.core.settings import Configuration


def at_each_threads(configuration: Configuration, name: str) -> list[Mode]:
    declared = declared_mode(configuration, name)
    tried: Sequence[str | None] = configuration.settings.threads or [declared.threads]
    return [
        Mode(
            name=name,
            label=f"{name}@{threads}" if len(tried) > 1 else name,
            **dict(declared) | {"threads": threads},
        )
        for threads in tried
    ]


def declared_mode(configuration: Configuration, name: str) -> ModeDeclaration:
    known = BUILT_IN | configuration.settings.modes
    if name not in known:
        raise InputError(
            f"{configuration.place('mode')}: unknown mode `{name}`. {suggestion(name, known)} "
            "Define more under [modes.NAME] in recqual.toml."
        )
    declared, place = known[name], f"{configuration.place('modes')}.{name}"
    if name in configuration.settings.modes and (declared.base or name in BUILT_IN):
        base = declared.base or name
        if base not in BUILT_IN:
            raise InputError(
                f"{place}.base: no built-in mode `{base}`. {suggestion(base, BUILT_IN)}"
            )
        declared = declared.added_to(BUILT_IN[base])
    return declared
