"""Whether a mode's optimisation really took effect."""

import re
from collections.abc import Collection
from fnmatch import filter as matching

from recqual.core.config.modes import Evidence


def judge_activity(evidence: Evidence, ops: Collection[str], log: str) -> tuple[bool | None, str]:
    """Whether it was active (None if the mode does not say how to tell), and how that is known."""
    missing = re.findall(r"--\S+ cannot take effect.*", log)
    shown = []
    for pattern in evidence.ops:
        if found := matching(sorted(ops), pattern):
            shown.append(f"{', '.join(found[:3])} ran")
        else:
            missing.append(f"no op in its timeline matches {pattern}")
    for pattern in evidence.no_ops:
        if found := matching(sorted(ops), pattern):
            missing.append(f"{', '.join(found[:3])} ran, and must not")
        else:
            shown.append(f"no {pattern} ran")
    if evidence.log:
        if line := re.search(evidence.log, log, re.MULTILINE):
            shown.append(f"the server logged `{line[0][:120]}`")
        else:
            missing.append(f"nothing in the server's log matches `{evidence.log}`")
    if missing:
        return False, "; ".join(missing)
    return (
        (True, "; ".join(shown)) if shown else (None, "the mode states no evidence of being active")
    )
