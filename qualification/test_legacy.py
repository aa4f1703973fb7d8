"""The export works in an old TensorFlow too. These clauses exist only if one is configured."""

import base64
import json
import signal
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from recqual.core.config.modes import REPEATABLE
from recqual.core.errors import Inconclusive, ProcessError
from recqual.core.family import Family
from recqual.fixtures.needs import unmeasured_subject_of
from recqual.fixtures.run import RUN
from recqual.hosts.host import Host, progress
from recqual.hosts.machine import describe_interpreter
from recqual.hosts.process import Launch, Process
from recqual.serving.client.blocking import Connection
from recqual.serving.client.replies import RequestError
from recqual.serving.client.result import Outputs
from recqual.serving.mode_check import frozen_records
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.parity.comparing import proves_nothing
from recqual.serving.parity.reference import Reference, reference_of
from recqual.worker.brpc.scores import unpack_outputs

Requests = list[list[bytes]]
_READY = r"is serving on port=(\d+)\."


@dataclass(frozen=True)
class Scored:
    """The outputs of each request, or why there are none."""

    outputs: list[Outputs] = field(default_factory=list)
    problem: str | None = None


@dataclass(frozen=True)
class Trial:
    tensorflow: str  # its version
    requests: Requests
    unloadable: str | None  # why the C loader refuses the export
    c_loader: Scored
    server: Scored


def try_legacy(host: Host, model: str, saved_model: Path, requests: Requests) -> Trial:
    python, container = host.settings.legacy_python, host.settings.legacy_container
    progress.info("%s: loading the model (legacy)", model)
    folder = host.new_folder(model, "legacy")
    question_file, answer_file = folder / "question.json", folder / "answer.json"
    path = host.inside(container, saved_model)
    encoded = [[base64.b64encode(record).decode() for record in each] for each in requests]
    question_file.write_text(json.dumps({"model": path, "requests": encoded}))
    files = [host.inside(container, file) for file in (question_file, answer_file)]
    flags = ["--port=0", f"--model_path={path}"]
    launch = Launch(
        f"the {model} worker (legacy)",
        host.worker(python, "legacy", *files, *flags, container=container),
        folder / "worker.log",
        REPEATABLE,
        stop_signal=signal.SIGINT,
        container=container,
    )
    with host.launcher.start(launch) as process:
        try:
            server = _ask_server(process, requests, host.settings.step_timeout)
        except ProcessError as error:
            if not answer_file.is_file():  # it never got as far as the server
                raise
            server = Scored(problem=str(error))
    answer = json.loads(answer_file.read_text())
    outputs = [unpack_outputs(base64.b64decode(each)) or {} for each in answer.get("outputs", [])]
    c_loader = Scored(outputs, answer.get("refused"))
    return Trial(
        answer["runtime"]["tensorflow"], requests, answer.get("unloadable"), c_loader, server
    )


def _ask_server(process: Process, requests: Requests, timeout_s: float) -> Scored:
    port = process.wait_for_line(_READY, timeout_s)[1]
    try:
        with Connection(f"127.0.0.1:{port}", timeout_s) as connection:
            return Scored([connection.predict(records) or {} for records in requests])
    except RequestError as error:
        return Scored(problem=f"a request failed: {error}")


pytestmark = [
    pytest.mark.contract,
    pytest.mark.text_records,
    pytest.mark.needs("legacy_python", "legacy_container"),
]

_SINGLE_REQUESTS = 4
_LEAST_BATCH = 40


@pytest.fixture(scope="session")
def scored_subject(pytestconfig: pytest.Config, family: Family, case: str) -> ModelUnderTest | None:
    """None for an export that came without records. It can still be loaded."""
    run = pytestconfig.stash[RUN]
    if not family.is_declared and not run.host.settings.tsv:
        return None
    return unmeasured_subject_of(run, family, case)


@pytest.fixture(scope="session")
def trial(
    recqual_host: Host, family: Family, saved_model: Path, scored_subject: ModelUnderTest | None
) -> Trial:
    host, settings = recqual_host, recqual_host.settings
    host.record(describe_interpreter(host, settings.legacy_python, {}, settings.legacy_container))
    requests: Requests = []
    if scored_subject:
        size = max(family.declaration.contract.batch, _LEAST_BATCH)
        batch = frozen_records(scored_subject)[:size]
        requests = [*([record] for record in batch[:_SINGLE_REQUESTS]), batch]
    found = try_legacy(host, family.name, saved_model, requests)
    if not found.tensorflow.startswith("1."):
        host.note(f"The legacy runtime has TensorFlow {found.tensorflow}, so 1.15 was not tried.")
    return found


@pytest.fixture(scope="session")
def reference(scored_subject: ModelUnderTest | None) -> Iterator[Reference]:
    if scored_subject is None:
        pytest.skip("no --tsv was given")
    with reference_of(scored_subject) as opened:
        yield opened


def test_the_legacy_c_loader_takes_the_export(trial: Trial) -> None:
    """The legacy TensorFlow loads the export through its C loader, which servers use."""
    assert trial.unloadable is None, (
        f"the C loader of TensorFlow {trial.tensorflow} refuses the export: {trial.unloadable}\n"
        "export with strip_default_attrs=True, and use only what that version has"
    )


def test_the_legacy_c_loader_gives_the_scores(
    trial: Trial, reference: Reference, family: Family
) -> None:
    """In the legacy C loader, the model matches the reference, at batch 1 and in a batch."""
    if trial.unloadable:
        pytest.skip("the legacy C loader refuses the export")
    _check("the C loader", trial.c_loader, trial, reference, family)


def test_the_legacy_server_gives_the_scores(
    trial: Trial, reference: Reference, family: Family
) -> None:
    """The embedded server runs in the legacy TensorFlow, and gives the reference's scores."""
    _check("the embedded server", trial.server, trial, reference, family)


def _check(how: str, scored: Scored, trial: Trial, reference: Reference, family: Family) -> None:
    who = f"{how} in TensorFlow {trial.tensorflow}"
    assert scored.problem is None, f"{who} gives no scores: {scored.problem}"
    pairs = zip(trial.requests, scored.outputs, strict=True)
    replies = [(f"at batch {len(records)}", records, outputs) for records, outputs in pairs]
    agreement = reference.compare(replies, family.declaration.parity)
    assert agreement.problem is None, f"{who} does not match {reference.name}\n{agreement.problem}"
    if vacuous := proves_nothing(scored.outputs[-1], family.declaration.parity):
        raise Inconclusive(f"{vacuous}. Use a model and records whose scores vary")
    print(f"{who}: {agreement.records} records, largest difference {agreement.largest_difference}")
