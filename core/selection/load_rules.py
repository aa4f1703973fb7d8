"""Loads that the chosen client cannot send."""

import math

from recqual.core.errors import InputError
from recqual.core.settings import Configuration, Settings


def check_load(configuration: Configuration) -> None:
    settings, place = configuration.settings, configuration.place
    instances = settings.instances if isinstance(settings.instances, int) else 1
    for qps in settings.qps or []:
        if 0 < qps * settings.duration < instances:
            raise InputError(
                f"{place('qps')}: {qps:g} QPS sends no whole request"
                f"{' to each instance' * (instances > 1)} in {settings.duration:g} s. "
                "Raise it, or --duration."
            )
    if settings.client and not settings.endpoint:
        _check_for_brpc_client(configuration, instances)


def _check_for_brpc_client(configuration: Configuration, instances: int) -> None:
    settings, place = configuration.settings, configuration.place
    for name in ("arrivals", "prewarm", "client_processes"):
        if getattr(settings, name) != Settings.model_fields[name].default:
            raise InputError(
                f"{place(name)} works with recqual's client alone. Drop it, or {place('client')}."
            )
    numbers = [("duration", settings.duration), ("warmup", settings.warmup)]
    for name, value in [*numbers, *(("qps", qps) for qps in settings.qps or [])]:
        if value % 1:
            raise InputError(
                f"{place(name)}: brpc_client takes whole numbers, not {value:g}. "
                f"Use {math.ceil(value)}, or drop {place('client')}."
            )
    for qps in settings.qps or []:
        if qps % instances:
            raise InputError(
                f"{place('qps')}: each of the {instances} instances has a brpc_client, which takes "
                f"a whole QPS. Use {math.ceil(qps / instances) * instances}, not {qps:g}."
            )
