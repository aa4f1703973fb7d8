"""What an interpreter has installed, found without importing TensorFlow."""

import hashlib
import json
from collections.abc import Mapping

from recqual.core.results.entries import Interpreter
from recqual.hosts.host import Host


def describe_interpreter(
    host: Host, python: str | None, env: Mapping[str, str], container: str | None = None
) -> Interpreter:
    name = host.python(python, container)
    answer = host.run_job(
        "identify",
        {},
        purpose=f"the search for TensorFlow in {name}" + (f" ({container})" if container else ""),
        folder=host.new_folder("receipts", "python"),
        python=python,
        env=env,
        container=container,
    )
    return Interpreter(
        host=host.name,
        python=name,
        python_version=answer["python_version"],
        packages=answer["packages"],
        tensorflow_build=hashlib.sha256(json.dumps(answer["tensorflow"]).encode()).hexdigest()[:12],
        container=container,
        image_id=host.container(container).image_id if container else None,
    )
