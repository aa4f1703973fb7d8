"""Whether a stored run can go on: the same settings, files and recqual."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import recqual
from recqual.core.config.configuration import Configuration, configure
from recqual.core.config.modes import BUILT_IN
from recqual.core.config.secrets import Secrets, differ_by_key
from recqual.core.config.selection import declared_mode
from recqual.core.config.workspace import Workspace, shown
from recqual.core.errors import InputError
from recqual.core.results.entries import Check, InputFile, Machine
from recqual.core.results.input_files import changes
from recqual.core.results.outcomes import never_ran
from recqual.core.results.record import Record

# These say how the run is carried out, not what it measures.
_MAY_CHANGE = {
    "resume",
    "plan",
    "prepare_only",
    "run_dir",
    "lock_dir",
    "step_timeout",
    "run_timeout",
}
_FOR_ONE_ATTEMPT = ("resume", "plan", "prepare_only", "run_timeout")


def resumed_configuration(
    record: Record, folder: Path, options: Mapping[str, Any]
) -> Configuration:
    """The run's own options again. The settings file is read afresh, and compared later."""
    started = record.started
    stored = {
        name: setting.value
        for name, setting in started.settings.items()
        if setting.source == "option" and name not in _FOR_ONE_ATTEMPT
    }
    given = {name: value for name, value in options.items() if value is not None}
    file = started.asked.settings_file
    return configure(folder, stored | given, Path(file) if file else None)


def declared_modes(configuration: Configuration) -> dict[str, dict[str, Any]]:
    """Each selected mode's table, with the variables that it takes from its base and baseline."""
    known = BUILT_IN | configuration.settings.modes
    return {
        name: known[name].model_dump(mode="json", exclude_unset=True)
        | {"env": declared_mode(configuration, name).env}
        for name in configuration.settings.mode
        if name in known
    }


def changed_files(record: Record) -> list[str]:
    """Another release's run is refused first, since putting its files back would not help."""
    if (version := record.started.recqual_version) != recqual.__version__:
        folder = shown(record.folder)
        raise InputError(
            f"{folder} cannot be resumed: recqual {version} began it, and this is "
            f"{recqual.__version__}. Start a new run, or finish it with that version. "
            f"`recqual report {folder}` still draws its report."
        )
    kept = Workspace(Path(record.started.workspace)).kept / record.started.run_id
    return changes(record.all(InputFile), kept)


def changed_settings(record: Record, configuration: Configuration) -> list[str]:
    started, remarks, secrets = record.started, [], Secrets.of(configuration)
    if Path(started.workspace) != configuration.workspace.root:
        remarks.append(f"the workspace is {configuration.workspace.root}, not {started.workspace}")
    for name, now in configuration.described().items():
        before = started.settings.get(name)
        value = secrets.withhold_in(now.value, name, "settings")
        if name not in _MAY_CHANGE and before and before.value != value:
            remarks.append(_change(configuration.place(name), value, before.value))
    modes = secrets.withhold_in(declared_modes(configuration))
    for name, declared in started.asked.modes.items():
        now_declared = modes.get(name, declared)
        remarks += [
            _change(f"modes.{name}.{key}", now_declared.get(key), declared.get(key))
            for key in sorted({*declared, *now_declared})
            if declared.get(key) != now_declared.get(key)
        ]
    return remarks


def _change(place: str, now: object, before: object) -> str:
    if differ_by_key(before, now):
        return f"{place} has a secret, and the run's ~/.local/state/recqual/marks.key was replaced"
    return f"{place} is {now}, not {before}"


def changed_variables(
    record: Record, configuration: Configuration, now: Mapping[str, str]
) -> list[str]:
    """Of the inherited ones. One that every mode sets itself steers none of them."""
    modes = declared_modes(configuration).values()
    return [
        f"${name} is {_set_to(now.get(name))}, not {_set_to(before.get(name))}"
        for before in (each.environment for each in record.all(Machine))
        if before is not None
        for name in sorted({*before, *now})
        if before.get(name) != now.get(name)
        and not (modes and all(name in mode.get("env", {}) for mode in modes))
    ]


def _set_to(value: str | None) -> str:
    return "unset" if value is None else value or "empty"


def refuse_if(remarks: list[str], record: Record) -> None:
    if remarks:
        listed = "".join(f"\n  {remark}" for remark in remarks)
        raise InputError(
            f"{shown(record.folder)} cannot be resumed, since what it measured has changed:"
            f"{listed}\nUndo that, or start a new run."
        )


def settled_checks(record: Record) -> set[str]:
    """The ids of the checks whose result stands. An error is no result."""
    return {check.id for check in record.all(Check) if check.verdict != "error"}


def is_finished(record: Record) -> bool:
    """Whether resuming would have nothing to do."""
    checks = record.all(Check)
    has_ended = record.ended is not None and not record.ended.interruption
    has_errors = any(check.verdict == "error" for check in checks)
    return has_ended and bool(checks) and not has_errors and not never_ran(record)
