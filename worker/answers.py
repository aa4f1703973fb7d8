"""How a worker that stays alive talks: one JSON line in, one out."""

from __future__ import annotations

import json
import os
import sys
import traceback
from typing import Any, Iterator


def give(answers: Iterator[dict[str, Any]]) -> int:
    """The exit code."""
    # Whatever a library prints must go to the log, not into an answer.
    out = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        for answer in answers:
            print(json.dumps(answer), file=out, flush=True)
    except Exception as error:
        traceback.print_exc()
        reason = f"{type(error).__name__}: {getattr(error, 'message', error)}"
        print(json.dumps({"error": reason}), file=out, flush=True)
        return 1
    return 0


def questions() -> Iterator[Any]:
    return map(json.loads, sys.stdin)


def read_records(path: str) -> list[bytes]:
    with open(path, "rb") as file:
        return [line[:-1] for line in file]
