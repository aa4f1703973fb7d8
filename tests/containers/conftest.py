import contextlib

import pytest
from support.engine import Engine

from recqual.core.config.configuration import configure
from recqual.hosts.host import Host


@pytest.fixture(scope="module")
def engine():
    with contextlib.closing(Engine()) as engine:
        yield engine


@pytest.fixture(scope="module")
def image(engine):
    return engine.image("plain")


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "home" / "工作 space"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def host_with(root, monkeypatch, request):
    """A host with these settings. Its record is `host.entries`."""

    def make(toml="", address=None):
        monkeypatch.setenv("DOCKER_HOST", address or request.getfixturevalue("engine").address)
        (root / "recqual.toml").write_text(f"format = 1\n{toml}")
        entries = []
        host = Host(configure(root, {}), root / "run", entries.append)
        host.entries = entries
        host.notes = lambda: "\n".join(each.text for each in entries if each.kind == "note")
        request.addfinalizer(host.close)
        return host

    return make
