"""A real Docker engine for tests, with images made from this machine's busybox."""

import contextlib
import io
import os
import secrets
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from support.needs import need

# The host's interpreter, its packages and its libraries, but not the checkout.
_PYTHON_FOLDERS = {sys.prefix, sys.base_prefix, "/usr/lib", "/lib", "/lib64"}
PYTHON_MOUNTS = [f"{each}:{each}:ro" for each in sorted(_PYTHON_FOLDERS) if Path(each).exists()]


class Engine:
    """Names are unique, so that several test processes can share one engine."""

    def __init__(self):
        import docker

        self.address = need(
            os.environ.get("RECQUAL_TEST_DOCKER_HOST"),
            "no Docker engine: set RECQUAL_TEST_DOCKER_HOST (see .ci/docker-engine)",
        )
        self._busybox = need(shutil.which("busybox"), "busybox-static is not installed")
        self.env = {"DOCKER_HOST": self.address}
        self.client = docker.DockerClient(self.address, version="auto")
        self._undo = contextlib.ExitStack()
        self._undo.callback(self.client.close)

    def name(self, stem):
        return f"{stem}-{secrets.token_hex(3)}"

    def image(self, stem, without=()):
        name, root = self.name(stem), io.BytesIO()
        applets = subprocess.check_output([self._busybox, "--list"], text=True).split()
        with tarfile.open(fileobj=root, mode="w", dereference=True) as tar:
            tar.add(self._busybox, "bin/busybox")
            for applet in sorted({*applets} - {"busybox", *without}):
                link = tarfile.TarInfo(f"bin/{applet}")
                link.type, link.linkname = tarfile.SYMTYPE, "busybox"
                tar.addfile(link)
            tar.addfile(tarfile.TarInfo(name))  # so that no two are the same image
        self.client.api.import_image_from_data(root.getvalue(), repository=name, tag="v1")
        self._undo.callback(self.client.images.remove, f"{name}:v1", force=True)
        return f"{name}:v1"

    def run(self, name, image, volumes=(), **options):
        """A container that a user has left running."""
        options = {"network_mode": "host", "volumes": list(volumes)} | options
        container = self.client.containers.run(
            image, ["sleep", "3600"], name=name, detach=True, **options
        )
        self._undo.callback(container.remove, force=True)
        return container

    def temporary(self, name):
        """The containers that recqual started for `name`, in any state."""
        return self.client.api.containers(all=True, filters={"label": f"recqual.temporary={name}"})

    def commands(self, container):
        """What runs in it."""
        rows = container.top(ps_args="-eo pid,stat,args")["Processes"]
        return [command for _, state, command in rows if not state.startswith("Z")]

    def close(self):
        self._undo.close()
