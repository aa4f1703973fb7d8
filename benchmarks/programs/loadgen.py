"""MLPerf LoadGen's Server scenario, with a system under test that speaks baidu_std.

`loadgen PORT TSV BATCH QPS SECONDS FOLDER [trace]`. Its frames are ready beforehand, as MLPerf
allows. LoadGen's own thread sends them, and a second thread completes each query on its reply.
"""

import gc
import json
import re
import socket
import sys
import threading
import time
from collections import deque
from pathlib import Path

import mlperf_loadgen as lg

from benchmarks.programs.wire import Inbox, ready_frames
from recqual.worker.brpc.echo import SUCCESS_SUFFIX
from recqual.worker.brpc.frames import Meta


class System:
    def __init__(self, port: int, frames: list[bytes]) -> None:
        self._frames = frames
        self._queries: list[deque[int]] = [deque() for _ in frames]  # in flight, by frame
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.sent_s: list[float] = []
        self.successes = 0
        threading.Thread(target=self._receive, daemon=True).start()

    def issue(self, queries: list[int], _samples: list[int]) -> None:
        """In the TSV's order, as recqual-client sends them, whichever sample LoadGen drew."""
        for query in queries:
            number = len(self.sent_s) % len(self._frames)
            self._queries[number].append(query)
            self.sent_s.append(time.monotonic())
            self._socket.sendall(self._frames[number])

    def _receive(self) -> None:
        inbox = Inbox()
        while received := self._socket.recv_into(inbox.room()):
            done = []
            for start, payload, end in inbox.frames(received):
                number = Meta.FromString(bytes(inbox.view[start:payload])).correlation_id
                self.successes += inbox.view[end - len(SUCCESS_SUFFIX) : end] == SUCCESS_SUFFIX
                done.append(lg.QuerySampleResponse(self._queries[number].popleft(), 0, 0))
            if done:
                lg.QuerySamplesComplete(done)


def main(
    port: str, tsv: str, batch: str, qps: str, seconds: str, out: str, trace: str = ""
) -> None:
    frames, folder = ready_frames(tsv, int(batch)), Path(out)
    folder.mkdir(exist_ok=True)
    system = System(int(port), frames)
    settings, logs = lg.TestSettings(), lg.LogSettings()
    settings.scenario, settings.mode = lg.TestScenario.Server, lg.TestMode.PerformanceOnly
    settings.server_target_qps = float(qps)
    settings.min_duration_ms, settings.min_query_count = round(float(seconds) * 1000), 1
    logs.log_output.outdir, logs.enable_trace = out, bool(trace)
    sut = lg.ConstructFastSUT(system.issue, lambda: None)
    samples = lg.ConstructQSL(len(frames), len(frames), lambda _: None, lambda _: None)
    gc.freeze()  # as recqual-client does
    lg.StartTestWithLogSettings(sut, samples, settings, logs)
    lg.DestroyQSL(samples)
    lg.DestroyFastSUT(sut)
    if system.successes != len(system.sent_s):
        sys.exit(f"{system.successes} of {len(system.sent_s)} requests succeeded")

    summary = (folder / "mlperf_log_summary.txt").read_text()
    percentiles = re.findall(r"(50|99)\.00 percentile latency \(ns\)\s*: (\d+)", summary)
    found = {"sent_s": system.sent_s, "latency_ms": {f"p{p}": int(n) / 1e6 for p, n in percentiles}}
    if trace:
        # A sample's event begins when it was scheduled, in microseconds.
        events = (folder / "mlperf_log_trace.json").read_text()  # not valid JSON
        begun = re.findall(r'"name":"Sample",[^{]*"ph":"b",[^{]*"ts":([\d.]+)', events)
        found["due_s"] = sorted(float(us) / 1e6 for us in begun)
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
