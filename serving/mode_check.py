"""Correct before fast: what must hold of a mode before it is measured."""

import contextlib

from recqual.analysis.tsv import Records
from recqual.core.config.modes import Mode
from recqual.core.config.values import batch_range
from recqual.core.errors import Inconclusive, ProcessError, Unavailable
from recqual.core.files import replacing
from recqual.core.results.entries import Data, ModeChecked
from recqual.serving.activity import judge_activity
from recqual.serving.client.result import LoadResult
from recqual.serving.drivers.share import Load
from recqual.serving.figures import load_figures
from recqual.serving.hooks import has_hooks, stage
from recqual.serving.instances.serving import serve_instances
from recqual.serving.load import run_load
from recqual.serving.priming import prime
from recqual.serving.reference import Reference, Reply, proves_nothing
from recqual.serving.responses import keep_responses
from recqual.serving.server import Server, diagnosis
from recqual.serving.subject import Subject
from recqual.serving.tracing import trace

_FROZEN_RECORDS = 64
_SINGLE_REQUESTS = 16
_CALIBRATION_S = 3.0
# Saturation makes requests wait, which is no failure here.
_BURST_TIMEOUT_MS = 30_000


class Vetting(Data):
    failure: str | None = None  # the server did not start, or a request failed
    found: ModeChecked | None = None
    vacuous: str | None = None  # why matching scores prove nothing
    unready: str | None = None  # why it cannot be kept from compiling under load
    saturation_qps: float | None = None

    @property
    def objection(self) -> str | None:
        """Why the mode must not be measured, if there is a reason."""
        if self.found is None:
            return self.failure
        if self.found.scores == "wrong":
            return "its scores are wrong"
        return "it was not active" if self.found.active is False else self.unready


def vet(subject: Subject, mode: Mode, reference: Reference) -> Vetting:
    def vet_all() -> Data:
        with stage(subject, "validation"):
            for each in subject.modes or [mode]:
                with contextlib.suppress(Unavailable):  # its own tests will say so
                    _vet_once(subject, each, reference)
        return Data()

    if has_hooks(subject, "validation"):  # they run once, around all modes
        subject.once("validation", Data, vet_all)
    return _vet_once(subject, mode, reference)


def _vet_once(subject: Subject, mode: Mode, reference: Reference) -> Vetting:
    def run() -> Vetting:
        try:
            return _vet(subject, mode, reference)
        except ProcessError as error:
            return Vetting(failure=str(error))

    return subject.once(f"vetting-{mode.label}", Vetting, run)


def frozen_records(subject: Subject) -> list[bytes]:
    """The records on which every mode is checked: from all over the TSV, and kept with the run."""
    if subject.validation:  # the run already has its own copy
        validation = Records(subject.validation)
        return [validation[row] for row in _frozen_rows(validation)]
    path, records = subject.folder / "frozen.tsv", subject.records
    if not path.is_file():
        rows = _frozen_rows(records)
        with replacing(path) as file:
            file.write(b"id\tmodel_input\n")
            file.writelines(b"%d\t%s\n" % (row, records[row]) for row in rows)
    return [line.split(b"\t", 1)[1] for line in path.read_bytes().split(b"\n")[1:-1]]


def _frozen_rows(records: Records) -> range:
    return range(0, len(records), max(1, len(records) // _FROZEN_RECORDS))[:_FROZEN_RECORDS]


def _vet(subject: Subject, mode: Mode, reference: Reference) -> Vetting:
    subject.say(mode, "checking scores")
    if (batch := subject.host.settings.batch) != subject.host.configuration.settings.batch:
        subject.note(f"Its benchmark.py caps the default batch at {batch}. See --batch.")
    frozen, vetting = frozen_records(subject), Vetting()
    folder = subject.new_folder(mode.label, "vetting")
    with serve_instances(subject, mode, folder) as servers:
        # Instances are alike, but each replica of an endpoint may hold another model.
        asked = servers if mode.address else servers[:1]
        replies = [reply for server in asked for reply in _ask(subject, server, frozen)]
        if subject.family.benchmark:
            with servers[0].connect() as client:
                keep_responses(subject, mode, client.predict, frozen, folder)
        try:
            prime(subject, servers)
        except Inconclusive as unready:
            vetting.unready = str(unready)
        else:
            if burst := _saturate(subject, servers):
                vetting.saturation_qps = load_figures([burst])["actual_qps"]
                replies += reference.sampled_replies(burst)
        log = servers[0].log()

    agreement = reference.compare(replies)
    if replies:
        vetting.vacuous = proves_nothing(
            reference.scores(frozen), subject.family.declaration.parity
        )
    why_not = "the server returns no scores" if subject.has_reference else "no model was named"
    unchecked = vetting.vacuous if replies else why_not
    needs_trace = mode.evidence.ops or mode.evidence.no_ops
    ops = trace(subject, mode).op_names() if needs_trace else []
    active, evidence = judge_activity(mode.evidence, ops, log)
    vetting.found = ModeChecked(
        **subject.key(mode),
        active=active,
        evidence=evidence,
        scores="wrong" if agreement.problem else "not checked" if unchecked else "match",
        remark=agreement.problem or unchecked or "",
        reference=reference.name if replies else None,
        records_checked=agreement.records,
        largest_difference=agreement.largest_difference,
    )
    subject.host.record(vetting.found)
    return vetting


def _ask(subject: Subject, server: Server, frozen: list[bytes]) -> list[Reply]:
    """The frozen records alone and in batches. Empty if the server returns no scores."""
    sizes = {subject.family.declaration.contract.batch, batch_range(subject.host.settings.batch)[1]}
    requests = [[record] for record in frozen[:_SINGLE_REQUESTS]]
    for size in sorted(sizes - {1}):
        starts = range(0, len(frozen), size)[:4]
        requests += [[frozen[(at + n) % len(frozen)] for n in range(size)] for at in starts]
    replies: list[Reply] = []
    with server.connect() as client:
        for records in requests:
            outputs = client.predict(records)
            if not replies and (outputs is None or not subject.has_reference):
                return []
            replies.append((f"at batch {len(records)}{server.origin}", records, outputs or {}))
    return replies


def _saturate(subject: Subject, servers: list[Server]) -> LoadResult | None:
    """A short closed loop. It calibrates the load, and shows scores under concurrent requests.

    It is always recqual's own client, which alone reads the replies.
    """
    settings, server = subject.host.settings, servers[0]
    if server.process is None and settings.qps:
        return None  # someone else's server is not saturated without need
    duration_s = min(1.0 if settings.qps else _CALIBRATION_S, settings.duration)
    timeout_ms = max(settings.timeout_ms, min(_BURST_TIMEOUT_MS, int(server.timeout_s * 1000)))
    folder = subject.new_folder(server.mode.label, "saturation")
    result, _ = run_load(subject, servers, Load(0, duration_s, duration_s / 4, timeout_ms), folder)
    if result.causes:
        causes = "".join(f"\n  {count} × {cause}" for cause, count in result.causes.items())
        raise ProcessError(f"requests failed in a closed loop:{causes}{diagnosis(servers)}")
    return result
