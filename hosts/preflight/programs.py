"""Whether the interpreters, binaries and containers are there, and see what a run hands them."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from recqual.core.config.tables import BinariesBuild, short_id
from recqual.core.errors import CutShort, InputError, ProcessError, Unavailable
from recqual.core.results.entries.run import ReadinessItem as Item
from recqual.hosts.host import Host
from recqual.hosts.preflight.items import blocked, not_checked, ready, refused, skipped, warning


class Interpreters:
    """Each is started for real: a TensorFlow that is installed may still not run on this CPU."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._tried: dict[object, tuple[bool, str]] = {}

    def check(
        self, python: str | None, container: str | None, env: Mapping[str, str], remedy: str
    ) -> Item:
        try:
            name = self._host.python(python, container)
        except InputError as error:
            return blocked("interpreter", refused("interpreter", error).found, remedy)
        if not self._host.find_program(container, name):
            return blocked("interpreter", f"Cannot run {name}.", remedy)
        # Modes differ mostly in TensorFlow's own switches, and each import takes seconds.
        loading = {key: value for key, value in env.items() if not key.startswith("TF_")}
        key = (name, container, *sorted(loading.items()))
        if key not in self._tried:
            self._tried[key] = self._start(name, container, loading)
        works, found = self._tried[key]
        return ready("interpreter", found) if works else blocked("interpreter", found, remedy)

    def _start(self, python: str, container: str | None, env: dict[str, str]) -> tuple[bool, str]:
        try:
            runtime = self._host.run_job(
                "import",
                {},
                purpose=f"TensorFlow in {python}",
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
        versions = f"TensorFlow {runtime['tensorflow']}, Python {runtime['python_version']}"
        return True, f"{versions}: {python}"


def binary(host: Host, item: str, command: Sequence[str], container: str | None, key: str) -> Item:
    """`key` is the setting that names it."""
    if found := host.find_program(container, command[0]):
        return ready(item, found)
    missing = f"Cannot run {command[0]}" + (f" in container {container}." if container else ".")
    if not (build := host.settings.binaries):
        return blocked(item, missing, f"Correct `{key}`, or have it built: add `[binaries]`.")
    found = f"{missing} The run will build it first, with `{shlex.join(build.command)}`."
    return warning(item, found, "To do that now, run with `--prepare-only`.")


def build_command(host: Host, build: BinariesBuild) -> Iterator[Item]:
    """Whether the command of `[binaries]` could start. Only running it would show more."""
    folder, program = build.folder or host.workspace.root, build.command[0]
    if not folder.is_dir():
        yield blocked("command", f"{folder} is no folder.", "Correct `binaries.folder`.")
        return
    host.inside(build.container, folder)  # which raises if it cannot be seen
    if host.find_program(build.container, str(folder / program) if "/" in program else program):
        yield ready("command", f"`{shlex.join(build.command)}` can start; it was not run")
    elif "PATH" in build.env and "/" not in program:
        yield not_checked("command", f"{program} may be on the PATH that `binaries.env` sets.")
    else:
        remedy = "Install it, or correct `binaries.command`."
        yield blocked("command", f"Cannot run {program}.", remedy)


def container_items(host: Host, name: str | None) -> list[Item]:
    """Nothing for work on the machine itself."""
    if name is None:
        return []
    image = _image(host, name)
    return [image] if image.state in ("blocked", "skipped") else [image, _mounts(host, name)]


def _image(host: Host, name: str) -> Item:
    try:
        container = host.container(name)
    except Unavailable as absent:
        return skipped("image", str(absent))
    except (InputError, ProcessError) as error:
        return refused("image", error)
    found = f"{container.image} ({short_id(container.image_id)}), in "
    found += "a temporary container" if container.is_temporary else f"the running container {name}"
    if container.declared.image is None:
        return warning("image", f"{found}, is taken on trust.", f"Set `containers.{name}.image`.")
    return ready("image", found)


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
