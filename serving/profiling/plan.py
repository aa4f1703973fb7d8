"""What a profile asks of a model, and on which records."""

from dataclasses import dataclass

from recqual.analysis.tsv import Records
from recqual.core.config.family import Family
from recqual.core.config.modes import Mode
from recqual.core.config.settings import Settings

# The worker holds them in memory, beside the model.
_POOL_BYTES = 32 << 20


@dataclass(frozen=True)
class Plan:
    batches: list[int]  # of the latencies
    batch: int  # of all else
    warmup: int
    repeats: int
    duration: float


def plan_of(settings: Settings, family: Family, mode: Mode) -> Plan:
    batches, usual = settings.profile_batches, family.declaration.contract.batch
    return Plan(
        batches,
        usual if usual in batches else max(batches),
        max(settings.profile_warmup, 1 if mode.compile_log else 0),
        settings.profile_repeats,
        settings.profile_duration,
    )


def needs_a_server(mode: Mode) -> bool:
    """A worker would silently leave out a server's own TensorFlow, and its flags."""
    return bool(mode.address or mode.server or mode.flags)


def pool_of(records: Records) -> list[bytes]:
    pool, size = [], 0
    for row in range(len(records)):
        pool.append(records[row])
        size += len(pool[-1])
        if size > _POOL_BYTES:
            break
    return pool
