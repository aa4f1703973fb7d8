"""Running the original and its variants in turn, each repeat in a fresh worker."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from recqual.analysis.labelled import HeldOut
from recqual.core.config.modes import Mode
from recqual.core.errors import CutShort, InputError, ProcessError
from recqual.core.results.entries import VariantCompared
from recqual.core.results.entries.profile import VariantTimed
from recqual.serving import estimates
from recqual.serving.profile.accuracy import labels_used
from recqual.serving.profile.checking import check_scores, fault_of, note_missing_evidence
from recqual.serving.profile.comparing import TimedModel, compare_variant
from recqual.serving.profile.running import in_worker, plan_of, pool_of
from recqual.serving.reference import Reference, reference_of
from recqual.serving.subject import Subject, stage


def compare_variants(
    subject: Subject, mode: Mode, held_out: HeldOut, variants: Mapping[str, Path], wanted: str
) -> VariantCompared:
    """One step measures all that have no result yet. The original's name is None."""
    models: dict[str | None, Path] = {None: subject.saved_model()}
    repeats = estimates.variant_repeats(subject.host.settings)

    def compared() -> dict[str, VariantCompared]:
        return {each.variant: each for each in subject.recorded(VariantCompared, mode)}

    def timed(name: str | None) -> list[VariantTimed]:
        return [each for each in subject.recorded(VariantTimed, mode) if each.variant == name]

    def time(name: str | None, repeat: int) -> None:
        if not any(each.repeat == repeat for each in timed(name)):
            subject.say(mode, f"timing {name or 'the original'}, repeat {repeat} of {repeats}")
            fields = _timed(subject, mode, held_out, reference, models[name], name, repeat)
            subject.host.record(VariantTimed(**subject.key(mode), **fields))

    if wanted in compared():
        return compared()[wanted]
    for name, repeat in itertools.product((None, wanted), range(1, repeats + 1)):
        subject.has_ended(_step(name, repeat), mode)  # it may have been cut short
    models |= {name: path for name, path in variants.items() if name not in compared()}
    note_missing_evidence(subject, mode)
    cut_short: dict[str | None, CutShort] = {}
    with reference_of(subject) as reference, stage(subject, "profiling"):
        for repeat in range(1, repeats + 1):
            # Forwards, then backwards, so that a drifting machine favours none.
            for name in list(models)[:: 1 if repeat % 2 else -1]:
                if name in cut_short or any(each.fault for each in timed(name) + timed(None)):
                    continue
                try:
                    subject.once(_step(name, repeat), mode, partial(time, name, repeat))
                except CutShort as error:
                    if name is None:
                        raise
                    cut_short[name] = error
    for name in (name for name in models if name and name not in cut_short):
        fields = subject.key(mode) | labels_used(subject, held_out) | {"variant": name}
        fields["unchecked"] = timed(None)[-1].unchecked
        if faulty := next((each for each in timed(None) + timed(name) if each.fault), None):
            whose = "" if faulty.variant else "the original: "
            fields |= {"fault": faulty.fault, "remark": whose + faulty.remark}
        else:
            original, variant = (
                TimedModel(models[each], {t.repeat: t.calls for t in timed(each) if t.calls})
                for each in (None, name)
            )
            fields |= compare_variant(subject, held_out, original, variant)
        subject.host.record(VariantCompared(**fields))
    if wanted in cut_short:
        raise cut_short[wanted]
    return compared()[wanted]


def _step(name: str | None, repeat: int) -> str:
    return f"variant-{name}-{repeat}" if name else f"original-{repeat}"


def _timed(
    subject: Subject,
    mode: Mode,
    held_out: HeldOut,
    reference: Reference,
    model: Path,
    name: str | None,
    repeat: int,
) -> dict[str, Any]:
    """Fields of a `VariantTimed`."""
    plan, pool = plan_of(subject.host.settings, subject.family, mode), pool_of(subject.records)
    plan = replace(plan, batches=[plan.batch], duration=0)
    folder = subject.new_folder(mode.label, "compression", _step(name, repeat))
    fields = {"variant": name, "repeat": repeat}
    try:
        scored = held_out.data if repeat == 1 else None
        calls = in_worker(subject, mode, model, plan, folder, pool, scored)
    except (ProcessError, InputError) as error:
        if name is None and isinstance(error, InputError):
            raise  # the records are at fault
        return fields | {"fault": "not measured", "remark": str(error)}
    scores = check_scores(subject, calls, pool, reference) if name is None else {}
    return fields | {"calls": calls} | fault_of(calls) | scores
