"""The scores that every mode must give. Each is computed once in a run."""

import contextlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from recqual.analysis.records import RecordError, fields_of
from recqual.core.config.family_code import numpy_reference
from recqual.core.config.modes import REPEATABLE, Mode
from recqual.core.config.tolerances import Parity, ParityByOutput
from recqual.core.errors import InputError, ProcessError
from recqual.hosts.host import file_name
from recqual.serving.client.result import Outputs
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.parity.comparing import (
    LEAST_ATOL,
    beyond_rounding,
    differences,
    has_rows,
    rounding_near_zero,
    stacked,
)
from recqual.serving.parity.store import ScoreStore, key_of
from recqual.serving.predictor import Predictor
from recqual.worker.runtime import NAME_ITS_LIBRARY, is_onnx

Batch = Sequence[bytes]
Reply = tuple[str, list[bytes], Outputs]  # how it was asked for, its records and their scores
_NUMPY_BATCH, _TENSORFLOW_BATCH = 512, 32
_BATCHES_A_CPU = 4  # in one question to the worker


@dataclass(frozen=True)
class Agreement:
    records: int
    largest_difference: float | None
    problem: str | None


class Reference:
    """The family's NumPy model; else plain TensorFlow, with one thread for each request."""

    def __init__(self, subject: ModelUnderTest, is_exact: bool = False) -> None:
        """For the same bits, it is TensorFlow on the same batches."""
        self._subject, host = subject, subject.host
        supplied = host.settings.saved_model or host.settings.variant or subject.is_fetched
        is_own = not (supplied or is_exact or subject.reference_python)
        self._numpy = numpy_reference(subject.family) if is_own else None
        # Batch statistics make a score depend on the whole request, which is then scored as it is.
        self.is_by_request = subject.family.declaration.contract.batch_statistics or is_exact
        same = ", the same batches" if self.is_by_request else ""
        self.name = "reference.py" if self._numpy else f"TensorFlow on one thread, oneDNN off{same}"
        if host.settings.saved_model and is_onnx(host.settings.saved_model):
            self.name = f"ONNX Runtime on one thread, with no rewrites{same}"
        self._worker: Predictor | None = None
        self._threads = 1
        self.broken_by: set[bytes] = set()  # edge records that it was not written for
        self._spoilt: dict[bytes, Batch] = {}
        kept = host.kept / "reference" / file_name(subject.family.name)
        self._file = kept / ("exact.bin" if is_exact else "scores.bin")
        self._store = ScoreStore(self._file)
        self._saved = len(self._store.places)
        self._stored_at = np.full(len(subject.records), -1)  # each row of the TSV, once it is known

    def learn(self, requests: Iterable[Batch], alone: bool = False) -> None:
        """Score what is new in many requests at once. `alone`: each record without the others."""
        units = requests if self.is_by_request else ([r] for each in requests for r in each)
        known = self._store.places
        new = {key: unit for unit in units if (key := key_of(*unit)) not in known}
        size = 1 if (alone and not self._numpy) or self.is_by_request or not new else self._batch
        keys = list(new)
        pending = [keys[at : at + size] for at in range(0, len(keys), size)]
        while pending:
            batches = [[record for key in group for record in new[key]] for group in pending]
            groups, pending = pending, []
            for group, outputs in zip(groups, self._compute(batches), strict=True):
                is_broken = outputs is not None and not self._store.fits(outputs)
                if (outputs is None or is_broken) and group[1:]:  # one record spoils its batch
                    pending += [group[: len(group) // 2], group[len(group) // 2 :]]
                elif is_broken and self._is_edge(new[group[0]]):
                    self.broken_by.update(new[group[0]])
                else:
                    sizes = [len(new[key]) if outputs else 0 for key in group]
                    self._store.add(group, sizes, outputs or {})

    def answer(self, records: Batch) -> Outputs | None:
        """None if it refuses them."""
        keys = [key_of(*records)] if self.is_by_request else list(map(key_of, records))
        if not all(key in self._store.places for key in keys):
            self.learn([records])
        return self._store.get(keys)

    def require_rows(self, rows: Sequence[int]) -> None:
        """Raises InputError for supplied traffic that the model itself refuses."""
        records = self._subject.records
        if self.is_by_request or not self._subject.is_supplied:
            return
        self.learn([[records[row] for row in rows]])
        good = next((records[row] for row in rows if self.answer([records[row]])), None)
        for row in (row for row in rows if good and not self.answer([records[row]])):
            own, other = fields_of(records[row]), fields_of(good or b"")
            declared = (each.key.encode() for each in self._subject.family.features)
            mended = {k: b";".join((own | {k: other[k]}).values()) for k in declared if k in other}
            self.learn([list(mended.values())], alone=True)
            key = next((k.decode() for k, each in mended.items() if self.answer([each])), None)
            why = f", because of its `{key}`" if key else ""
            raise InputError(
                f"{records.place(row)}: the model refuses this record{why}. Correct or remove it."
            )

    def spoilt_batches(self, refused: Sequence[bytes]) -> dict[bytes, Batch]:
        """Each between two ordinary records, or nothing if padding lets it score that."""
        usual = self._subject.records[0]
        if new := {each: [usual, each, usual] for each in refused if each not in self._spoilt}:
            for record, found in zip(new, self._compute(list(new.values())), strict=True):
                self._spoilt[record] = new[record] if found is None else []
        return {record: self._spoilt[record] for record in refused}

    def scores(self, records: Batch) -> Outputs:
        if (outputs := self.answer(records)) is None:
            raise ProcessError(f"the reference, {self.name}, refuses these {len(records)} records")
        return outputs

    def of_rows(self, rows: np.ndarray) -> Outputs | None:
        """Quickly, for rows of the TSV that are asked for again and again."""
        if self.is_by_request:
            return None
        new = np.unique(rows[self._stored_at[rows] < 0]).tolist()
        self.learn([records := [self._subject.records[row] for row in new]])
        places = (self._store.places[key_of(each)] for each in records)
        self._stored_at[new] = [place[0] if place else -1 for place in places]
        if ((stored_at := self._stored_at[rows]) < 0).any():
            return None
        return {name: values[stored_at] for name, values in self._store.outputs.items()}

    def compare(self, replies: Sequence[Reply], bound: Parity) -> Agreement:
        self.learn(records for _, records, _ in replies)
        largest, problem = 0.0, None
        for how, records, found in replies:
            difference, remark = differences(found, self.scores(records), bound)
            largest, problem = max(largest, difference), problem or (remark and f"{how}, {remark}")
        count = len({record for _, records, _ in replies for record in records})
        return Agreement(count, largest if count and math.isfinite(largest) else None, problem)

    def close(self) -> None:
        """It frees the worker's memory. The worker starts again if it is needed."""
        if self._worker:
            self._worker.close()
        if len(self._store.places) > self._saved:
            self._saved = len(self._store.places)
            self._store.save(self._file)

    def tolerance(self, mode: Mode | None = None) -> Parity:
        return mode.accept.tolerance(self._usual) if mode and mode.accept else self._usual

    @cached_property
    def _usual(self) -> Parity:
        """Nobody has declared one for a model with named inputs, so its own scores tell."""
        family, records = self._subject.family, self._subject.records
        if family.is_declared or not family.inputs:
            return family.declaration.parity
        outputs = self.answer(records.batch(0, family.inputs.batch or _TENSORFLOW_BATCH)) or {}
        atols = {key: max(LEAST_ATOL, rounding_near_zero(each)) for key, each in outputs.items()}
        return ParityByOutput(atol=LEAST_ATOL, atols=atols)

    @cached_property
    def _batch(self) -> int:
        """A model that scores a record otherwise in a batch than alone is asked one at a time."""
        if self._numpy:
            return _NUMPY_BATCH
        size = min(_TENSORFLOW_BATCH, self._subject.host.settings.batches.most)
        some = self._subject.records.batch(0, size)
        together, *answers = self._compute([some, *([record] for record in some)])
        if not together or len(alone := list(filter(None, answers))) < size:
            return 1
        try:
            wanted = stacked(alone)
        except ValueError:
            return 1
        is_off = differences(together, wanted, self._subject.family.declaration.parity)[1]
        return 1 if is_off or beyond_rounding(together, wanted) else size

    def _compute(self, batches: Sequence[Batch]) -> list[Outputs | None]:
        """None for one that it refuses, and no outputs for one on which it breaks."""
        if self._numpy:
            found = list(map(self._by_numpy, batches))
        else:
            if self._worker is None:
                self._worker, lender = plain_worker(self._subject)
                # A borrowed kernel may be one that cannot bear two requests at once.
                cpus = self._subject.host.usable_cpus(self._subject.build_container)
                self._threads = 1 if lender else len(cpus)
                self.name += f", with the op libraries of {lender}" if lender else ""
            found, step = [], _BATCHES_A_CPU * max(self._threads, 8)
            for at in range(0, len(batches), step):
                found += self._worker.each(batches[at : at + step], self._threads)
        whole = zip(found, batches, strict=True)
        return [each if has_rows(each or {}, len(batch)) else None for each, batch in whole]

    def _by_numpy(self, records: Batch) -> Outputs | None:
        assert self._numpy
        try:
            with np.errstate(all="ignore"):  # extreme floats are sent on purpose
                return self._numpy.scores(self._subject.saved_model(), records)
        except RecordError:
            return None
        except InputError:
            if records[1:] or self._is_edge(records):
                return {}
            raise

    def _is_edge(self, records: Batch) -> bool:
        edges = self._subject.edge_records()
        return any(records[0] in each for each in (edges.named, *edges.drawn.values()))


def plain_worker(subject: ModelUnderTest, config: Path | None = None) -> tuple[Predictor, str]:
    """The run's model, loaded in plain TensorFlow, and the mode whose op libraries it borrowed.

    It borrows only if it must, since those could replace the kernels under test.
    """
    own = subject.reference_python
    plain = Mode(
        name="reference",
        label="reference",
        python=own or subject.build_python,
        container=None if own else subject.build_container,
        env=REPEATABLE,
        session_config=config,
    )
    model = subject.family.name, subject.saved_model()
    if is_onnx(model[1]):
        first = next((mode for mode in subject.modes if mode.onnx), plain)
        own_model = {"label": "reference", "saved_model": None, "onnx": model[1]}
        plain = first.plainly.model_copy(update=own_model)
    load = partial(Predictor, subject.host, *model, is_reference=True)
    try:
        (worker := load(plain)).load()
    except ProcessError as error:
        worker.close()
        lenders = [m for m in subject.modes if m.op_libraries]
        if NAME_ITS_LIBRARY not in str(error) or not lenders:
            raise
        lender = min(lenders, key=lambda mode: bool(mode.export))
        subject.note(
            f"The reference also uses {lender.name}'s libraries for custom ops, so a fault in "
            "those would not show."
        )
        lent = {key: getattr(lender, key) for key in ("op_libraries", "python", "container")}
        return load(plain.model_copy(update=lent)), lender.name
    return worker, ""


def reference_of(subject: ModelUnderTest, is_exact: bool = False) -> contextlib.closing[Reference]:
    return contextlib.closing(Reference(subject, is_exact))
