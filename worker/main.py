"""The worker's command line: `PROGRAM ARGUMENTS`, or `JOB JOB.json ANSWER.json`."""

from __future__ import annotations

import importlib
import json
import os
import platform
import sys
import traceback
from typing import Any

from recqual.worker.runtime import describe_runtime, import_tensorflow

# Each is a module, and its function from a job to the answer.
_JOBS = {
    "build": ("recqual.worker.model.build", "run"),
    "compress": ("recqual.worker.compression.job", "run"),
    "import": ("recqual.worker.runtime", "try_tensorflow"),
    "identify": ("recqual.worker.runtime", "identify"),
    "onnx": ("recqual.worker.onnx_model", "describe"),
    "trial": ("recqual.worker.model.stored.trial", "run"),
}
# Each of these has `main(argv)`.
_PROGRAMS = {
    "server": "recqual.worker.server.main",
    "probe": "recqual.worker.probe",
    "profile": "recqual.worker.profiling.job",
    "fidelity": "recqual.worker.profiling.fidelity",
    "ops": "recqual.worker.ops.job",
    "legacy": "recqual.worker.legacy",
}


def main() -> None:
    name, *arguments = sys.argv[1:]
    if name in _PROGRAMS:
        print(f"recqual-{name}: Python {platform.python_version()}", file=sys.stderr, flush=True)
        if name not in ("server", "probe"):  # which import the runtime of their model
            import_tensorflow()
        sys.exit(importlib.import_module(_PROGRAMS[name]).main(arguments))
    job_file, answer_file = arguments
    with open(job_file, encoding="utf-8") as file:
        answer = _run(name, json.load(file))
    with open(answer_file + ".partial", "w", encoding="utf-8") as file:
        json.dump(answer, file)
    os.replace(answer_file + ".partial", answer_file)
    sys.exit(1 if "error" in answer else 0)


def _run(name: str, job: dict[str, Any]) -> dict[str, Any]:
    try:
        if name not in ("identify", "onnx"):
            import_tensorflow()
        module, function = _JOBS[name]
        answer: dict[str, Any] = getattr(importlib.import_module(module), function)(job)
    except Exception as error:
        traceback.print_exc()
        return {"error": _explain(error, job.get("family"))}
    if name == "build":
        from recqual.worker.golden import sample_digest  # the other jobs may do without NumPy

        answer["draws"] = sample_digest(labelled=True)
    if "tensorflow" in sys.modules:
        answer["runtime"] = describe_runtime()
    return answer


def _explain(error: Exception, family: str | None) -> str:
    """The error, after the last line of the family's own code that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if family and frame.filename.startswith(family)]
    place = f"{os.path.basename(own[-1].filename)}:{own[-1].lineno}: " if own else ""
    return f"{place}{type(error).__name__}: {getattr(error, 'message', error)}"
