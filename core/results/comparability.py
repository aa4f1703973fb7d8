"""Did two runs do the same work? Each difference is a sentence that names the first run first."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from recqual.core.errors import InputError
from recqual.core.results.entries import Capacity, DataUsed, InputFile, ModelUsed, Setting
from recqual.core.results.record import Record
from recqual.core.results.repetition import Place, repeated_rows, rows_in, windows_by_step

# The settings that shape a load, besides its QPS.
LOAD_SETTINGS = ("batch", "arrivals", "duration", "warmup", "prewarm", "load_seed")


def refuse(unlike: Sequence[str], runs: str) -> None:
    if unlike:
        lines = "".join(f"\n  {each}" for each in unlike)
        raise InputError(
            f"{runs} differ in their work, so a ratio would mislead:{lines}\n"
            "Make them the same, or give --allow-unlike."
        )


def unlike_settings(before: Mapping[str, Setting], after: Mapping[str, Setting]) -> Iterator[str]:
    # In a closed loop, the requests that are kept open are the load.
    is_closed = "qps" in after and 0 in (after["qps"].value or ())
    for name in (*LOAD_SETTINGS, "max_inflight") if is_closed else LOAD_SETTINGS:
        old, new = (each[name].value if name in each else None for each in (before, after))
        if old != new:
            yield f"Load: --{name.replace('_', '-')} is {_plain(old)} against {_plain(new)}."
    # One times a request from when it was due, the other from when it was sent.
    old, new = (_client(each) for each in (before, after))
    if old != new:
        yield f"Load: it came from {old} against {new}."


def _client(settings: Mapping[str, Setting]) -> str:
    chosen = {name for name, setting in settings.items() if setting.value}
    return "brpc_client" if "client" in chosen and "endpoint" not in chosen else "recqual's client"


def unlike_loads(model: str, before: Sequence[float], after: Sequence[float], remedy: str) -> str:
    old, new = (
        ", ".join(f"{qps:g} QPS" if qps else "a closed loop" for qps in loads)
        for loads in (before, after)
    )
    return f"Load of {model}: {old} against {new}. {remedy}"


def unlike_figures(before: bool, after: bool) -> Iterator[str]:
    """Each says whether that run's figures were taken in turns."""
    if before != after:
        yield (
            "Load: one run measured in short turns, which biases its figures, and the other in "
            "whole windows. Redo the run that used short turns."
        )


def unlike_targets(before: Capacity, after: Capacity) -> Iterator[str]:
    for option, old, new in (
        ("--cpu-target", before.cpu_target_pct, after.cpu_target_pct),
        ("--slo-p99-ms", before.slo_p99_ms, after.slo_p99_ms),
    ):
        if old != new:
            yield f"Capacity: {option} is {_plain(old)} against {_plain(new)}."


def unlike_inputs(before: Record, old: Place, after: Record, new: Place) -> Iterator[str]:
    """The model and the data."""
    for role in ("model", "data"):
        first, second = _used(before, old, role), _used(after, new, role)
        files = _stamps(before, old, role), _stamps(after, new, role)
        why = _difference(first, second, *files)
        if role == "data" and not why:
            why = _unlike_repetition((before, old), (after, new))
        if why:
            names = (", ".join(place[1 : 2 if role == "model" else 3]) for place in (old, new))
            yield f"{role.capitalize()} {' against '.join(dict.fromkeys(names))}: {why}."


def _unlike_repetition(*sides: tuple[Record, Place]) -> str | None:
    """More rows of one generator are the same work, unless the fewer were sent again and again."""
    windows = [windows_by_step(*side) for side in sides]
    for step in sorted(windows[0].keys() & windows[1].keys()):
        rows = [rows_in(*side, step) for side in sides]
        fewer = rows.index(min(rows))
        loads = {each.target_qps for each in windows[1 - fewer][step]}
        compared = [w for w in windows[fewer][step] if step != "serving" or w.target_qps in loads]
        if rows[0] != rows[1] and repeated_rows(sides[fewer][0], compared):
            return (
                f"{rows[0]:,} records against {rows[1]:,}, and the smaller set repeated within "
                "seconds, which keeps tables in cache. A run with --baseline-run takes as many as "
                "that run"
            )
    return None


def work_of(record: Record, place: Place) -> tuple[Hashable, Hashable]:
    """The model, and all else. Runs in which both are equal did alike work."""

    def made_from(role: str) -> Hashable:
        if (used := _used(record, place, role)) is None:
            return None
        return used.work or (used.origin, *_stamps(record, place, role))

    model = _used(record, place, "model")
    load = [str(record.setting(name)) for name in (*LOAD_SETTINGS, "endpoint")]
    if 0 in (record.setting("qps") or ()):
        load.append(str(record.setting("max_inflight")))
    kind = _kind(model) if isinstance(model, ModelUsed) else None
    return made_from("model"), (kind, made_from("data"), _client(record.started.settings), *load)


def _used(record: Record, place: Place, role: str) -> ModelUsed | DataUsed | None:
    if role == "model":
        return next((e for e in record.all(ModelUsed) if (e.host, e.model) == place[:2]), None)
    return next((e for e in record.all(DataUsed) if (e.host, e.model, e.case) == place), None)


def _stamps(record: Record, place: Place, role: str) -> list[tuple[int, int]]:
    """Of the user's own files. A run's copies have the time at which they were made."""
    return sorted(
        (each.bytes, each.modified_ns)
        for each in record.all(InputFile)
        if (each.host, each.model, each.role) == (*place[:2], role) and each.path.startswith("/")
    )


def _difference(
    old: ModelUsed | DataUsed | None,
    new: ModelUsed | DataUsed | None,
    old_files: list[tuple[int, int]],
    new_files: list[tuple[int, int]],
) -> str | None:
    if old is None or new is None:
        return "a run has no record of it, as with a server that was already running"
    if isinstance(old, ModelUsed) and isinstance(new, ModelUsed) and _kind(old) != _kind(new):
        return f"{_kind(old)} against {_kind(new)}"
    if isinstance(old, ModelUsed) and isinstance(new, ModelUsed) and _form(old) != _form(new):
        return f"{_form(old)} against {_form(new)}"
    if old.origin != new.origin:
        return f"{old.origin} against {new.origin}"
    if old.work and new.work:
        return None if _is_work_of(old, new) or _is_work_of(new, old) else _what_changed(old, new)
    if old.origin == "built" or not (old_files and new_files):
        return "a run does not record what it was made from. Make that run again"
    if old_files == new_files:
        return None
    if sorted(size for size, _ in old_files) != sorted(size for size, _ in new_files):
        return "the supplied files differ in size. With --hash, runs compare their contents"
    return "the supplied files have different timestamps. With --hash, runs compare their contents"


def _is_work_of(one: ModelUsed | DataUsed, other: ModelUsed | DataUsed) -> bool:
    return one.work in (other.work, other.work_by_text if isinstance(other, ModelUsed) else None)


def _kind(model: ModelUsed) -> str:
    if model.variant is None:
        return "the original"
    return f"the variant {model.variant} ({model.variant_description})"


def _form(model: ModelUsed) -> str:
    return "tensors with no parser" if model.takes_tensors else "text records behind a parser"


def _what_changed(old: ModelUsed | DataUsed, new: ModelUsed | DataUsed) -> str:
    if old.origin != "built":
        return f"the {old.origin} files differ in their contents"
    if isinstance(old, ModelUsed) and isinstance(new, ModelUsed) and old.overrides != new.overrides:
        first, second = (" ".join(each.overrides) or "nothing" for each in (old, new))
        return f"built differently; --set has {first} against {second}"
    if isinstance(old, DataUsed) and isinstance(new, DataUsed) and old.rows != new.rows:
        return f"{old.rows:,} records against {new.rows:,}"
    return "made from other settings, seeds or sources, or by a NumPy that draws other numbers"


def _plain(value: Any) -> str:
    return "not set" if value is None else f"{value:g}" if type(value) is float else str(value)
