"""A profile's responses to the entries of a family that has a benchmark.py."""

from collections.abc import Sequence

from recqual.analysis.labelled import Labelled
from recqual.analysis.tsv import Records
from recqual.core.config.modes import Mode
from recqual.serving.client.result import Outputs
from recqual.serving.mode_check import frozen_records
from recqual.serving.profiling.running import TimedCalls
from recqual.serving.responses import keep_responses
from recqual.serving.subject import Subject
from recqual.worker.profiling.calls import SCORED


def entry_records(subject: Subject) -> Labelled:
    if subject.validation:
        records = Records(subject.validation)
        return Labelled(records.path, records.batch(0, len(records)), lines=())
    return Labelled(subject.folder / "frozen.tsv", frozen_records(subject), lines=())


def show_responses(subject: Subject, mode: Mode, ran: TimedCalls) -> None:
    """`ran` has scored `entry_records`."""
    left = ran.responses(subject, SCORED)

    def replay(records: Sequence[bytes]) -> Outputs | None:
        reply = {key: values[: len(records)] for key, values in left.items()}
        left.update({key: values[len(records) :] for key, values in left.items()})
        return reply or None

    folder = subject.new_folder(mode.label, "shown")
    keep_responses(subject, mode, replay, frozen_records(subject), folder)
