"""How a worker that stays alive talks: one JSON line in, one out."""

from __future__ import annotations

import json
import os
import sys
import traceback
from typing import Any, Callable, Iterator


def answering() -> Callable[..., None]:
    """From now on, whatever a library prints goes to the log and not into an answer."""
    out = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    return lambda **values: print(json.dumps(values), file=out, flush=True)


def give(answers: Iterator[dict[str, Any]]) -> int:
    """The exit code."""
    answer = answering()
    try:
        for each in answers:
            answer(**each)
    except Exception as error:
        traceback.print_exc()
        reason = f"{type(error).__name__}: {getattr(error, 'message', error)}"
        answer(error=reason)
        return 1
    return 0


def questions() -> Iterator[Any]:
    return map(json.loads, sys.stdin)


def read_records(path: str) -> list[bytes]:
    with open(path, "rb") as file:
        return [line[:-1] for line in file]
