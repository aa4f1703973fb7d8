import logging
import os
import sys
from dataclasses import dataclass

import pytest
from support.hub import Hub
from support.stores import TOKEN

from recqual.builders.store import hub as hub_store
from recqual.hosts.host import progress
from recqual.tools.main import main


@dataclass
class Outcome:
    code: int
    output: str

    @property
    def last_line(self):
        return self.output.splitlines()[-1]


@pytest.fixture(autouse=True)
def _own_surroundings(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("ATOMGIT_TOKEN", TOKEN)
    monkeypatch.setattr(hub_store, "_PAUSES_S", (0.01, 0.01))


@pytest.fixture
def hub():
    with Hub(TOKEN) as running:
        yield running


@pytest.fixture
def here(tmp_path, monkeypatch):
    (folder := tmp_path / "工作 区").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def command(here, monkeypatch, capsys):
    """Runs `recqual store` in this process, on the model `m`."""

    def run(action, store, *arguments):
        words = ["store", action, "--model-name=m", f"--store={store}", *map(str, arguments)]
        monkeypatch.setattr(sys, "argv", ["recqual", *words])
        monkeypatch.setattr(sys, "stderr", sys.stdout)
        monkeypatch.setattr(progress, "handlers", list[logging.Handler]())
        return Outcome(main(), capsys.readouterr().out)

    return run
