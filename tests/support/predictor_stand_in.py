#!/usr/bin/env python3
"""A stand-in for the C++ predictor_server, with the four faults that its source shows.

It runs no model and returns no scores. Like the real one, it exits 1 on an unknown flag.
"""

import asyncio
import dataclasses
import sys
import time
import zlib

from recqual.analysis.errors import InputError
from recqual.analysis.graph import read_graph
from recqual.worker.brpc import log
from recqual.worker.brpc.echo import FAILURE_SUFFIX, SUCCESS_SUFFIX
from recqual.worker.brpc.flags import FlagError, flag, parse_flags
from recqual.worker.server.flags import ServerFlags
from recqual.worker.server.listener import bind
from recqual.worker.server.main import serve


@dataclasses.dataclass(frozen=True)
class Flags(ServerFlags):
    """predictor_server's flags, and what a test needs."""

    fails_from: str = flag("", "fail a request that carries this attachment")
    lose_model: bool = flag(False, "look for the model in the wrong place")
    cpu_ms: float = flag(0.0, "CPU time to burn for each request")
    seen: str = flag("", "a file that takes each request's records")


class Predictor:
    def __init__(self, flags):
        self._flags = flags
        try:
            self._signatures = read_graph(flags.model_path + "/x" * flags.lose_model).signatures
        except InputError:
            log.info("SavedModel load for tags { serve }; Status: fail: NOT_FOUND")
            log.error(f"load from SavedModel fail: {flags.model_path}")
            self._signatures = {}  # and so no signature fails

    def answer(self, message, attachment=b""):
        flags = self._flags
        burn_until = time.thread_time() + flags.cpu_ms / 1000
        while time.thread_time() < burn_until:
            zlib.crc32(bytes(65536))
        if flags.seen:
            with open(flags.seen, "ab") as seen:
                seen.write(message + b"\n")
        is_marked = flags.fails_from and attachment == flags.fails_from.encode()
        if is_marked or "__saved_model_init_op" in self._signatures:
            log.error("Running model failed: INVALID_ARGUMENT")
            return message + FAILURE_SUFFIX, attachment
        return message + SUCCESS_SUFFIX, attachment  # whatever the input's key is


def main():
    try:
        flags, _ = parse_flags(Flags, sys.argv[1:])
    except FlagError as error:
        sys.exit(f"ERROR: {error}")
    asyncio.run(serve(bind(flags), Predictor(flags), flags))


if __name__ == "__main__":
    main()
