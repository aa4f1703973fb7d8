"""Which variants a run has: the built-in ones, and the user's own."""

from recqual.analysis.graph import find_saved_model
from recqual.core.config.configuration import Configuration
from recqual.core.config.settings import Settings
from recqual.core.errors import InputError, suggestion

BUILT_IN = ("fp16", "int8", "pruned")


def variant_names(settings: Settings) -> list[str]:
    """What `-m compression` sets against the original."""
    return list(dict.fromkeys(settings.variants or [*BUILT_IN, *settings.own_variants]))


def describe_variant(name: str, prune_pct: float | None) -> str:
    if name == "pruned":
        return f"the smallest {prune_pct:g}% of each weight matrix and table set to zero"
    known = {"fp16": "tables in float16", "int8": "tables in int8, dequantised after the gather"}
    return known.get(name, "supplied by the user")


def check_variants(configuration: Configuration) -> None:
    settings = configuration.settings
    for name, path in settings.own_variants.items():
        place = f"{configuration.place('own_variants')}.{name}"
        if name.lower() in (*BUILT_IN, "original"):
            raise InputError(f'{place}: that name is taken. Choose another, such as "my_{name}".')
        try:
            find_saved_model(path)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    known = [*BUILT_IN, *settings.own_variants]
    named = [("variants", name) for name in settings.variants or []]
    for setting, name in named + [("variant", n) for n in [settings.variant] if n is not None]:
        if name not in known:
            raise InputError(
                f"{configuration.place(setting)}: unknown variant `{name}`. "
                f"{suggestion(name, known)} Add your own under [own_variants] in recqual.toml."
            )


def check_own_variants_fit(configuration: Configuration, names: list[str], models: int) -> None:
    own = [name for name in names if name in configuration.settings.own_variants]
    if own and models > 1:
        raise InputError(
            f"{configuration.place('own_variants')}.{own[0]} is a variant of one model. "
            "Name that model in --model, or choose among the built-in variants."
        )
