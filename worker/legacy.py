"""`legacy QUESTION.json ANSWER.json FLAGS`: try the C loader, then become the embedded server.

One process does both, so that TensorFlow is imported once.
"""

from __future__ import annotations

import base64
import contextlib
import json
import os
from pathlib import Path
from typing import Any, Sequence

from recqual.worker.brpc.scores import pack_outputs
from recqual.worker.c_api import CModel
from recqual.worker.loading import ModelError, error_text
from recqual.worker.runtime import describe_runtime
from recqual.worker.server import main as server


def main(argv: list[str]) -> int:
    question_file, answer_file, *flags = argv
    question = json.loads(Path(question_file).read_text(encoding="utf-8"))
    requests = [list(map(base64.b64decode, request)) for request in question["requests"]]
    answer = dict(try_c_loader(question["model"], requests), runtime=describe_runtime())
    Path(answer_file + ".partial").write_text(json.dumps(answer), encoding="utf-8")
    os.replace(answer_file + ".partial", answer_file)
    return server.main(flags)


def try_c_loader(path: str, requests: Sequence[Sequence[bytes]]) -> dict[str, Any]:
    try:
        model = CModel(path)
    except ModelError as error:
        return {"unloadable": error_text(error)}
    with contextlib.closing(model):
        try:
            packed = [pack_outputs(model.predict(records)) for records in requests]
        except ModelError as error:
            return {"refused": error_text(error)}
    return {"outputs": [base64.b64encode(each).decode() for each in packed]}
