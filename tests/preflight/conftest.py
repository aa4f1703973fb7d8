import pytest

from recqual.core.config.configuration import configure
from recqual.core.config.selection import at_each_threads
from recqual.hosts.host import Host
from recqual.hosts.preflight.subjects import Preflight
from recqual.serving.engines import instances_of


class Looked:
    """A preflight in this process. Each look gives `state: found remedy` by item."""

    def __init__(self, host):
        self.host, self._preflight = host, Preflight(host, instances_of)

    def at(self, subject):
        return self._texts(getattr(self._preflight, subject)())

    def mode(self, name):
        return self._texts(self._preflight.mode(*at_each_threads(self.host.configuration, name)))

    def _texts(self, items):
        items = list(items)
        assert all(each.remedy for each in items if each.state in ("blocked", "warning")), items
        return {each.item: f"{each.state}: {each.found} {each.remedy or ''}" for each in items}


@pytest.fixture
def root(tmp_path):
    (folder := tmp_path / "work space").mkdir()
    return folder


@pytest.fixture
def look(root, request):
    def make(toml="", run_dir=None, **options):
        (root / "recqual.toml").write_text(f"format = 1\n{toml}")
        host = Host(configure(root, options), run_dir or root / "run", lambda entry: None)
        request.addfinalizer(host.close)
        return Looked(host)

    return make
