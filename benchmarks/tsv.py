"""The TSV writer beside a `random` and `join` loop, and its memory."""

import os
import random
import re
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench, require, run
from benchmarks.comparing import Comparison, Goal, Limit, Line, alternate
from recqual.analysis.tsv import Records
from recqual.builders.tsv import write_tsv
from recqual.core.config.configuration import configure
from recqual.core.config.family import find_family, load_family
from recqual.core.family import Family

_OUR_ROWS, _PEER_ROWS = 200_000, 15_000  # each takes about as long
_MEMORY_ROWS = (100_000, 1_000_000)
# The peak that the kernel reports to a parent would include the parent's own.
_DATA_THEN_STATUS = """
from recqual.tools.main import main
code = main()
print(open("/proc/self/status").read())
raise SystemExit(code)
"""


def tsv(bench: Bench) -> Iterator[Line]:
    family = load_family(find_family(configure(bench.folder, {}, None).workspace, "wd_dcn"), ())
    path, example = bench.folder / "timed.tsv", Records(bench.tsv)[0]

    def rate(write: Callable[[Path, int], None], rows: int) -> float:
        started = time.perf_counter()
        write(path, rows)
        elapsed_s = time.perf_counter() - started
        _check_and_remove(path, rows, example)
        return rows / elapsed_s

    ours = partial(rate, partial(write_tsv, family, "usual"), _OUR_ROWS)
    theirs = partial(rate, partial(_plain_loop, family), _PEER_ROWS)
    rates = alternate(2 * bench.repeats, ours, theirs)
    peer = "`random` and `join`"
    yield Comparison("Writing a TSV", peer, "rows/s", rates[0], rates[1], Goal(least=15))

    for rows in _MEMORY_ROWS:
        arguments = ["data", "--model=wd_dcn", "--rows", rows, "--out", path]
        status = run([sys.executable, "-c", _DATA_THEN_STATUS, *arguments], bench.folder)
        _check_and_remove(path, rows, example)
        peak_mb = int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024 / 1e6
        yield Limit(f"Peak memory of `recqual data`, {rows:,} rows", "MB", peak_mb, 300)


def _plain_loop(family: Family, path: Path, rows: int) -> None:
    buckets = {key: getattr(family.declaration.features[key], "buckets") for key in "twp"}  # noqa: B009
    fields = [(key, range(buckets[key]), family.fill("usual")[key][1]) for key in buckets]
    with path.open("w") as file:
        file.write("id\tmodel_input\n")
        for row in range(rows):
            lists = [f"{k}={','.join(map(str, random.choices(ids, k=n)))}" for k, ids, n in fields]
            file.write(f"{row}\tg={random.random():.4f};{';'.join(lists)}\n")
        file.flush()
        os.fsync(file.fileno())  # as recqual does


def _check_and_remove(path: Path, rows: int, example: bytes) -> None:
    def shape(record: bytes) -> bytes:
        return record.translate(None, b"0123456789.-")

    records = Records(path)
    require(len(records) == rows, f"{len(records):,} records were written, not {rows:,}")
    require(shape(records[-1]) == shape(example), "the last record is not one of wd_dcn's")
    path.unlink()
