"""The recordings of brpc's traffic, and a server that plays one back."""

import contextlib
import json
import socket
import threading
from pathlib import Path

RECORDINGS = Path(__file__).parents[1] / "data" / "brpc"
FRAMES = {e["name"]: e["hex"] for e in json.loads((RECORDINGS / "frames.json").read_text())}
RUNS = json.loads((RECORDINGS / "client_runs.json").read_text())
RECORDS = [b"g=0.5;t=1,2,3;w=4,5;p=6", b"g=0.25;t=7,8;w=9;p=10,11", b"g=1.0;t=12;w=13,14,15;p=16"]


@contextlib.contextmanager
def scripted(reply):
    """A server that answers one request with these bytes. Gives its address and the request."""
    received = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(20)

        def serve():
            with listener.accept()[0] as sock:
                received.append(sock.recv(65536))
                sock.sendall(reply)

        thread = threading.Thread(target=serve)
        thread.start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", received
        thread.join()
