"""The contract's clauses, called in this process: a whole pytest run for each fault is too dear."""

import importlib
import inspect
import itertools
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import is_hypothesis_test

from recqual.analysis.graph import read_graph
from recqual.analysis.tsv import Records
from recqual.core.config.configuration import configure
from recqual.core.config.family import PACKAGED_ZOO, load_family
from recqual.core.config.modes import Mode
from recqual.core.config.selection import SUPPLIED
from recqual.core.config.settings import Settings
from recqual.core.results.entries import ModelUsed
from recqual.fixtures.collection import SUITE
from recqual.hosts.host import Host
from recqual.hosts.process import Launch
from recqual.serving.predictor import Predictor, ask
from support.workspace import SMALL

FAMILY = load_family(PACKAGED_ZOO / "wd_dcn", SMALL)


def clauses():
    """Each test function of the suite that has the marker `contract`, by name without `test_`."""
    found = {}
    for path in sorted(SUITE.glob("test_*.py")):
        # analysis/test_comparison.py, fixtures/test_families.py and legacy/ see these fail.
        if path.stem in ("test_reference", "test_families", "test_legacy"):
            continue
        module = importlib.import_module(f"recqual.qualification.{path.stem}")
        of_module = getattr(module, "pytestmark", [])
        of_module = of_module if isinstance(of_module, list) else [of_module]
        for name, function in vars(module).items():
            marks = [*of_module, *getattr(function, "pytestmark", [])]
            if name.startswith("test_") and any(mark.name == "contract" for mark in marks):
                found[name.removeprefix("test_")] = function
    return found


def failures(*, with_hypothesis=True, origin="supplied", **fixtures):
    """Run each clause that these fixtures suffice for. Any error but a finding is raised."""
    found = {}
    fixtures["model_used"] = ModelUsed(host="here", model=FAMILY.name, path="", origin=origin)
    fixtures.setdefault("recqual_host", SimpleNamespace(settings=Settings()))
    for name, clause in clauses().items():
        marks = [mark for mark in getattr(clause, "pytestmark", []) if mark.name == "each"]
        axes = {key: each(FAMILY) for mark in marks for key, each in mark.kwargs.items()}
        needs = inspect.signature(clause).parameters.keys() - axes.keys()
        if not needs <= {"family", *fixtures} or (
            is_hypothesis_test(clause) and not with_hypothesis
        ):
            continue
        given = {key: fixtures.get(key, FAMILY) for key in needs}
        for values in itertools.product(*axes.values()):
            try:
                clause(**given, **dict(zip(axes, values, strict=True)))
            except pytest.skip.Exception:
                continue
            except (AssertionError, pytest.fail.Exception) as finding:
                found[f"{name}[{'-'.join(values)}]" if values else name] = str(finding)
    return found


def assert_fails_just(found, expected):
    """These clauses failed and no others, each with its message."""
    assert found.keys() == expected.keys(), found
    for clause, pattern in expected.items():
        assert re.search(pattern, found[clause]), f"{clause}: {found[clause]}"


class Bench:
    """Judges one export after another in a single TensorFlow process."""

    def __init__(self, folder, tsv):
        self._folder, self._tsv = folder, tsv
        self._launcher = self._host().launcher
        argv = [sys.executable, Path(__file__).with_name("foreign_probe.py")]
        env = {"TF_ENABLE_ONEDNN_OPTS": "0"}
        self._process = self._launcher.start(
            Launch("the shared probe", argv, folder / "probe.log", env, pipes=True)
        )

    def judge(self, export, *, supplied=True, with_hypothesis=False):
        """The failures of the whole contract, and how many batches the model was asked for."""
        host, graph = self._host(export if supplied else None), read_graph(export)
        with _SharedPredictor(host, graph.path, self._process) as predict:
            fixtures = {"recqual_host": host, "graph": graph, "predict": predict}
            if supplied:
                fixtures |= {"records": Records(self._tsv), "case": SUPPLIED}
                fixtures |= {"saved_model": graph.path}
            origin = "supplied" if supplied else "built"
            found = failures(with_hypothesis=with_hypothesis, origin=origin, **fixtures)
            return found, predict.batches

    def close(self):
        self._launcher.stop_all()

    def _host(self, saved_model=None):
        options = {"saved_model": saved_model and str(saved_model), "step_timeout": 300}
        return Host(configure(self._folder, options), self._folder, lambda entry: None)


class _SharedPredictor(Predictor):
    def __init__(self, host, saved_model, process):
        super().__init__(host, FAMILY.name, saved_model, Mode(name="m", label="m"))
        self._process, self.batches = process, 0

    def __enter__(self):
        self._send(self._saved_model)
        ask(self._process, None, self._host.settings.step_timeout)
        return self

    def __exit__(self, *_):
        self._send("")

    def fetch(self, tensors, records):
        self.batches += 1
        return super().fetch(tensors, records)

    def _send(self, line):
        self._process.popen.stdin.write(f"{line}\n".encode())
        self._process.popen.stdin.flush()
