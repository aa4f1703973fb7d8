"""The peer of a comparison: a blocking client, and two servers that take turns at each request.

Arguments: the TSV, the seconds, a JSON object of `Habits`, and each server's command as JSON.
It prints each pair of fresh processes' ratio of CPU time, and the noise within the pairs.
"""

import contextlib
import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.programs.wire import Inbox
from recqual.analysis.tsv import Records
from recqual.worker.brpc.echo import encode_request
from recqual.worker.brpc.scores import ASK_FOR_SCORES

_PAIR_S, _WARM_UP_REQUESTS = 4, 10


class Habits(NamedTuple):
    """What recqual might do otherwise than the plainest loop, to be tried one at a time."""

    requests: int = 1  # in a turn
    gap_s: float = 0  # between requests, whether or not the last was answered
    overlap: bool = False  # a turn's requests leave at once
    spin_s: float = 0  # of polling before each is due
    sampler: bool = False  # /proc is read 50 times a second
    largest: int = 100  # batch
    scores: bool = False  # the second server alone is asked for them


class Server(contextlib.ExitStack):
    def __init__(self, command: list[str]) -> None:
        super().__init__()
        started = subprocess.Popen([*command, "--port=0"], stderr=subprocess.PIPE, text=True)
        self._process, self._inbox = self.enter_context(started), Inbox()
        self.callback(started.kill)
        self.pid = started.pid

    def connect(self) -> None:
        lines = (re.search(r"serving on port=(\d+)\.", line) for line in self._process.stderr)
        port = int(next(filter(None, lines))[1])
        self._socket = self.enter_context(socket.create_connection(("127.0.0.1", port)))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._stop()

    def turn(self, frames: list[bytes], habits: Habits) -> float:
        """Its CPU time."""
        clock, self._open = ~self.pid << 3 | 2, 0
        before = time.clock_gettime(clock)
        os.kill(self.pid, signal.SIGCONT)
        for frame in frames:
            self._socket.sendall(frame)
            self._open, due = self._open + 1, time.monotonic() + habits.gap_s
            while (left := due - time.monotonic()) > 0:
                if select.select([self._socket], [], [], max(0, left - habits.spin_s))[0]:
                    self._receive()
            while self._open and not (habits.gap_s or habits.overlap):
                self._receive()
        while self._open:
            self._receive()
        self._stop()
        return time.clock_gettime(clock) - before

    def _receive(self) -> None:
        if not (received := self._socket.recv_into(self._inbox.room())):
            sys.exit("a server closed its connection")
        for _, start, end in self._inbox.frames(received):
            self._open -= 1
            if b"success!" not in bytes(self._inbox.view[start:end]):
                sys.exit("a request failed")

    def _stop(self) -> None:
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED)


def sample(pids: list[int], ended: threading.Event) -> None:
    while not ended.wait(0.02):
        for pid in pids:
            Path(f"/proc/{pid}/stat").read_text()


def pair(commands: list[list[str]], records: Records, habits: Habits) -> np.ndarray:
    """Each side's CPU time, a row for each turn."""
    draw, ended, rows = np.random.default_rng(), threading.Event(), []

    def frames(count: int) -> list[list[bytes]]:
        """Each side's."""
        batches = draw.integers([0, 1], [len(records), habits.largest + 1], (count, 2))
        messages = [b"\n".join(records.batch(*map(int, each))) for each in batches]
        attached = b"", ASK_FOR_SCORES if habits.scores else b""
        return [[encode_request(1, each, own) for each in messages] for own in attached]

    with Server(commands[0]) as first, Server(commands[1]) as second:
        servers, warm_up = (first, second), frames(_WARM_UP_REQUESTS)[0]
        for server in servers:
            server.connect()
        for server in servers:
            server.turn(warm_up, Habits(overlap=True))
        pids = [each.pid for each in servers]
        sampler = threading.Thread(target=sample, args=(pids, ended))
        if habits.sampler:
            sampler.start()
        until = time.monotonic() + _PAIR_S
        while time.monotonic() < until:
            for order in draw.permutation([[0, 1], [1, 0]]):
                sent = frames(habits.requests)
                spent = {side: servers[side].turn(sent[side], habits) for side in order}
                rows.append([spent[0], spent[1]])
        ended.set()
        if habits.sampler:
            sampler.join()
    return np.array(rows)


def main(tsv: str, seconds: str, habits: str, *commands: str) -> None:
    records, began, pairs = Records(tsv), time.monotonic(), []
    while len(pairs) < 3 or (time.monotonic() - began) * (1 + 1 / len(pairs)) < float(seconds):
        pairs.append(pair(list(map(json.loads, commands)), records, Habits(**json.loads(habits))))
    variances = [np.diff(each).var(ddof=1) * len(each) / each[:, 0].sum() ** 2 for each in pairs]
    ratios = [each[:, 1].sum() / each[:, 0].sum() for each in pairs]
    spent_s = time.monotonic() - began
    print(json.dumps({"ratios": ratios, "within": np.mean(variances) ** 0.5, "seconds": spent_s}))


if __name__ == "__main__":
    main(*sys.argv[1:])
