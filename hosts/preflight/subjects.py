"""What is looked at for the machine, for each mode, and for each other interpreter."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence

from recqual.core.config.configuration import Configuration
from recqual.core.config.feasibility import missing_file
from recqual.core.config.modes import Mode
from recqual.core.config.selection import declared_mode
from recqual.core.errors import EXPECTED_ERRORS, InputError, ProcessError
from recqual.core.results.entries.run import ReadinessItem as Item
from recqual.hosts.host import Host
from recqual.hosts.machine import describe_machine
from recqual.hosts.preflight import machine
from recqual.hosts.preflight.items import not_checked, ready, refused
from recqual.hosts.preflight.programs import Interpreters, binary, build_command, container_items

# Gives a mode once for each of its instances.
Place = Callable[[Host, Mode], list[Mode]]
_NAME_A_PYTHON = "Install TensorFlow there, or name a Python that has it"


class Preflight:
    def __init__(self, host: Host, place: Place) -> None:
        self._host, self._place = host, place
        self._interpreters = Interpreters(host)

    def machine(self) -> Iterator[Item]:
        host, workspace = self._host, self._host.workspace
        yield from machine.sample_load()
        yield machine.governor(describe_machine(host.name).governor)
        yield from machine.free_disk(
            {
                "builds": workspace.modelzoo,
                "scratch files": workspace.tmp,
                "the run": host.run_folder,
            }
        )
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
        for item in self._within(build.container, build_command(self._host, build)):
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
        def look() -> Iterator[Item]:
            yield self._interpreters.check(python, container, {}, f"{_NAME_A_PYTHON} in `{key}`.")

        return self._within(container, look())

    def _within(self, container: str | None, rest: Iterable[Item]) -> Iterator[Item]:
        """The container's own items, and then the `rest` if it can be used."""
        try:
            yield from (own := container_items(self._host, container))
            if all(each.state in ("ready", "warning") for each in own):
                yield from rest
        except (InputError, ProcessError) as error:
            yield refused("container", error)

    def _mode(self, mode: Mode) -> Iterator[Item]:
        host, settings, table = self._host, self._host.settings, f"modes.{mode.name}"
        # Beside a server binary, the contract's worker still needs a Python.
        if not mode.server or settings.validate_container in (None, mode.container):
            remedy = f"{_NAME_A_PYTHON} in `{table}.python`."
            if mode.server:
                remedy += " Or run the contract elsewhere: `validate_container`."
            yield self._interpreters.check(mode.python, mode.container, mode.env, remedy)
        if mode.server:
            yield binary(host, "server", mode.server, mode.container, f"{table}.server")
        if problem := missing_file(mode):
            yield refused("files", InputError(f"{table}.{problem}"))
        if settings.client:
            yield binary(host, "client", settings.client, mode.container, "client")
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


def configured_modes(configuration: Configuration) -> list[str]:
    """Those of `--mode`. Else all that the settings file declares or selects, or the baseline."""
    settings = configuration.settings
    if "mode" in configuration.from_options:
        return settings.mode
    selected = settings.mode if "mode" in configuration.from_file else []
    return list(dict.fromkeys([*selected, *settings.modes])) or settings.mode
