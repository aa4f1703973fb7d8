"""Checksums work under an interpreter that has only TensorFlow and NumPy."""

import contextlib
import socket

from support.workspace import SMALL

from recqual.builders.preparation import Preparation
from recqual.builders.tsv import draw_records
from recqual.core.config.configuration import configure
from recqual.core.config.family import PACKAGED_ZOO, load_family
from recqual.hosts.host import Host
from recqual.hosts.process import Launch
from recqual.worker.brpc import echo
from recqual.worker.brpc.frames import masked_crc32c, take_frame


def test_the_server_checks_a_request_and_signs_its_reply(legacy_python, workspace):
    family = load_family(PACKAGED_ZOO / "wd_dcn", SMALL)
    host = Host(configure(workspace.root, {}), workspace.root / "run", lambda _: None)
    with contextlib.closing(host):
        model = Preparation(host).graph(family).path
        flags = ["--port=0", "--enable_checksum"]
        command = host.worker(legacy_python, "server", f"--model_path={model}", *flags)
        with host.launcher.start(Launch("the server", command, host.folder / "log")) as server:
            port = int(server.wait_for_line(r"is serving on port=(\d+)", 120)[1])
            record = draw_records(family, "usual", 1)[0]
            request = echo.encode_request(7, record, checksum=True)
            good, bad = (ask(port, each) for each in (request, request[:-1] + b"#"))
    assert (good.meta.response.error_code, good.meta.checksum_type) == (0, 1)
    assert good.meta.checksum_value == masked_crc32c(good.content)
    assert bad.meta.response.error_code == 1003


def ask(port, request):
    with socket.create_connection(("127.0.0.1", port), timeout=60) as sock:
        sock.sendall(request)
        buffer = bytearray()
        while not (frame := take_frame(buffer)):
            buffer += (data := sock.recv(1 << 20))
            assert data, "the server closed the connection"
        return frame
