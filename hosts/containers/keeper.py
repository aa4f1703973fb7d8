"""A small process that starts a temporary container, and removes it when its own input closes.

That input closes however recqual dies. If this process is killed too, the container's input closes
in turn: its shell then ends, and the engine removes it.
"""

import contextlib
import json
import sys

import docker
from docker.errors import DockerException


def main() -> None:
    order = json.loads(sys.stdin.readline())
    with contextlib.ExitStack() as stack:
        try:
            engine = docker.from_env(version="auto").api
            made = engine.create_container(
                order["image"],
                name=order["name"],
                labels=order["labels"],
                entrypoint=["sh"],
                command=["-s"],
                stdin_open=True,
                healthcheck={"test": ["NONE"]},  # the image's own would run beside a measurement
                host_config=engine.create_host_config(auto_remove=True, **order["limits"]),
            )["Id"]
            stack.callback(_remove, engine, made)
            lifeline = engine.attach_socket(made, {"stdin": 1, "stream": 1})
            stack.callback(lifeline.close)
            engine.start(made)
            answer = {"id": made}
        except (DockerException, OSError) as error:
            answer = {"error": str(getattr(error, "explanation", None) or error)}
        print(json.dumps(answer), flush=True)
        if "id" in answer:
            sys.stdin.read()


def _remove(engine: docker.APIClient, container: str) -> None:
    try:
        engine.remove_container(container, force=True, v=True)
    except DockerException:  # The engine is already at it.
        with contextlib.suppress(DockerException):
            engine.wait(container, timeout=60, condition="removed")


if __name__ == "__main__":
    main()
