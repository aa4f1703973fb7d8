#!/usr/bin/env python3
"""recqual-server's network side around a pretend model with known faults. No TensorFlow.

In a thread:  `with FakeServer(delay_ms=5) as server: server.address`
As a process: `command(delay_ms=5) + ["--port=0"]`, which takes predictor_server's flags too.
"""

import asyncio
import contextlib
import dataclasses
import itertools
import os
import re
import signal
import struct
import sys
import threading
import time
import zlib

import numpy as np

from recqual.worker.brpc import log
from recqual.worker.brpc.flags import FlagError, flag, parse_flags
from recqual.worker.brpc.scores import ASK_FOR_SCORES, unpack_outputs
from recqual.worker.named_inputs import TensorInfo
from recqual.worker.server.flags import ServerFlags
from recqual.worker.server.listener import Listener, bind
from recqual.worker.server.main import serve
from recqual.worker.server.predictor import Predictor

CRASH_EXIT_CODE = 70
# Malformed records come alone or among three, and this refuses those that the search sends.
WD_DCN = re.compile(rb"g=[-+.e\d]*(;t=(?!2000;|600000;)(\d+(,\d+){0,138})?;w=[\d,]*;p=[\d,]*)?")


@dataclasses.dataclass(frozen=True)
class FakeFlags(ServerFlags):
    """A test server. Requests count from 0, and -1 means never."""

    model_path: str = flag("unused", "not read")
    model_name: str = flag("wd_dcn", "in TensorFlow Serving's APIs")
    port: int = flag(0, "0 picks a free one")
    thread_num: int = flag(32, "requests run at once")
    delay_ms: float = flag(0.0, "sleep for each request")
    cpu_ms_per_record: float = flag(0.0, "CPU time to burn for each record")
    costly_model: str = flag("", "only a model with this in its path burns that")
    stall_at: int = flag(-1, "this request stops all others for stall_s")
    stall_every: int = flag(0, "and so does each nth")
    stall_s: float = flag(1.4, "the length of that stall")
    fail_every: int = flag(0, 'answer "fail!" to each nth request; a record "fail" always fails')
    silent_after: int = flag(-1, "answer only this many requests")
    crash_after_requests: int = flag(-1, "die on the request after this many")
    crash_after_s: float = flag(-1.0, "die this long after starting")
    scores: bool = flag(True, "false echoes the request for scores, as predictor_server does")
    score_offset: float = flag(0.0, "added to every score")
    scores_from_g: bool = flag(False, "score 0.5 + g / 4, which a reference.py can match")
    wrong_in_batches: bool = flag(False, "right at batch 1 alone")
    wrong_when_busy: bool = flag(False, "right unless requests overlap")
    wrong_for_one_user: bool = flag(False, "wrong if records differ, and all have the same `w`")
    checks_batches: bool = flag(True, "false refuses a malformed record only if it comes alone")
    wrong_every: int = flag(0, "each nth request is wrong")
    wrong_in_window: int = flag(-1, "this request is wrong, but only in a measured process")
    wrong_record: int = flag(-1, "the CRC-32 of a record whose score is wrong", -1, 2**32)
    wrong_by: float = flag(0.1, "how far a wrong score is off")
    noise: float = flag(0.0, "the width of an even error that each record has for good")
    logs_scores: bool = flag(False, "under --debug, as predictor_server does")
    log_line_bytes: int = flag(10**9, "where its logger cuts a line")
    echo_only: bool = flag(False, "reply as brpc's stock echo server does, with no model")
    slowdown: float = flag(0.0, "the share by which each request burns more than the first")
    rare_every: int = flag(0, "each nth request sleeps for rare_ms more")
    rare_ms: float = flag(0.0, "the length of that sleep")
    costly_every: int = flag(0, "each nth request burns as much more as n others")
    crash_in_window: int = flag(-1, "as crash_after_requests, but only in a measured process")
    leak_kib: int = flag(0, "memory that each request keeps")
    leak_until: int = flag(10**9, "from this request on it keeps none, like a cache that is full")
    new_size_ms: float = flag(0.0, "CPU time that the first request of each batch size costs more")
    idle_threads: int = flag(0, "threads that only wait")
    timer_ms: float = flag(0.0, "CPU time that a thread burns ten times a second")
    slow_after: int = flag(10**9, "each request after this many burns 150 ms more")
    is_lenient: bool = flag(False, 'score even the record "fail"')
    log_in_repeat: int = flag(0, "log `compile_failed` in the processes of this repeat")
    child: str = flag("", "which child burns the CPU time: lasting, daemon, each, orphan, unwaited")
    child_mib: int = flag(0, "memory that a lasting child holds")
    first_attempt: str = flag(
        "", "more flags, without their dashes, for each repeat's first attempt"
    )
    tells_all: bool = flag(
        False, "log its command, variables and records, and quote one it refuses"
    )
    password: str = flag("", "not read")
    compile_every: int = flag(0, "log `Compiled` at each nth request")


def fake_scores(records):
    """What the pretend model gives as `score`."""
    return np.array([zlib.crc32(record) / 2**32 for record in records], np.float32)


def is_refused(records, flags):
    return len(records) <= 3 and not flags.is_lenient and not all(map(WD_DCN.fullmatch, records))


def command(**flags):
    return [sys.executable, __file__, *(f"--{name}={value}" for name, value in flags.items())]


def burn(cpu_ms):
    until = time.thread_time() + cpu_ms / 1000
    while time.thread_time() < until:
        zlib.crc32(bytes(65536))  # releases the GIL, as Session.run does


def burn_on_a_timer(cpu_ms):
    while True:
        burn(cpu_ms)
        time.sleep(0.1 - time.monotonic() % 0.1)


def serve_burns(asked, answer, held_mib):
    held = b"x" * (held_mib << 20)
    while request := os.read(asked, 8):
        burn(*struct.unpack("d", request))
        os.write(answer, held[:1] or b"x")


def fork(work, is_detached):
    """A detached child leaves the session, and its parent ends at once."""
    if pid := os.fork():
        return os.waitpid(pid, 0)[0] if is_detached else pid
    try:
        if not (is_detached and (os.setsid() or os.fork())):
            work()
    finally:
        os._exit(0)


class FakeModel:
    def __init__(self, flags, crash):
        self._flags, self._crash = flags, crash
        self._numbers = itertools.count()
        self._open, self._leaked = [], []
        self._child, self._sizes = None, set()
        self._stall = threading.Lock()
        self.released = threading.Event()
        self._is_measured = "attempt" in os.readlink("/proc/self/fd/2")

    explain = str

    def signature(self):
        shape = [None, 1] if self._flags.scores_from_g else [None]
        inputs = {"model_input": TensorInfo("in:0", "string", [None])}
        return inputs, {"score": TensorInfo("out:0", "float32", shape)}

    def predict(self, request):
        flags = self._flags
        records = list(request["model_input"]) if isinstance(request, dict) else request
        with self._stall:
            number = next(self._numbers)
            if number == flags.stall_at or (
                flags.stall_every and not (number + 1) % flags.stall_every
            ):
                self.released.wait(flags.stall_s)
        if number == flags.crash_after_requests:
            self._crash()
        if 0 <= flags.silent_after <= number or 0 <= flags.crash_after_requests <= number:
            self.released.wait()
        if flags.compile_every and number % flags.compile_every == 0:
            log.info("Compiled")
        if flags.tells_all:
            log.info(f"{records[0]} {records[-1].decode()}")
        self._open.append(number)
        self._leaked.append(b"x" * (flags.leak_kib << 10) * (number < flags.leak_until))
        burn_ms = flags.cpu_ms_per_record * len(records) * (1 + flags.slowdown * number)
        burn_ms *= flags.costly_model in flags.model_path
        if flags.costly_every and number % flags.costly_every == 0:
            burn_ms *= 1 + flags.costly_every
        burn_ms += flags.new_size_ms * (len(records) not in self._sizes)
        burn_ms += 150 * (number > flags.slow_after)
        self._sizes.add(len(records))
        # The first request primes the server, and the next ones warm it up.
        (self._burn_in_child if flags.child and number > 1 else burn)(burn_ms)
        if flags.delay_ms:
            self.released.wait(flags.delay_ms / 1000)
        if flags.rare_every and (number + 1) % flags.rare_every == 0:
            self.released.wait(flags.rare_ms / 1000)
        is_busy = len(self._open) > 1
        self._open.remove(number)
        is_malformed = b"fail" in records and not flags.is_lenient
        if is_malformed or (flags.fail_every and (number + 1) % flags.fail_every == 0):
            raise ValueError(
                f"the pretend model refuses {records[0]}"
                if flags.tells_all
                else "the pretend model refuses"
            )
        if flags.scores_from_g:
            if (flags.checks_batches or not records[1:]) and is_refused(records, flags):
                raise ValueError("the pretend model refuses")
            g = np.array([[float(r.split(b";")[0][2:] or 0)] for r in records], np.float32)
            wrong = (flags.wrong_in_batches and len(g) > 1) or (flags.wrong_when_busy and is_busy)
            wrong |= bool(flags.wrong_every) and (number + 1) % flags.wrong_every == 0
            if flags.wrong_for_one_user and len(set(records)) > 1:
                wrong |= (
                    len({record.partition(b";w=")[2].split(b";")[0] for record in records}) == 1
                )
            wrong |= self._is_measured and number == flags.wrong_in_window
            is_marked = [[flags.wrong_record == zlib.crc32(record)] for record in records]
            off = flags.wrong_by * (np.array(is_marked) | wrong) + flags.score_offset
            if flags.noise:
                off = off + flags.noise * (fake_scores(records)[:, None] - 0.5)
            return {"score": (0.5 + g / 4 + off).astype(np.float32)}
        return {"score": fake_scores(records) + np.float32(flags.score_offset)}

    def _burn_in_child(self, burn_ms):
        kind = self._flags.child
        with self._stall:
            if kind in ("lasting", "daemon") and not self._child:
                (asked, ask), (heard, answer) = os.pipe(), os.pipe()
                self._child = ask, heard
                fork(lambda: serve_burns(asked, answer, self._flags.child_mib), kind == "daemon")
            if self._child:
                os.write(self._child[0], struct.pack("d", burn_ms))
                os.read(self._child[1], 1)
                return
            pid = fork(lambda: burn(burn_ms), kind == "orphan")
            if kind != "orphan":
                with contextlib.suppress(ChildProcessError):  # it waits, though SIGCHLD is ignored
                    os.waitpid(pid, 0)

    def predict_traced(self, records):
        return self.predict(records), b""  # an empty trace


def log_as_predictor_server(scores, most_bytes):
    shape = " ".join(f"dim {{ size: {size} }}" for size in scores.shape)
    values = " ".join(f"float_val: {each:.9g}" for each in scores.flat)
    tensor = f"dtype: DT_FLOAT tensor_shape {{ {shape} }} {values}"[:most_bytes]
    head = "Session Run SignatureDef Key: serving_default\n######## score:0 ########"
    os.write(2, f"\n{head}\n{tensor}\n\n".encode())


class FakePredictor(Predictor):
    def __init__(self, flags, crash, messages=None):
        super().__init__(FakeModel(flags, crash), flags)
        self._messages = messages
        self.timer = threading.Timer(flags.crash_after_s, crash)
        self.timer.daemon = True
        if flags.crash_after_s >= 0:
            self.timer.start()

    def answer(self, message, attachment=b""):
        if self._messages is not None:
            self._messages.append(message)
        if self._flags.echo_only:
            return message, attachment
        if self._flags.scores:
            return super().answer(message, attachment)
        reply, packed = super().answer(message, ASK_FOR_SCORES)
        if self._flags.logs_scores and self._flags.debug and (outputs := unpack_outputs(packed)):
            log_as_predictor_server(outputs["score"], self._flags.log_line_bytes)
        return reply, attachment


class FakeServer:
    """Takes `FakeFlags` by keyword. `messages` has each request that reached the model."""

    def __init__(self, **flags):
        self._flags = FakeFlags(**flags)
        self.messages = []

    def __enter__(self):
        sock = bind(self._flags)
        self.port = sock.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self._stopping, ready = threading.Event(), threading.Event()
        self._predictor = FakePredictor(self._flags, self._stopping.set, self.messages)
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(sock, ready),))
        self._thread.start()
        assert ready.wait(30), "the fake server did not start"
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._predictor.timer.cancel()
        self._thread.join()

    async def _serve(self, sock, ready):
        listener = Listener(sock, self._predictor, self._flags)
        await listener.start()
        ready.set()
        await asyncio.to_thread(self._stopping.wait)
        await listener.stop(grace_s=0)
        self._predictor.model.released.set()
        await listener.pool.close(grace_s=10)


def main():
    try:
        flags, given = parse_flags(FakeFlags, sys.argv[1:])
    except FlagError as error:
        sys.exit(f"ERROR: {error}")
    for line in flags.warnings(given):
        log.warning(line)
    if flags.crash_in_window >= 0 and "attempt" in os.readlink("/proc/self/fd/2"):
        flags = dataclasses.replace(flags, crash_after_requests=flags.crash_in_window)
    if f"repeat-{flags.log_in_repeat}-" in os.readlink("/proc/self/fd/2"):
        log.info("compile_failed")
    # FAKE_THREADS_2 has more flags for two intra-op threads.
    more = os.environ.get(f"FAKE_THREADS_{os.environ.get('TF_NUM_INTRAOP_THREADS')}", "").split()
    if "attempt-1" in os.readlink("/proc/self/fd/2"):
        more += [f"--{each}" for each in flags.first_attempt.split()]
    if more:
        flags, _ = parse_flags(FakeFlags, [*sys.argv[1:], *more])
    if flags.child == "unwaited":
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    if flags.tells_all:
        log.info(
            f"{sys.argv} {[os.environ[name] for name in os.environ if name.startswith('DB_')]}"
        )
    if flags.enable_tf_timeline:
        os.makedirs(flags.tf_timeline_dir, exist_ok=True)
    for _ in range(flags.idle_threads):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    if flags.timer_ms:
        threading.Thread(target=burn_on_a_timer, args=(flags.timer_ms,), daemon=True).start()
    predictor = FakePredictor(flags, lambda: os._exit(CRASH_EXIT_CODE))
    asyncio.run(serve(bind(flags), predictor, flags))


if __name__ == "__main__":
    main()
