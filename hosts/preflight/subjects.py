"""What is looked at for the machine, for each mode, and for each other interpreter."""

import contextlib
import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from recqual.core.config.configuration import Configuration
from recqual.core.config.feasibility import missing_file
from recqual.core.config.modes import Mode
from recqual.core.config.selection import declared_mode
from recqual.core.config.tables import BinariesBuild, short_id
from recqual.core.errors import EXPECTED_ERRORS, CutShort, InputError, ProcessError, Unavailable
from recqual.core.results.entries import Runtime
from recqual.core.results.entries.run import ReadinessItem as Item
from recqual.hosts.host import Host
from recqual.hosts.machine import describe_machine
from recqual.hosts.preflight import machine
from recqual.hosts.preflight.items import blocked, not_checked, ready, refused, skipped, warning

# Gives a mode once for each of its instances.
Place = Callable[[Host, Mode], list[Mode]]
_NAME_A_PYTHON = "Install TensorFlow there, or name a Python that has it"


class Preflight:
    def __init__(self, host: Host, place: Place) -> None:
        self._host, self._place = host, place
        self._tried: dict[object, tuple[bool, str]] = {}

    def machine(self) -> Iterator[Item]:
        host, workspace = self._host, self._host.workspace
        yield from machine.sample_load()
        yield machine.governor(describe_machine(host.name).governor)
        folders = {"builds": workspace.modelzoo, "scratch files": workspace.tmp}
        yield from machine.free_disk(folders | {"the run": host.run_folder})
        if asked := host.settings.client_cpus:
            yield machine.cpus("client CPUs", asked, os.sched_getaffinity(0), "client_cpus")
        if host.settings.endpoint:
            yield not_checked("endpoint", f"Nothing was sent to {host.settings.endpoint}.")

    def mode(self, mode: Mode) -> Iterator[Item]:
        return self._within(mode.container, self._mode(mode))

    def build(self) -> Iterator[Item]:
        settings = self._host.settings
        return self._worker(settings.build_python, settings.build_container, "build_python")

    def legacy(self) -> Iterator[Item]:
        settings = self._host.settings
        return self._worker(settings.legacy_python, settings.legacy_container, "legacy_python")

    def validation(self) -> Iterator[Item]:
        container = self._host.settings.validate_container
        return self._worker(None, container, f"containers.{container}.python")

    def binaries(self) -> Iterator[Item]:
        """What would stop the build of the binaries blocks only while one of them is missing."""
        build = self._host.settings.binaries
        assert build
        for item in self._within(build.container, _build_command(self._host, build)):
            if item.state == "blocked" and not self._lacks_a_binary():
                found = f"{item.found} No binary is missing, so nothing needs building now."
                yield item.model_copy(update={"state": "warning", "found": found})
            else:
                yield item

    def _lacks_a_binary(self) -> bool:
        host = self._host
        for name in configured_modes(host.configuration):
            with contextlib.suppress(*EXPECTED_ERRORS):  # the mode's own check says that
                mode = declared_mode(host.configuration, name)
                commands = filter(None, (mode.server, host.settings.client))
                if not all(host.find_program(mode.container, each[0]) for each in commands):
                    return True
        return False

    def _worker(self, python: str | None, container: str | None, key: str) -> Iterator[Item]:
        remedy = f"{_NAME_A_PYTHON} in `{key}`."
        return self._within(container, self._interpreter(python, container, {}, remedy))

    def _within(self, container: str | None, rest: Iterable[Item]) -> Iterator[Item]:
        """The container's own items, and then the `rest` if it can be used."""
        try:
            yield from (own := _container_items(self._host, container) if container else [])
            if all(each.state in ("ready", "warning") for each in own):
                yield from rest
        except (InputError, ProcessError) as error:
            yield refused("container", error)

    def _mode(self, mode: Mode) -> Iterator[Item]:
        host, settings, table = self._host, self._host.settings, f"modes.{mode.name}"
        # Beside a server binary, the contract's worker still needs a Python.
        if not mode.server or settings.validate_container in (None, mode.container):
            remedy = f"{_NAME_A_PYTHON.replace('TensorFlow', mode.runtime)} in `{table}.python`."
            if mode.server:
                remedy += " Or run the contract elsewhere: `validate_container`."
            yield from self._interpreter(
                mode.python, mode.container, mode.env, remedy, bool(mode.onnx)
            )
        if mode.server:
            yield _binary(host, "server", mode.server, mode.container, f"{table}.server")
        if problem := missing_file(mode):
            yield refused("files", InputError(f"{table}.{problem}"))
        if settings.client:
            yield _binary(host, "client", settings.client, mode.container, "client")
        own = machine.cpus("CPUs", mode.cpus, host.usable_cpus(mode.container), f"{table}.cpus")
        yield own
        yield from machine.sharing(mode, settings.client_cpus)
        try:
            instances: Sequence[Mode] = self._place(host, mode)
        except InputError as error:
            yield refused("instances", error)
            return
        if own.state != "blocked" and settings.instances != 1:
            shares = " | ".join(str(each.cpus) for each in instances)
            yield ready("instances", f"{len(instances)}, on CPUs {shares}")
        yield from machine.memory_nodes(host, mode, instances)
        if own.state != "blocked":
            yield machine.quota(host, mode, instances)

    def _interpreter(
        self,
        python: str | None,
        container: str | None,
        env: Mapping[str, str],
        remedy: str,
        is_onnx: bool = False,
    ) -> Iterator[Item]:
        """Each is started for real: a TensorFlow that is installed may not run on this CPU."""
        try:
            name = self._host.python(python, container)
        except InputError as error:
            yield blocked("interpreter", refused("interpreter", error).found, remedy)
            return
        # Modes differ mostly in TensorFlow's own switches, and each import takes seconds.
        loading = {key: value for key, value in env.items() if not key.startswith("TF_")}
        key = (name, container, is_onnx, *sorted(loading.items()))
        if key not in self._tried:
            self._tried[key] = self._start(name, container, loading, is_onnx)
        works, found = self._tried[key]
        yield ready("interpreter", found) if works else blocked("interpreter", found, remedy)

    def _start(
        self, python: str, container: str | None, env: dict[str, str], is_onnx: bool
    ) -> tuple[bool, str]:
        if not self._host.find_program(container, python):
            return False, f"Cannot run {python}."
        try:
            runtime = self._host.run_job(
                "onnx" if is_onnx else "import",
                {},
                purpose=f"{'ONNX Runtime' if is_onnx else 'TensorFlow'} in {python}",
                folder=self._host.new_folder("preflight", "python"),
                python=python,
                env=env,
                container=container,
            )["runtime"]
        except (ProcessError, CutShort) as error:
            what, *quoted = (line.strip() for line in str(error).splitlines())
            cause = [line for line in quoted if not line.startswith("log: ")]
            # An error's first line says most, and a log's last.
            quoted = cause[:1] if what.endswith("failed") else cause[-1:]
            return False, ": ".join([what, *quoted]).rstrip(".") + "."
        versions = f"{Runtime(**runtime).title}, Python {runtime['python_version']}"
        return True, f"{versions}: {python}"


def configured_modes(configuration: Configuration) -> list[str]:
    """Those of `--mode`. Else all that the settings file declares or selects, or the baseline."""
    settings = configuration.settings
    if "mode" in configuration.from_options:
        return settings.mode
    selected = settings.mode if "mode" in configuration.from_file else []
    return list(dict.fromkeys([*selected, *settings.modes])) or settings.mode


def _binary(host: Host, item: str, command: Sequence[str], container: str | None, key: str) -> Item:
    """`key` is the setting that names it."""
    if found := host.find_program(container, command[0]):
        return ready(item, found)
    missing = f"Cannot run {command[0]}" + (f" in container {container}." if container else ".")
    if not (build := host.settings.binaries):
        return blocked(item, missing, f"Correct `{key}`, or have it built: add `[binaries]`.")
    found = f"{missing} The run will build it first, with `{shlex.join(build.command)}`."
    return warning(item, found, "To do that now, run with `--prepare-only`.")


def _build_command(host: Host, build: BinariesBuild) -> Iterator[Item]:
    """Whether the command of `[binaries]` could start. Only running it would show more."""
    folder, program = build.folder or host.workspace.root, build.command[0]
    if not folder.is_dir():
        yield blocked("command", f"{folder} is not a folder.", "Correct `binaries.folder`.")
        return
    host.inside(build.container, folder)  # which raises if it cannot be seen
    if host.find_program(build.container, str(folder / program) if "/" in program else program):
        yield ready("command", f"`{shlex.join(build.command)}` can start; it was not run")
    elif "PATH" in build.env and "/" not in program:
        yield not_checked("command", f"{program} may be on the PATH that `binaries.env` sets.")
    else:
        remedy = "Install it, or correct `binaries.command`."
        yield blocked("command", f"Cannot run {program}.", remedy)


def _container_items(host: Host, name: str) -> list[Item]:
    try:
        container = host.container(name)
    except Unavailable as absent:
        return [skipped("image", str(absent))]
    except (InputError, ProcessError) as error:
        return [refused("image", error)]
    found = f"{container.image} ({short_id(container.image_id)}), in "
    found += "a temporary container" if container.is_temporary else f"the running container {name}"
    if container.declared.image is None:
        image = warning("image", f"{found}, was not checked.", f"Set `containers.{name}.image`.")
    else:
        image = ready("image", found)
    return [image, _mounts(host, name)]


def _mounts(host: Host, name: str) -> Item:
    container, workspace = host.container(name), host.workspace
    host.folder.mkdir(parents=True, exist_ok=True)  # a remote host has none before its first log
    folders = {"the workspace": workspace.root, "the run folder": host.folder}
    if model := host.settings.saved_model:
        folders["the model"] = model
    try:
        seen = {purpose: container.inside(path) for purpose, path in folders.items()}
        seen["scratch files"] = container.tmp
    except InputError as error:
        found, stop, remedy = str(error).rpartition(". Move it")
        return (
            blocked("mounts", f"{found}.", stop[2:] + remedy) if stop else refused("mounts", error)
        )
    # Each job's answer goes there. `test -w` would tell root yes, even on a read-only mount.
    write = ': >"$1/.writable" && rm -f "$1/.writable"'
    if not container.succeeds(["sh", "-c", write, "sh", seen["the run folder"]]):
        found = f"Container {name} cannot write to the run folder, {seen['the run folder']}."
        return blocked("mounts", found, "Mount it without `ro`, or name another `--run-dir`.")
    workspace_inside = seen.pop("the workspace")
    return ready("mounts", f"sees the workspace as {workspace_inside}, {', '.join(seen)}")
