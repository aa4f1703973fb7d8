"""A mode's responses to the validation data: kept in the run folder, and shown in the report."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from recqual.analysis.tsv import Records
from recqual.core.config.data_entries import entry_reader, exhibit, record_entry, shown_rows
from recqual.core.config.modes import Mode
from recqual.core.errors import ProcessError
from recqual.core.family import DataEntry
from recqual.core.files import replacing
from recqual.core.results.entries import Shown
from recqual.serving.client.result import Outputs
from recqual.serving.model_under_test import ModelUnderTest
from recqual.worker.profiling.calls import Predict


def keep_responses(
    subject: ModelUnderTest, mode: Mode, predict: Predict, frozen: list[bytes], folder: Path
) -> None:
    """For a family with a benchmark.py. One that reads no files has the frozen records.

    `predict` is asked for each entry once, in order.
    """
    entries: Iterator[DataEntry] = itertools.starmap(record_entry, enumerate(frozen))
    count = len(frozen)
    if subject.validation:
        records = Records(subject.validation)
        entries, count = map(entry_reader(records), range(len(records))), len(records)
    size = subject.host.settings.batches.most
    names: list[str] = []
    replies: list[Outputs] = []
    exhibits = []
    while batch := list(itertools.islice(entries, size)):
        outputs = predict([entry.request for entry in batch])
        if outputs is None:
            subject.note(f"{mode.label} returns no scores, so no responses were kept.")
            return
        if any(values.shape[:1] != (len(batch),) for values in outputs.values()):
            raise ProcessError(f"the reply to {len(batch)} records does not have a row for each")
        replies.append(outputs)
        for at, entry in enumerate(batch):
            if len(names) in shown_rows(count):
                response = {key: values[at : at + 1].copy()[0] for key, values in outputs.items()}
                exhibits += exhibit(subject.family, "show_response", entry, response)
            names.append(entry.name)
    _save(folder / "responses.npz", names, replies)
    subject.host.record(
        Shown(
            **subject.key(),
            what="responses",
            mode=mode.label,
            entries=count,
            exhibits=exhibits,
            responses=subject.host.evidence(folder / "responses.npz"),
        )
    )


def _save(path: Path, names: list[str], replies: list[Outputs]) -> None:
    if len({tuple((k, v.shape[1:]) for k, v in sorted(each.items())) for each in replies}) > 1:
        raise ProcessError("the outputs or their shapes change from one reply to the next")
    arrays: dict[str, Any] = {"files": np.array(names)}
    for key in replies[0]:
        values = np.concatenate([each[key] for each in replies])
        # NumPy would pickle objects, and refuses to load those.
        arrays[f"outputs/{key}"] = values.astype(bytes) if values.dtype == object else values
    with replacing(path) as file:
        np.savez(file, **arrays)
