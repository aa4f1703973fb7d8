import contextlib
import subprocess
import sys
from pathlib import Path

import pytest

from recqual.analysis.graph import read_graph
from recqual.builders.environment import Interpreters
from recqual.builders.variants import build_variants
from recqual.core.config.configuration import configure
from recqual.core.config.variants import BUILT_IN
from recqual.hosts.host import Host


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    script = Path(__file__).with_name("exports.py")
    done = subprocess.run([sys.executable, script, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="session")
def build(exports):
    """`build(root, export)` gives the variants, and the commands that it took."""

    def run(root, export, names=BUILT_IN, python=None, **options):
        entries = []
        host = Host(configure(root, options), root / "logs", entries.append)
        with contextlib.closing(host), pytest.MonkeyPatch.context() as patch:
            patch.setattr("recqual.builders.variants.SHARD_BYTES", 2000)  # as with a large model
            original, builder = read_graph(exports / export), Interpreters(python, None)
            return build_variants(host, original.path.name, original, names, builder), entries

    return run
