"""Today's exports in a real TensorFlow 1.15, and each clause failing there for its own fault."""

import dataclasses
import inspect
import shutil

import pytest
from support.foreign_contract import FAMILY, assert_fails_just
from support.workspace import Workspace

from recqual.analysis.protos import SavedModel
from recqual.analysis.tsv import Records
from recqual.core.config.configuration import configure
from recqual.core.errors import Inconclusive
from recqual.hosts.host import Host
from recqual.qualification import test_legacy as suite
from recqual.qualification.test_legacy import Scored, try_legacy
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.parity.reference import Reference

CLAUSES = {name: clause for name, clause in vars(suite).items() if name.startswith("test_")}
LOADS = "test_the_legacy_c_loader_takes_the_export"
C_SCORES = "test_the_legacy_c_loader_gives_the_scores"
SERVES = "test_the_legacy_server_gives_the_scores"


def first(graph, op):
    return next(node for node in graph.node if node.op == op)


def later_attribute(graph):
    """What an export without strip_default_attrs has."""
    first(graph, "MatMul").attr["grad_a"].b = False


def later_op(graph):
    first(graph, "NoOp").op = "DisableCopyOnRead"


def other_activation(graph):
    first(graph, "Relu").op = "Tanh"


WRONG = r"in TensorFlow 1\.15\.\d does not match reference.py\s+at batch \d+, .* wrong"
FAULTS = {
    # The Python loader, which the embedded server uses, forgives this one.
    later_attribute: {LOADS: r"1\.15\.\d refuses the export: .*attr 'grad_a'.*\n.*strip_default"},
    later_op: {
        LOADS: "Op type not registered 'DisableCopyOnRead'",
        SERVES: r"(?s)gives no scores: .* exited with code 1 .*DisableCopyOnRead",
    },
    other_activation: {C_SCORES: f"the C loader {WRONG}", SERVES: f"the embedded server {WRONG}"},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory, shared_builds, legacy_python):
    workspace = Workspace(tmp_path_factory.mktemp("legacy") / "work space", shared_builds)
    # A contract has no use for these binaries, and must not wait for them.
    binaries = 'client = "no_brpc_client"\n[binaries]\ncommand = ["false"]'
    workspace.configure(f'legacy_python = "{legacy_python}"\n{binaries}')
    return workspace.pytest("-m", "contract", "--model", "wd_dcn", "-k", "legacy")


@pytest.fixture
def subject(run, tmp_path, legacy_python):
    """A copy of that run's export, with its records."""
    export = shutil.copytree(run.report["models"][0]["path"], tmp_path / "export")
    records = Records(run.folder / "wd_dcn/usual/frozen.tsv")
    configuration = configure(tmp_path, {"legacy_python": legacy_python})
    host = Host(configuration, tmp_path / "run", lambda entry: None)
    return ModelUnderTest(host, FAMILY, "usual", records, lambda: export)


def failures(subject, trial):
    given = {"trial": trial, "reference": Reference(subject), "family": FAMILY}
    found = {}
    for name, clause in CLAUSES.items():
        try:
            clause(*(given[each] for each in inspect.signature(clause).parameters))
        except pytest.skip.Exception:
            continue
        except (AssertionError, Inconclusive) as finding:
            found[name] = f"{type(finding).__name__}: {finding}"
    return found


def test_todays_export_passes_in_one_start(run):
    assert run.exit_code == 0, run.output
    assert run.checks("passed").keys() == {f"{name}[wd_dcn-usual]" for name in CLAUSES}
    assert "TensorFlow 1.15.5: 40 records" in run.checks()[f"{SERVES}[wd_dcn-usual]"]["log"]
    assert sum("(legacy)" in each["purpose"] for each in run.report["commands"]) == 1
    assert "1.15.5" in [each["packages"].get("tensorflow") for each in run.report["interpreters"]]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)
def test_a_fault_fails_just_its_clauses(subject, fault):
    path = subject.saved_model() / "saved_model.pb"
    saved = SavedModel.FromString(path.read_bytes())
    fault(saved.meta_graphs[0].graph_def)
    path.write_bytes(saved.SerializeToString())
    requests = [subject.records.batch(0, 1), subject.records.batch(0, 40)]
    trial = try_legacy(subject.host, "wd_dcn", subject.saved_model(), requests)
    assert_fails_just(failures(subject, trial), FAULTS[fault])


def test_a_refused_request_is_no_pass_and_neither_are_constant_scores(subject):
    trial = try_legacy(subject.host, "wd_dcn", subject.saved_model(), [[b"junk"]])
    refused = r"gives no scores: .*assertion failed"
    assert_fails_just(failures(subject, trial), {C_SCORES: refused, SERVES: refused})

    same = [subject.records[0]] * 3
    right = Scored([Reference(subject).scores(same)])
    trial = dataclasses.replace(trial, requests=[same], c_loader=right, server=right)
    vacuous = "Inconclusive: .*proves nothing"
    assert_fails_just(failures(subject, trial), {C_SCORES: vacuous, SERVES: vacuous})


def test_every_clause_is_seen_failing():
    assert {name for expected in FAULTS.values() for name in expected} == CLAUSES.keys()
