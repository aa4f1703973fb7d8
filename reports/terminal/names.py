"""Many similar names in little room."""

from itertools import takewhile

_MOST_NAMES = 12


def shortened(names: list[str]) -> str:
    """C1, C2, C3 as C1…C3."""
    runs: list[list[str]] = []
    for name in names:
        if runs and name == _successor(runs[-1][-1]):
            runs[-1].append(name)
        else:
            runs.append([name])
    words = [word for run in runs for word in ([f"{run[0]}…{run[-1]}"] if run[2:] else run)]
    listed = ", ".join(words[:_MOST_NAMES]) + (", …" if words[_MOST_NAMES:] else "")
    return f"{listed} ({len(names)})" if names[2:] else listed


def _successor(name: str) -> str | None:
    stem = name.rstrip("0123456789")
    digits = name[len(stem) :]
    return stem + str(int(digits) + 1).zfill(len(digits)) if 0 < len(digits) < 10 else None


def pattern(names: list[str]) -> str:
    """What the names share, with a star for the rest."""
    if not names[1:]:
        return names[0]
    start = _shared_start(names)
    return f"{start}*{_shared_start([name[len(start) :][::-1] for name in names])[::-1]}"


def _shared_start(names: list[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in shared)
