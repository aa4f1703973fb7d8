"""This machine is ready for what is configured. Nothing is built, and no model is run."""

from collections.abc import Iterable

import pytest

from recqual.core.config.selection import at_each_threads
from recqual.core.errors import InputError
from recqual.core.results.entries.run import Readiness
from recqual.core.results.entries.run import ReadinessItem as Item
from recqual.fixtures.run import RUN
from recqual.hosts.host import Host
from recqual.hosts.preflight.items import refused
from recqual.hosts.preflight.subjects import Preflight, configured_modes
from recqual.serving.engines import instances_of

pytestmark = pytest.mark.preflight


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "mode_name" in metafunc.fixturenames:
        configuration = metafunc.config.stash[RUN].host.configuration
        metafunc.parametrize("mode_name", configured_modes(configuration))


@pytest.fixture(scope="session")
def preflight(recqual_host: Host) -> Preflight:
    return Preflight(recqual_host, instances_of)


# First, so that the load it sees is not that of the other checks.
def test_the_machine_is_ready(recqual_host: Host, preflight: Preflight) -> None:
    """The disk has enough free space. A noisy machine gets a warning."""
    _judge(recqual_host, "machine", preflight.machine())


def test_the_mode_is_ready(recqual_host: Host, preflight: Preflight, mode_name: str) -> None:
    """The mode has its container, interpreter, binaries, CPUs and memory."""
    try:
        modes = at_each_threads(recqual_host.configuration, mode_name)
    except InputError as error:
        items = [refused("settings", error)]
    else:
        items = [item for mode in modes for item in preflight.mode(mode)]
    _judge(recqual_host, f"mode {mode_name}", items)


def test_building_is_ready(recqual_host: Host, preflight: Preflight) -> None:
    """The interpreter that builds models runs TensorFlow."""
    _judge(recqual_host, "build", preflight.build())


@pytest.mark.needs("validate_container")
def test_validation_is_ready(recqual_host: Host, preflight: Preflight) -> None:
    """The container of the contract's worker runs TensorFlow."""
    _judge(recqual_host, "validation", preflight.validation())


@pytest.mark.needs("legacy_python", "legacy_container")
def test_the_legacy_runtime_is_ready(recqual_host: Host, preflight: Preflight) -> None:
    """The legacy interpreter runs TensorFlow."""
    _judge(recqual_host, "legacy", preflight.legacy())


@pytest.mark.needs("binaries")
def test_binaries_can_be_built(recqual_host: Host, preflight: Preflight) -> None:
    """If a server or client is missing, the command that builds it can start."""
    _judge(recqual_host, "binaries", preflight.binaries())


def _judge(host: Host, subject: str, found: Iterable[Item]) -> None:
    # With several --threads, most items come again unchanged.
    items = list({item.model_dump_json(): item for item in found}.values())
    blocking = [each for each in items if each.state == "blocked"]
    absent = [each.found for each in items if each.state == "skipped"]
    host.record(
        Readiness(
            host=host.name,
            subject=subject,
            state="blocked" if blocking else "skipped" if absent else "ready",
            items=items,
        )
    )
    if warned := [each.item for each in items if each.state == "warning"]:
        host.note(f"Preflight has warnings for {subject}: {', '.join(dict.fromkeys(warned))}.")
    remarks = "".join(f"\n{each.item}: {each.found} {each.remedy or ''}" for each in blocking)
    assert not blocking, f"{subject} is blocked by: {', '.join(b.item for b in blocking)}{remarks}"
    if absent:
        pytest.skip(absent[0])
