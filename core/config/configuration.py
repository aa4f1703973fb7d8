"""A run's settings, gathered from options, recqual.toml and a baseline run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recqual.core.config.secrets import refuse_tokens
from recqual.core.config.settings import FORMAT, INHERITED, OPTIONS, Settings, flag
from recqual.core.config.tables import HostDeclaration, overridden
from recqual.core.config.toml_files import read_toml, validate
from recqual.core.config.values import words_of
from recqual.core.config.workspace import Workspace, shown
from recqual.core.errors import InputError
from recqual.core.results.comparability import LOAD_SETTINGS
from recqual.core.results.entries import Setting
from recqual.core.results.record import Record

_PATHS = (
    *("saved_model", "tsv", "reference", "labelled", "benchmark_data", "validation_data"),
    *("baseline_run", "resume", "run_dir", "lock_dir", "session_config", "requests", "onnx"),
)


@dataclass(frozen=True)
class Configuration:
    """The settings, and where each came from."""

    workspace: Workspace
    settings: Settings
    file: Path | None
    from_file: frozenset[str]
    from_options: frozenset[str]
    inherited: frozenset[str] = frozenset()

    def source(self, name: str) -> str:
        if name in self.from_options:
            return "option"
        if name in self.inherited:
            return INHERITED
        return shown(self.file) if self.file and name in self.from_file else "default"

    def place(self, name: str) -> str:
        """Where the user would change a setting, for a message."""
        source = self.source(name)
        return flag(name) if source in ("option", "default", INHERITED) else f"{source}: {name}"

    def described(self) -> dict[str, Setting]:
        values = self.settings.model_dump(mode="json", include=set(OPTIONS))
        return {name: Setting(value=values[name], source=self.source(name)) for name in OPTIONS}


def configure(
    folder: Path, options: Mapping[str, Any], file: Path | None = None, as_host: str | None = None
) -> Configuration:
    """Settings for a run started in `folder`. An option wins over a host's table and the file."""
    workspace = Workspace.around(folder)
    if file is None and workspace.settings_file.is_file():
        file = workspace.settings_file
    from_file: dict[str, Any] = {}
    if file:
        file = folder / file
        written = read_toml(file, FORMAT)
        refuse_tokens(written, shown(file))
        from_file = {k.replace("-", "_"): v for k, v in written.items()}
        if len(from_file) < len(written):
            raise InputError(f"{shown(file)}: a key appears twice, with - and with _. Keep one.")
        if as_host:  # the controller has checked the table's keys
            own = HostDeclaration(**from_file.get("hosts", {}).get(as_host, {})).overrides
            from_file = overridden(from_file, own)
        from_file = _anchored(from_file, file.parent)
    if as_host:
        options = {**options, "host_name": as_host}
    refuse_tokens(options, "the command line")
    from_options = _anchored({k: v for k, v in options.items() if v is not None}, folder)

    def place(key: str) -> str:
        return flag(key) if key in from_options or not file else f"{shown(file)}: {key}"

    for name, value in from_file.items():
        if type(value) is bool and name in OPTIONS and OPTIONS[name].annotation is not bool:
            raise InputError(f"{place(name)}: must be {OPTIONS[name].title}, not true or false.")
    settings = validate(Settings, from_file | from_options, place)
    inherited = _load_of_baseline(settings)
    if inherited:
        settings = validate(Settings, inherited | from_file | from_options, place)
    sources = map(frozenset, (from_file, from_options, inherited))
    return Configuration(workspace, settings, file, *sources)


def _load_of_baseline(settings: Settings) -> dict[str, Any]:
    """The baseline run's value of each load setting that the user left alone."""
    recorded = Record.read(settings.baseline_run).started.settings if settings.baseline_run else {}
    return {
        name: recorded[name].value
        for name in ("qps", *LOAD_SETTINGS, "timeout_ms", "max_inflight")
        if name in recorded
        and recorded[name].value is not None
        and name not in settings.model_fields_set
        and (name, recorded[name].source) != ("duration", "default")  # its windows say how long
    }


def _anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make paths absolute, so that they mean the same to every process of the run."""

    def absolute(path: Any) -> Any:
        # Never resolved: a virtual environment's python is a symlink to another one.
        return str(folder / Path(path).expanduser()) if isinstance(path, str) else path

    def mounted(mount: Any) -> Any:
        source, colon, rest = str(mount).partition(":")
        return absolute(source) + colon + rest if isinstance(mount, str) else mount

    for name, value in values.items():
        if name == "client" and isinstance(value, str):
            value = values[name] = words_of(value)
        match name, value:
            case "server" | "client", [str(program), *flags] if "/" in program:
                values[name] = [absolute(program), *flags]
            case "modes" | "containers", dict():
                for table in value.values():
                    if isinstance(table, dict):
                        _anchored(table, folder)
            case "own_variants", dict():
                values[name] = {key: absolute(path) for key, path in value.items()}
            case "op_libraries", _:
                values[name] = list(map(absolute, value if isinstance(value, list) else [value]))
            case "mounts", list():
                values[name] = list(map(mounted, value))
            case "binaries", {"folder": path}:
                value["folder"] = absolute(path)
            case "store", str() if "://" not in value:
                values[name] = absolute(value)
            case _, str() if name in _PATHS or ("python" in name and "/" in value):
                values[name] = absolute(value)
    return values
