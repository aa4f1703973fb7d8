"""What an interpreter has installed, found without importing TensorFlow."""

import hashlib
import json
import sys
from collections.abc import Mapping

from recqual.core.entries import Interpreter
from recqual.hosts.host import Host


def describe_interpreter(host: Host, python: str | None, env: Mapping[str, str]) -> Interpreter:
    name = python or sys.executable
    purpose, folder = f"the search for TensorFlow in {name}", host.new_folder("receipts", "python")
    answer = host.run_job("identify", {}, purpose=purpose, folder=folder, python=python, env=env)
    return Interpreter(
        host=host.name,
        python=name,
        python_version=answer["python_version"],
        packages=answer["packages"],
        tensorflow_build=hashlib.sha256(json.dumps(answer["tensorflow"]).encode()).hexdigest()[:12],
    )
