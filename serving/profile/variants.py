"""The original and its variants, timed in turns and set against each other."""

from collections.abc import Mapping
from pathlib import Path

from recqual.analysis.labelled import HeldOut
from recqual.core.config.modes import Mode
from recqual.core.errors import CutShort
from recqual.core.results.entries import VariantCompared
from recqual.serving.profile.accuracy import labels_used
from recqual.serving.profile.checking import note_missing_evidence
from recqual.serving.profile.comparing import compare_variant
from recqual.serving.schedules.calls import CallSets, Side
from recqual.serving.subject import Subject


def compare_variants(
    subject: Subject, mode: Mode, held_out: HeldOut, variants: Mapping[str, Path], wanted: str
) -> VariantCompared:
    """One step measures all that have no result yet."""
    compared = {each.variant: each for each in subject.recorded(VariantCompared, mode)}
    if wanted in compared:
        return compared[wanted]
    original = Side(mode)
    pairs = {
        n: (original, Side(mode, n, path)) for n, path in variants.items() if n not in compared
    }
    sets = CallSets(subject, "compression", list(pairs.values()), held_out.data)
    sets.fault(pairs[wanted])  # it may have been cut short
    note_missing_evidence(subject, mode)
    sets.run()
    for name, pair in pairs.items():
        try:
            faulty = sets.fault(pair)
        except CutShort:
            continue  # its own checks say so
        fields = subject.key(mode) | labels_used(subject, held_out) | {"variant": name}
        fields["unchecked"] = sets.timed(original)[-1].unchecked
        if faulty:
            whose = "" if faulty.variant else "the original: "
            fields |= {"fault": faulty.fault, "remark": whose + faulty.remark}
        else:
            fields |= compare_variant(held_out, sets, pair)
        compared[name] = VariantCompared(**fields)
        subject.host.record(compared[name])
    sets.fault(pairs[wanted])
    return compared[wanted]
