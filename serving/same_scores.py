"""A mode's scores against the first mode's, on the same requests."""

import contextlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recqual.core.config.declaration import Parity
from recqual.core.config.modes import Mode
from recqual.core.files import replacing
from recqual.core.results.entries import ModeChecked
from recqual.serving.client.result import Outputs
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.reference import Reference, Reply, differences, stacked
from recqual.worker.brpc.scores import pack_outputs, unpack_outputs

_SAME_BITS = Parity(rtol=0, atol=0)


def set_against_first_mode(
    subject: ModelUnderTest, mode: Mode, replies: Sequence[Reply], folder: Path
) -> tuple[dict[str, Any], str | None]:
    """Fields of a `ModeChecked`, and what is wrong if the mode must be `exact`."""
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
        with contextlib.closing(Reference(subject, is_exact=True)) as plain:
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
