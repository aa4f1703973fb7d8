"""Finding the container that a name stands for: the running one, or else a temporary one."""

import contextlib
import json
import os
import re
import secrets
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recqual.core.config.configuration import Configuration
from recqual.core.config.tables import ContainerDeclaration, short_id, split_mount
from recqual.core.config.values import cpu_list
from recqual.core.config.workspace import Workspace
from recqual.core.errors import InputError, ProcessError, Unavailable
from recqual.core.results.entries import Command, ContainerUsed, Entry, Note
from recqual.hosts import signals
from recqual.hosts.containers.container import Container, reason_of

if TYPE_CHECKING:
    from docker import APIClient

LABEL = "recqual.temporary"
_PERIOD_US = 100_000


class _Missing(Exception):
    """The engine, the image or the container is not here."""


class Containers:
    """Each is looked for once, and so a failure is too."""

    def __init__(
        self, configuration: Configuration, host: str, record: Callable[[Entry], None]
    ) -> None:
        self._configuration, self._host, self._record = configuration, host, record
        self._found: dict[str, Container | Exception] = {}
        self._to_close = contextlib.ExitStack()

    def get(self, name: str) -> Container:
        if name not in self._found:
            try:
                self._found[name] = self._open(name)
            except (InputError, ProcessError, Unavailable) as error:
                self._found[name] = error
        found = self._found[name]
        if isinstance(found, Exception):
            raise found.with_traceback(None)
        return found

    def close(self) -> None:
        """Remove the temporary ones. The others are not ours to stop."""
        with signals.held():
            self._found.clear()
            self._to_close.close()

    def _open(self, name: str) -> Container:
        from docker.errors import DockerException

        declared = self._configuration.settings.containers.get(name, ContainerDeclaration())
        try:
            engine = self._to_close.enter_context(contextlib.closing(_connect()))
            details = self._running(engine, name, declared) or self._start(engine, name, declared)
            tmp = self._configuration.workspace.tmp
            container = Container(name, declared, engine, details, tmp)
        except _Missing as missing:
            if not declared.optional:
                raise InputError(f"container {name}: {missing}") from None
            absent = {"origin": "absent", "image": declared.image, "reason": str(missing)}
            self._record(ContainerUsed.model_validate({"host": self._host, "name": name} | absent))
            text = f"The optional container {name} is absent: {missing}"
            self._note(f"{text} Nothing that needs it was checked.")
            raise Unavailable(text) from None
        except (DockerException, OSError) as error:
            raise ProcessError(f"container {name}: the engine failed: {reason_of(error)}") from None
        if not container.has_host_network and self._may_serve(name):
            raise InputError(
                f"container {name} is not on the host's network, so a server in it cannot be "
                "reached. Start it with `--network host`, or stop it and declare its `image`."
            )
        self._record(container.entry(self._host))
        self._note_differences(container)
        return container

    def _running(self, engine: "APIClient", name: str, declared: ContainerDeclaration) -> Any:
        """The details of the container of that name, if it is fit for use."""
        details = _look_up(engine.inspect_container, name)
        # The engine also takes a name for the start of another container's id.
        is_up = (
            details and details["Name"] == f"/{name}" and details["State"]["Status"] == "running"
        )
        if declared.image is None:
            if not is_up:
                raise _Missing(f"it is not running. Start it, or set containers.{name}.image.")
            self._note(
                f"The image of container {name} ({details['Config']['Image']}) was not checked. "
                f"Set containers.{name}.image to have it checked."
            )
            return details
        image = _look_up(engine.inspect_image, declared.image)
        if image is None:
            raise _Missing(
                f"the engine has no image {declared.image}. Load or pull it, or correct "
                f"containers.{name}.image."
            )
        if is_up and details["Image"] != image["Id"]:
            found = f"{details['Config']['Image']} ({short_id(details['Image'])})"
            self._note(
                f"The running container {name} was left alone: its image is {found}, not "
                f"{declared.image} ({short_id(image['Id'])}). A temporary container took its place."
            )
            return None
        return details if is_up else None

    def _start(self, engine: "APIClient", name: str, declared: ContainerDeclaration) -> Any:
        workspace = self._configuration.workspace
        started, command = _start_temporary(name, declared, workspace, self._to_close)
        details = engine.inspect_container(started)
        purpose = f"the temporary container for {name}"
        self._record(Command(host=self._host, purpose=purpose, command=command))
        return details

    def _may_serve(self, name: str) -> bool:
        """One that only builds or validates needs no network."""
        settings = self._configuration.settings
        serving = [settings.legacy_container, *(m.container for m in settings.modes.values())]
        others = [settings.build_container, settings.validate_container]
        others += [settings.binaries.container] if settings.binaries else []
        return name in serving or name not in others

    def _note_differences(self, container: Container) -> None:
        """A running container is taken as it is, and an engine may drop a limit that it lacks."""
        quota = container.quota_cores and round(container.quota_cores, 3)
        actual = {
            "cpus": cpu_list(container.cpus),
            "memory_nodes": cpu_list(container.memory_nodes),
            "quota_cores": quota,
        }
        for key, value in actual.items():
            asked = getattr(container.declared, key)
            if asked is not None and value != (round(asked, 3) if key == "quota_cores" else asked):
                self._note(
                    f"Container {container.name} runs with {key} {value or 'unlimited'}, "
                    f"not the {asked} of its settings."
                )

    def _note(self, text: str) -> None:
        self._record(Note(host=self._host, text=text))


def _connect() -> "APIClient":
    import docker

    try:
        return docker.from_env(version="auto").api
    except (docker.errors.DockerException, OSError) as error:
        address = os.environ.get("DOCKER_HOST") or "its usual socket"
        raise _Missing(
            f"no Docker engine answers at {address} ({reason_of(error)}). Start one that you may "
            "use, or set DOCKER_HOST."
        ) from None


def _look_up(inspect: Callable[[str], Any], name: str) -> Any:
    from docker.errors import NotFound

    try:
        return inspect(name)
    except NotFound:
        return None


def _start_temporary(
    name: str, declared: ContainerDeclaration, workspace: Workspace, to_close: contextlib.ExitStack
) -> tuple[str, str]:
    """Start a container that is gone when recqual is.

    Gives its id, and a line that starts its like by hand, so `docker exec` lines can run again.
    """
    mounts = list(map(split_mount, declared.mounts)) or [(str(workspace.root), "/workspace", False)]
    for source, _, _ in mounts:
        if not os.path.exists(source):
            raise InputError(f"containers.{name}.mounts: {source} does not exist. Check the path.")
    # Never the plain name: another run would take it for one to reuse, and then lose it.
    plain = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
    own_name = f"recqual-{plain}-{secrets.token_hex(4)}"
    quota_us = round(declared.quota_cores * _PERIOD_US) if declared.quota_cores else None
    limits: dict[str, object] = {
        "cpuset_cpus": declared.cpus,
        "cpuset_mems": declared.memory_nodes,
        "cpu_period": quota_us and _PERIOD_US,
        "cpu_quota": quota_us,
    }
    words = ["docker", "run", "-di", "--rm", f"--name={own_name}"]
    words += ["--network=host", "--cap-add=SYS_NICE"]
    words += [f"--{key.replace('_', '-')}={value}" for key, value in limits.items() if value]
    words += ["--entrypoint=sh", *(f"--volume={s}:{t}{':ro' * ro}" for s, t, ro in mounts)]
    limits |= {
        "network_mode": "host",
        "cap_add": ["SYS_NICE"],  # without it, the engine's filter refuses `numactl -m`
        "mounts": [{"Type": "bind", "Source": s, "Target": t, "ReadOnly": r} for s, t, r in mounts],
    }
    order = {"name": own_name, "labels": {LABEL: name}, "image": declared.image, "limits": limits}
    answer = _ask_a_keeper(order, to_close)
    if "error" in answer:
        raise InputError(
            f"container {name} could not start: {answer['error'].rstrip('.')}. "
            f"Check [containers.{name}], and that its image has `sh`."
        )
    return answer["id"], shlex.join([*words, str(declared.image)])


def _ask_a_keeper(order: object, to_close: contextlib.ExitStack) -> Any:
    with signals.held():
        keeper = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("keeper.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        to_close.callback(keeper.communicate)  # which closes its input, and so removes it
    assert keeper.stdin
    assert keeper.stdout
    keeper.stdin.write(json.dumps(order).encode() + b"\n")
    keeper.stdin.flush()
    return json.loads(keeper.stdout.readline() or '{"error": "the engine gave no answer"}')
