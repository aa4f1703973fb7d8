"""Running the original and its variants in turn, each repeat in a fresh worker."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from recqual.analysis.labelled import HeldOut
from recqual.core.config.modes import Mode
from recqual.core.errors import CutShort, InputError, ProcessError
from recqual.core.results.entries import Data, VariantCompared
from recqual.serving import estimates
from recqual.serving.hooks import stage
from recqual.serving.profiling.accuracy import labels_used
from recqual.serving.profiling.checking import check_mode, check_scores, note_missing_evidence
from recqual.serving.profiling.comparing import Side, compare
from recqual.serving.profiling.plan import plan_of, pool_of
from recqual.serving.profiling.running import TimedCalls, in_worker
from recqual.serving.reference import Reference, reference_of
from recqual.serving.subject import Subject


class Turn(Data):
    """One worker's result, or why it does not count."""

    ran: TimedCalls | None = None
    findings: dict[str, str | None] = {}  # `fault`, `remark` and `unchecked`, as entries have them


class Compared(Data):
    variants: dict[str, VariantCompared] = {}
    cut_short: dict[str, str] = {}


def compare_variants(
    subject: Subject, mode: Mode, held_out: HeldOut, variants: Mapping[str, Path]
) -> Compared:
    step = f"variants-{mode.label}"
    stored = subject.load(step, Compared)
    if stored and set(variants) <= set(stored.variants):
        return stored
    note_missing_evidence(subject, mode)
    with reference_of(subject) as reference, stage(subject, "profiling"):
        rounds = _Rounds(subject, mode, held_out, reference, variants)
        rounds.run()
    compared = Compared(cut_short=rounds.cut_short)
    for name in (name for name in variants if name not in rounds.cut_short):
        compared.variants[name] = rounds.conclude(name)
        subject.host.record(compared.variants[name])
    subject.store(step, compared)
    return compared


class _Rounds:
    """The original's name is None."""

    def __init__(
        self,
        subject: Subject,
        mode: Mode,
        held_out: HeldOut,
        reference: Reference,
        variants: Mapping[str, Path],
    ) -> None:
        self._subject, self._mode, self._held_out = subject, mode, held_out
        self._reference, self._pool = reference, pool_of(subject.records)
        plan = plan_of(subject.host.settings, subject.family, mode)
        self._plan = replace(plan, batches=[plan.batch], duration=0)
        self._sides: dict[str | None, Side] = {None: Side(subject.saved_model(), [])}
        self._sides |= {name: Side(path, []) for name, path in variants.items()}
        self._findings: dict[str | None, dict[str, str | None]] = {name: {} for name in self._sides}
        self.cut_short: dict[str, str] = {}

    def run(self) -> None:
        for repeat in range(1, estimates.variant_repeats(self._subject.host.settings) + 1):
            # Forwards, then backwards, so that a drifting machine favours none.
            for name in list(self._sides)[:: 1 if repeat % 2 else -1]:
                if not (self._fault(name) or self._fault(None) or name in self.cut_short):
                    self._take_turn(name, repeat)

    def conclude(self, name: str) -> VariantCompared:
        subject, original = self._subject, self._findings[None]
        fields = subject.key(self._mode) | labels_used(subject, self._held_out)
        fields |= {"variant": name, "unchecked": original.get("unchecked")}
        if self._fault(None):
            fields |= {"fault": original["fault"], "remark": f"the original: {original['remark']}"}
        elif self._fault(name):
            fields |= self._findings[name]
        else:
            fields |= compare(subject, self._held_out, self._sides[None], self._sides[name])
        return VariantCompared(**fields)

    def _fault(self, name: str | None) -> str | None:
        return self._findings[name].get("fault")

    def _take_turn(self, name: str | None, repeat: int) -> None:
        title = f"variant-{name}-{repeat}" if name else f"original-{repeat}"
        run = partial(self._turn, name, repeat, title)
        try:
            turn = self._subject.once(f"{title}-{self._mode.label}", Turn, run)
        except CutShort as error:
            if name is None:
                raise
            self.cut_short[name] = str(error)
            return
        self._findings[name] |= turn.findings
        self._sides[name].runs.extend([turn.ran] if turn.ran else [])

    def _turn(self, name: str | None, repeat: int, title: str) -> Turn:
        subject, mode, model = self._subject, self._mode, self._sides[name].model
        repeats = estimates.variant_repeats(subject.host.settings)
        subject.say(mode, f"timing {name or 'the original'}, repeat {repeat} of {repeats}")
        folder = subject.new_folder(mode.label, "compression", title)
        scored = self._held_out.data if repeat == 1 else None
        try:
            ran = in_worker(subject, mode, model, self._plan, folder, self._pool, scored)
        except (ProcessError, InputError) as error:
            if name is None and isinstance(error, InputError):
                raise  # the records are at fault
            return Turn(findings={"fault": "not measured", "remark": str(error)})
        found = check_mode(ran)
        if name is None:
            found |= check_scores(subject, ran, self._pool, self._reference)
        kept = {key: found[key] for key in ("fault", "remark", "unchecked") if key in found}
        return Turn(ran=ran, findings=kept)
