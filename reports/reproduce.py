"""The command that measures one result again: the run's options, narrowed to that result."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recqual.core.config.settings import INHERITED, option_words
from recqual.core.results.entries import (
    Comparison,
    Divergence,
    RunStarted,
    Served,
    TimelinesCompared,
)
from recqual.core.results.points import Result
from recqual.core.results.targets import TARGETS

# They concern the run as a whole, and would stop a part of it or write over it.
_OF_THE_RUN = (
    *("run_dir", "resume", "plan", "prepare_only"),
    *("baseline_run", "allow_unlike", "gate", "flame", "save_real_data"),
)


class Reproduce:
    def __init__(self, run: RunStarted) -> None:
        self._run = run
        self._set = {name: each for name, each in run.settings.items() if each.value}

    def point(self, row: Result) -> str:
        served = row.served
        repeats = row.point.repeats if row.point else 1
        pinned = {"qps": row.target_qps, "repeat": repeats if repeats > 1 else None}
        return self._command("serving", served, [served.mode], [served.threads], pinned)

    def comparison(self, pair: Comparison) -> str:
        modes = [pair.baseline, pair.candidate]
        threads = [pair.baseline_threads, pair.candidate_threads]
        marker = pair.marker
        pinned = {"qps": pair.target_qps} if marker == "serving" else {}
        return self._command(marker, pair, modes, threads, pinned)

    def by_marker(self, marker: str, served: Served) -> str:
        """A capacity or a timeline."""
        return self._command(marker, served, [served.mode], [served.threads], {})

    def divergence(self, found: Divergence, run_folder: Path) -> str:
        """A search always sends the same requests. Rows that a load brought are in a file."""
        first = [self._set["mode"].value[0]] if "mode" in self._set else []
        modes, threads = [*first, found.mode], [found.threads]
        if found.records_file:
            pinned = {"tsv": str(run_folder / found.records_file), "batch": str(found.batch)}
            return self._command("parity", found, modes[-1:], threads, pinned)
        return self._command(found.found_in, found, modes, threads, {})

    def timelines(self, pair: TimelinesCompared) -> str:
        return self._command("timeline", pair, [pair.baseline, pair.candidate], [pair.threads], {})

    def ops(self, found: Sequence[Served], save: str | None = None) -> str:
        modes, threads = [each.mode for each in found], [each.threads for each in found]
        return self._command("ops", found[0], modes, threads, {"save_op": save})

    def _command(
        self,
        marker: str,
        result: Served | Comparison | TimelinesCompared,
        modes: list[str],
        threads: list[str | None],
        pinned: dict[str, Any],
    ) -> str:
        chosen = self._set
        narrowed: dict[str, Any] = {}
        if "model" in chosen or "saved_model" not in chosen:  # else it has no family
            narrowed["model"] = result.model
        if "case" in chosen and {"tsv", "requests"}.isdisjoint(chosen | pinned):
            narrowed["case"] = result.case
        # A gate in the settings file cannot be turned off, and needs its modes.
        needs_all = "gate" in chosen and chosen["gate"].source != "option" and len(set(modes)) < 2
        if "endpoint" not in chosen and not needs_all:
            # The copy that --control adds is no mode that can be named.
            named = chosen["mode"].value if "control" in chosen else modes
            narrowed["mode"] = list(dict.fromkeys(m if m in named else named[0] for m in modes))
        if "threads" in chosen and all(threads):  # else they are the mode's own
            narrowed["threads"] = list(dict.fromkeys(threads))
        narrowed |= {name: value for name, value in pinned.items() if value is not None}
        given = {
            name: each.value
            for name, each in self._run.settings.items()
            if each.source in ("option", INHERITED) and name not in (*narrowed, *_OF_THE_RUN)
        }
        if "tsv" in pinned:
            given.pop("case", None)
        for target in TARGETS.values():  # one that the marker's checks do not judge is refused
            if marker not in target.markers:
                given.pop(target.setting or "", None)
        words = [*self._program(), "-m", marker]
        for name, value in (narrowed | given).items():
            words += option_words(name, value)
        if tx := self._run.asked.hosts.get(result.host):
            words += ["--dist=each", "--tx", tx]
        return shlex.join(words)

    def _program(self) -> list[str]:
        try:
            typed = shlex.split(self._run.command)
        except ValueError:
            typed = []
        words = ["recqual", "qualify"] if typed[:1] == ["recqual"] else ["pytest"]
        for word, following in zip(typed, [*typed[1:], ""], strict=False):
            if word.partition("=")[0] == "--config":
                words += ["--config", word.partition("=")[2] or following]
        return words
