"""The first node whose output differs from the reference's, although its inputs agree.

Tensors are matched by their values, so a node may be fused, renamed or new.
"""

import contextlib
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from recqual.core.config.modes import Mode
from recqual.core.config.tolerances import Parity
from recqual.core.config.workspace import use_scratch
from recqual.core.errors import CutShort, ProcessError
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.parity.comparing import ROUNDING, differences
from recqual.serving.parity.reference import plain_worker
from recqual.serving.predictor import Predictor, Watched
from recqual.worker.runtime import is_onnx

# The reference must keep the tensors that lie inside a fusion of the mode's.
_UNFUSED = "graph_options { rewrite_options { remapping: OFF arithmetic_optimization: OFF } }\n"
_UNSTEADY_S = 10.0


def first_wrong_node(
    subject: ModelUnderTest,
    mode: Mode,
    bound: Parity,
    wrong: Sequence[bytes],
    right: Sequence[bytes],
    before: Sequence[Sequence[bytes]] = (),
    is_steady: bool = True,
) -> tuple[str, str] | None:
    """Its name and op. None if the mode's graph cannot be opened, or is right outside its server.

    `right` is a request that the mode scores rightly, if there is one. An unsteady fault is given
    the requests that came `before` it, and others beside it.
    """
    host = subject.host
    # Another program cannot be watched, but the files that it loads can.
    files = mode.export, mode.op_libraries, mode.session_config, mode.env.get("LD_PRELOAD")
    if (mode.server and not any(files)) or mode.onnx or is_onnx(subject.saved_model()):
        return None
    mode = mode.model_copy(update={"saved_model": mode.export})
    own = Predictor(host, subject.family.name, subject.saved_model(), mode, is_reference=True)
    with (
        contextlib.suppress(ProcessError, CutShort),
        tempfile.TemporaryDirectory(dir=use_scratch(host.workspace.tmp)) as scratch,
    ):
        Path(scratch).chmod(0o777)  # for a container's user
        (config := Path(scratch, "unfused.pbtxt")).write_text(_UNFUSED)
        with contextlib.closing(plain_worker(subject, config)[0]) as plain:
            wanted = [plain.watch(each, Path(scratch)) for each in (wrong, right) if each]
        with contextlib.closing(own):
            known = (own.watch(right, Path(scratch)), wanted[1]) if right else None
            if known and differences(known[0].outputs, known[1].outputs, bound)[1]:
                known = None
            own.each(before, 1)
            until = time.monotonic() + (0 if is_steady else _UNSTEADY_S)
            beside = () if is_steady else subject.records.batch(0, host.settings.batches.most)
            while True:
                found = own.watch(wrong, Path(scratch), beside)
                if differences(found.outputs, wanted[0].outputs, bound)[1]:
                    return _Match(found, wanted[0], known).first_wrong()
                if time.monotonic() > until:
                    break
    return None


class _Match:
    def __init__(self, found: Watched, wanted: Watched, known: tuple[Watched, Watched] | None):
        """`known` are both sides on a request that is right, which shows what stands for what."""
        self._found, self._wanted, self._known = found, wanted, known
        self._agrees: dict[str, bool | None] = {}

    def first_wrong(self) -> tuple[str, str] | None:
        """It walks up from the outputs, and never through a tensor that agrees."""
        culprit, seen = None, set[str]()
        pending = self._found.fetched
        while earlier := next((t for t in self._differing(pending) if t not in seen), None):
            seen.add(culprit := earlier)
            pending = self._inputs(earlier)
        if culprit is None:
            return None
        name = culprit.partition(":")[0]
        return name, self._found.nodes[name][0]

    def _differing(self, tensors: Sequence[str]) -> Iterator[str]:
        """These, or the nearest above them where they have no counterpart."""
        pending = list(dict.fromkeys(tensors))
        for tensor in pending:
            if tensor not in self._agrees:
                self._agrees[tensor] = self._compare(tensor)
            if self._agrees[tensor] is False:
                yield tensor
            elif self._agrees[tensor] is None:
                pending += [each for each in self._inputs(tensor) if each not in pending]

    def _inputs(self, tensor: str) -> list[str]:
        return self._found.nodes.get(tensor.partition(":")[0], ("", []))[1]

    def _compare(self, tensor: str) -> bool | None:
        """None if nothing in the reference stands for it, as for a new step of a rewrite."""
        found, wanted = self._found, self._wanted
        if tensor not in found.sketches:
            return None
        if self._known and tensor in self._known[0].sketches:
            own, theirs = self._known
            others = [each for each in theirs.sketches if _are_alike(own, tensor, theirs, each)]
            values = np.unique(own.sketches[tensor])
            # Zeros, or a size, are alike in many tensors that have nothing to do with each other.
            if tensor in others or (len(values) == 1 and float(values[0]).is_integer()):
                others = [each for each in others if each == tensor]
        else:
            others = [each for each, size in wanted.sizes.items() if size == found.sizes[tensor]]
            others = [tensor] if tensor in others else others
        others = [each for each in others if each in wanted.sketches]
        return any(_are_alike(found, tensor, wanted, each) for each in others) if others else None


def _are_alike(one: Watched, tensor: str, other: Watched, counterpart: str) -> bool:
    if one.sizes[tensor] != other.sizes[counterpart]:
        return False
    found, wanted = one.sketches[tensor], other.sketches[counterpart]
    is_whole = bool((wanted == np.round(wanted)).all())  # ids, or a string's checksum
    scale = 0 if is_whole else np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    return bool(np.allclose(found, wanted, rtol=0, atol=ROUNDING * scale, equal_nan=True))
