"""`python -m benchmarks.soak [MINUTES]`: the server among clients that stall, vanish and babble.

It fails if the server stops answering, or if its memory or open files grow.
"""

import collections
import contextlib
import json
import random
import re
import socket
import statistics
import struct
import sys
import time

import psutil

from benchmarks.bench import REPOSITORY, Bench, installed, require
from recqual.analysis.tsv import Records
from recqual.serving.client.blocking import Connection
from recqual.worker.brpc.echo import encode_request

_STEP_S = 0.05
_HELD_S = 90  # longer than the server's own patience, so that it has to end them
_MOST_GROWTH = 1.03
_RESET = struct.pack("ii", 1, 0)


def misbehave(chance: random.Random, records: Records, ports: list[int]) -> socket.socket | None:
    """One client's doing. Gives its socket if it stays."""
    batch = records.batch(chance.randrange(len(records)), chance.randint(1, 4))
    frame = encode_request(1, b"\n".join(batch))
    body = json.dumps({"instances": [record.decode() for record in batch]}).encode()
    rest = b"POST /v1/models/wd_dcn:predict HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(body)
    request = bytearray(chance.choice([frame, rest + body]))
    habit = chance.choice(["stall", "vanish", "not read", "damage", "garbage", "huge", "gRPC"])
    if habit == "stall":
        del request[chance.randrange(len(request)) :]
    elif habit == "damage":
        for _ in range(4):
            request[chance.randrange(len(request))] = chance.randrange(256)
    elif habit == "huge":
        request = bytearray(b"PRPC" + struct.pack(">II", 60 << 20, 10) + bytes(200_000))
    elif habit in ("garbage", "gRPC"):
        request = bytearray(chance.randbytes(chance.randint(1, 5000)))
    client = socket.create_connection(("127.0.0.1", ports[habit == "gRPC"]), timeout=30)
    with contextlib.suppress(ConnectionError):
        client.sendall(request)
    if habit in ("stall", "not read", "huge") and chance.random() < 0.3:
        return client
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET)
    client.close()
    return None


def soak(bench: Bench, ports: list[int], server: psutil.Process, minutes: int) -> list[list[float]]:
    """Each minute's median memory and open files."""
    chance, records = random.Random(2026), Records(bench.tsv)
    held: collections.deque[tuple[float, socket.socket]] = collections.deque()
    by_minute, clients = [], 0
    with Connection(f"127.0.0.1:{ports[0]}", 60) as honest:
        wanted = honest.predict(records.batch(0, 4))["score"].tobytes()
        for minute in range(1, minutes + 1):
            samples, end = [], time.monotonic() + 60
            while (now := time.monotonic()) < end:
                clients += 1
                if stays := misbehave(chance, records, ports):
                    held.append((now + _HELD_S, stays))
                while held and held[0][0] < now:
                    held.popleft()[1].close()
                if clients % 20 == 0:
                    found = honest.predict(records.batch(0, 4))["score"].tobytes()
                    require(found == wanted, "an honest client got other scores")
                    samples.append((server.memory_info().rss / 1e6, server.num_fds()))
                time.sleep(_STEP_S)
            by_minute.append([statistics.median(each) for each in zip(*samples, strict=True)])
            megabytes, files = by_minute[-1]
            print(f"minute {minute}: {megabytes:.0f} MB, {files:.0f} files, {clients:,} clients")
    for _, client in held:
        client.close()
    return by_minute


def main(minutes: int = 10) -> None:
    bench = Bench(REPOSITORY / "tmp/soak", 1)
    bench.prepare()
    flags = (f"--model_path={bench.model}", "--port=0", "--grpc_port=0")
    with bench.serving(installed("recqual-server", *flags)) as port:
        grpc_port = re.search(r"grpc://[\d.]+:(\d+)", (bench.folder / "errors.log").read_text())
        (server,) = psutil.Process().children()
        at_rest = server.num_fds()
        by_minute = soak(bench, [port, int(grpc_port[1])], server, minutes)
        time.sleep(3)
        left = server.num_fds()
    print(f"open files: {at_rest} before any client, {left} after the last")
    require(left <= at_rest + 2, "files stayed open")
    # The clients that stay take two minutes to reach their full number.
    require(by_minute[-1][0] <= _MOST_GROWTH * by_minute[:3][-1][0], "memory grew")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
