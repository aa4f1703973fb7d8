"""The scores that every mode must give, and comparing a server's with them."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from recqual.analysis.quoting import quoted
from recqual.core.config.declaration import Parity
from recqual.core.config.family_code import numpy_reference
from recqual.core.config.modes import REPEATABLE, Mode
from recqual.core.errors import ProcessError
from recqual.core.files import replacing
from recqual.core.results.entries import ModeChecked
from recqual.serving.client.result import LoadResult, Outputs
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.predictor import Predictor
from recqual.worker.brpc.scores import pack_outputs, unpack_outputs
from recqual.worker.runtime import NAME_ITS_LIBRARY

Reply = tuple[str, list[bytes], Outputs]  # how it was asked for, its records and their scores
_SAME_BITS = Parity(rtol=0, atol=0)


@dataclass(frozen=True)
class Agreement:
    records: int
    largest_difference: float | None
    problem: str | None


class Reference:
    """The family's NumPy model; else plain TensorFlow on one thread, a record at a time."""

    def __init__(self, subject: ModelUnderTest, is_exact: bool = False) -> None:
        """For the same bits, it is TensorFlow on the same batches."""
        self._subject = subject
        settings = subject.host.settings
        supplied = settings.saved_model or settings.variant or subject.is_fetched or is_exact
        self._numpy = (
            None if supplied or subject.reference_python else numpy_reference(subject.family)
        )
        # Batch statistics make a score depend on the whole request, which is then scored as it is.
        self._whole = subject.family.declaration.contract.batch_statistics or is_exact
        size = "the same batches" if self._whole else "batch 1"
        self.name = (
            "reference.py" if self._numpy else f"TensorFlow on one thread, oneDNN off, {size}"
        )
        self._worker: Predictor | None = None
        self._known: dict[bytes, Outputs] = {}

    def scores(self, records: Sequence[bytes]) -> Outputs:
        if self._whole:
            return stacked(self._compute(list(records)))
        if new := [each for each in dict.fromkeys(records) if each not in self._known]:
            self._known.update(zip(new, self._compute(new), strict=True))
        return stacked([self._known[record] for record in records])

    def compare(self, replies: Sequence[Reply]) -> Agreement:
        bound, count, largest, problem = self._subject.family.declaration.parity, 0, 0.0, None
        for how, records, found in replies:
            difference, remark = differences(found, self.scores(records), bound)
            count, largest = count + len(records), max(largest, difference)
            problem = problem or (remark and f"{how}, {remark}")
        return Agreement(count, largest if count and np.isfinite(largest) else None, problem)

    def sampled_replies(self, result: LoadResult) -> list[Reply]:
        batch = self._subject.records.batch
        return [
            (f"under load{each.origin}", batch(each.first_row, each.batch_size), each.outputs)
            for each in result.samples
            if self._subject.has_reference
        ]

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    def _compute(self, records: list[bytes]) -> list[Outputs]:
        saved_model = self._subject.saved_model()
        if self._numpy:
            outputs = self._numpy.scores(saved_model, records)
            return [{k: v[n : n + 1] for k, v in outputs.items()} for n in range(len(records))]
        self._worker = self._worker or self._start(saved_model)
        requests = [records] if self._whole else [[record] for record in records]
        return list(map(self._worker, requests))

    def _start(self, saved_model: Path) -> Predictor:
        """With a mode's op libraries only if it must: they could replace the kernels under test."""
        subject, own = self._subject, self._subject.reference_python
        plain = Mode(
            name="reference",
            label="reference",
            python=own or subject.build_python,
            container=None if own else subject.build_container,
            env=REPEATABLE,
        )
        load = partial(Predictor, subject.host, subject.family.name, saved_model, is_reference=True)
        try:
            (worker := load(plain)).load()
        except ProcessError as error:
            worker.close()
            lenders = [m for m in subject.modes if m.op_libraries]
            if NAME_ITS_LIBRARY not in str(error) or not lenders:
                raise
            lender = min(lenders, key=lambda mode: bool(mode.export))
            self.name += f", with the op libraries of {lender.name}"
            subject.note(
                f"The model's custom ops have no reference but {lender.name}'s own libraries, so "
                "a fault in those would not show."
            )
            lent = {key: getattr(lender, key) for key in ("op_libraries", "python", "container")}
            return load(plain.model_copy(update=lent))
        return worker


def stacked(parts: list[Outputs]) -> Outputs:
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def reference_of(subject: ModelUnderTest, is_exact: bool = False) -> contextlib.closing[Reference]:
    return contextlib.closing(Reference(subject, is_exact))


def differences(found: Outputs, wanted: Outputs, bound: Parity) -> tuple[float, str | None]:
    """The largest difference, and a remark if any is beyond the bound."""
    largest = 0.0
    for key, expected in wanted.items():
        if key not in found or found[key].shape != expected.shape:
            got = list(found[key].shape) if key in found else "missing"
            return np.inf, f"`{key}` is {got}, not {list(expected.shape)}"
        if expected.dtype == object:
            if (found[key] != expected).any():
                return np.inf, f"the strings of `{key}` differ"
            continue
        shown = str if expected.dtype.kind == "f" else quoted  # an integer may be an id
        actual, expected = found[key].astype(np.float64), expected.astype(np.float64)
        off = np.nan_to_num(np.abs(actual - expected), nan=np.inf, posinf=np.inf)
        largest = max(largest, float(off.max(initial=0)))
        if (wrong := ~(off <= bound.atol + bound.rtol * np.abs(expected))).any():
            worst = np.where(wrong, off, -1).argmax()
            digits = 6 if bound.rtol or bound.atol else 9  # all that a float32 has
            values = f"{actual.flat[worst]:.{digits}g}, not {expected.flat[worst]:.{digits}g}"
            return largest, (
                f"{int(wrong.sum())} of {wrong.size} values of `{key}` are wrong; the worst is "
                f"{shown(values)} (rtol {bound.rtol:g}, atol {bound.atol:g})"
            )
    return largest, None


def proves_nothing(outputs: Outputs, bound: Parity) -> str | None:
    """A remark if one score would pass for every record, as constant or saturated ones do."""
    for key, scores in outputs.items():
        if scores.dtype.kind == "f" and len(scores) > 1:
            typical = np.broadcast_to(np.median(scores, axis=0), scores.shape)
            alike = np.isclose(typical, scores, bound.rtol, bound.atol) | (np.abs(scores) < 1e-4)
            alike |= np.abs(scores - 1) < 1e-4
            if alike.reshape(len(scores), -1).all(axis=1).mean() > 0.9:
                return (
                    f"`{key}` is constant or saturated on these records, so a match proves nothing"
                )
    return None


def set_against_first_mode(
    subject: ModelUnderTest, mode: Mode, replies: Sequence[Reply], folder: Path
) -> tuple[dict[str, Any], str | None]:
    """On the same requests: fields of a `ModeChecked`, and what is wrong if it must be `exact`."""
    try:
        scores = stacked([outputs for _, _, outputs in replies]) if replies else {}
    except (KeyError, ValueError):  # replies of unlike shapes, which the reference names
        scores = {}
    if not scores:
        return {}, "`exact` asks for the same bits, and no scores came" if mode.exact else None
    with replacing(folder / "scores.bin") as file:
        file.write(pack_outputs(scores))
    fields: dict[str, Any] = {"scores_file": subject.host.evidence(folder / "scores.bin")}
    if wanted := _scores_of_first(subject, mode):
        whose = subject.modes[0].label
        largest, remark = differences(scores, wanted, _SAME_BITS)
        fields["from_first_mode"] = largest if math.isfinite(largest) else None
    elif mode.exact:
        with reference_of(subject, is_exact=True) as plain:
            wanted = stacked([plain.scores(records) for _, records, _ in replies])
        whose, remark = plain.name, differences(scores, wanted, _SAME_BITS)[1]
    else:
        return fields, None
    if not (mode.exact and remark):
        return fields, None
    return fields | {"reference": whose}, f"`exact` asks for the bits of {whose}, but {remark}"


def _scores_of_first(subject: ModelUnderTest, mode: Mode) -> Outputs | None:
    if not subject.modes or subject.modes[0].label == mode.label:
        return None
    for checked in subject.recorded(ModeChecked, subject.modes[0]):
        if checked.scores_file and checked.scores != "wrong":
            return unpack_outputs((subject.host.folder / checked.scores_file).read_bytes())
    return None
