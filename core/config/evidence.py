"""What shows that a mode's optimisation took effect, and how it adds to that of the mode's base."""

import re
from fnmatch import fnmatch
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, NonNegativeInt

from recqual.core.config.toml_files import Strict


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"is no regular expression: {error}. Escape it.") from None
    return text


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value] if value not in ("", None) else []


def _patterns(value: object) -> object:
    for each in _listed(value):
        if not isinstance(each, str):
            raise ValueError(f"must be a regular expression or a list of them, not {each!r}.")
        _pattern(each)
    return value


Pattern = Annotated[str, AfterValidator(_pattern)]
Patterns = Annotated[str | list[str] | None, BeforeValidator(_patterns)]


class Evidence(Strict):
    """All that is stated must hold. Ops are shell patterns, such as `_Mkl*`."""

    ops: list[str] = []
    no_ops: list[str] = []
    counts: dict[str, NonNegativeInt] = {}  # how often the matching ops run for each request
    log: Patterns = None
    no_log: Patterns = None

    @property
    def logs(self) -> list[str]:
        return list(map(str, _listed(self.log)))

    @property
    def no_logs(self) -> list[str]:
        return list(map(str, _listed(self.no_log)))

    @property
    def needs_trace(self) -> bool:
        return bool(self.ops or self.no_ops or self.counts)

    def added_to(self, base: "Evidence") -> "Evidence":
        """A base's clause is lifted by its opposite, by an empty one, or by an empty table."""
        stated = self.model_fields_set
        if not stated:
            return self

        def joined(clause: str, inherited: list[str]) -> list[str]:
            own = list(map(str, _listed(getattr(self, clause))))
            return [] if clause in stated and not own else list(dict.fromkeys(inherited + own))

        wanted = self.ops + [op for op, count in self.counts.items() if count]
        unwanted = self.no_ops + [op for op, count in self.counts.items() if not count]
        return Evidence(
            ops=joined("ops", [b for b in base.ops if not any(fnmatch(b, o) for o in unwanted)]),
            no_ops=joined(
                "no_ops", [b for b in base.no_ops if not any(fnmatch(o, b) for o in wanted)]
            ),
            counts=base.counts | self.counts,
            log=joined("log", [b for b in base.logs if b not in self.no_logs]),
            no_log=joined("no_log", [b for b in base.no_logs if b not in self.logs]),
        )
