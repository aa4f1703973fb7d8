#!/usr/bin/env python3
"""A stand-in for the C++ brpc_client, with its habits as they were recorded.

It takes RPC status 0 for a success, reads the TSV naively, counts false drops in a closed loop,
exits 0 whatever happened, and refuses any flag that the real one lacks. It sends one at a time.
"""

import argparse
import random
import socket
import sys
import time
from pathlib import Path

from recqual.worker.brpc import log
from recqual.worker.brpc.echo import encode_request
from recqual.worker.brpc.frames import take_frame

_WHOLE = {
    **dict.fromkeys(["thread_num", "request_min_batch_size", "request_max_batch_size"], 1),
    "max_inflight": 0,
    **{"test_duration_s": 5, "warmup_duration_s": 1, "timeout_ms": 1000, "max_retry": 3},
}


def read_flags():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name, default in _WHOLE.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--max_qps", type=float, default=0)
    for name in ("server", "input_data_path", "input_has_header", "attachment"):
        parser.add_argument(f"--{name}", default="")
    parser.add_argument("--log_each_latency", nargs="?", const="true")
    return parser.parse_args()


def phase(flags, records, connection, seconds):
    started, latencies = time.monotonic(), []
    while (
        due := len(latencies) / flags.max_qps if flags.max_qps else time.monotonic() - started
    ) < seconds:
        time.sleep(max(0, started + due - time.monotonic()))
        size = random.randint(flags.request_min_batch_size, flags.request_max_batch_size)
        message = b"\n".join(records[(len(latencies) + n) % len(records)] for n in range(size))
        sent, received = time.monotonic(), bytearray()
        connection.sendall(encode_request(len(latencies), message, flags.attachment.encode()))
        while take_frame(received) is None:
            received += connection.recv(1 << 16) or sys.exit("the server is gone")
        latencies.append(round((time.monotonic() - sent) * 1e6))
        if flags.log_each_latency == "true":
            log.info(
                f"CLIENT_LATENCY log_id={len(latencies) - 1} latency_us={latencies[-1]} failed=0"
            )
    time.sleep(max(0, started + seconds - time.monotonic()))
    return sorted(latencies), time.monotonic() - started


def main():
    flags = read_flags()
    lines = Path(flags.input_data_path).read_bytes().split(b"\n")[1:]
    records = [line.partition(b"\t")[2] for line in lines if line]
    host, _, port = flags.server.rpartition(":")
    with socket.create_connection((host, int(port))) as connection:
        if flags.warmup_duration_s:
            phase(flags, records, connection, flags.warmup_duration_s)
            time.sleep(1)
        log.info(f"Starting Load Test ({flags.test_duration_s}s)...")
        latencies, elapsed_s = phase(flags, records, connection, flags.test_duration_s)
    false_drops = 0 if flags.max_qps else 1_200_000 - len(latencies)
    rows = {
        "duration_s": f"{elapsed_s:g}",
        "total": f"{len(latencies) + false_drops:g}",
        "success": len(latencies),
        **dict.fromkeys(["failure", "dropped"], false_drops),
        "avg_latency_us": f"{sum(latencies) / len(latencies):g}",
        "p99_latency_us": latencies[len(latencies) * 99 // 100],
    }
    log.write("\x1b[10A\x1b[0G")
    log.info("Load test finished.")
    log.write("".join(f"{name:<26}: {value}\n" for name, value in rows.items()))


if __name__ == "__main__":
    main()
