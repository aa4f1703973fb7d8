"""What a fitted case costs the server, beside the sample that it was fitted to."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench, answer, installed, program, run
from benchmarks.comparing import Comparison, Goal, Line, alternate

_ROWS, _BATCH, _INFLIGHT, _WINDOW_S = 20_000, 40, 8, 0.5
_LISTS = {"t": (139, 600_000), "w": (41, 600_000), "p": (30, 262_145)}  # most ids, and their range


def fitted_case(bench: Bench) -> Iterator[Line]:
    sample, fitted = bench.folder / "sample.tsv", bench.folder / "fitted.tsv"
    _write_sample(sample)
    case = "--model=wd_dcn", "--case=fitted", "--force"
    run(installed("recqual", "fit", sample, *case), bench.folder)
    run(installed("recqual", "data", *case, "--out", fitted), bench.folder)
    with bench.serving(
        installed("recqual-server", "--port=0", "--model_path", bench.model)
    ) as port:

        def rate(tsv: Path) -> float:
            load = program("bare_client", port, tsv, _BATCH, _INFLIGHT, _WINDOW_S)
            return _BATCH * float(answer(load)["rate"])

        rate(sample)
        ours, theirs = alternate(4 * bench.repeats, partial(rate, fitted), partial(rate, sample))
    yield Comparison("A fitted case", "its sample", "records/s", ours, theirs, Goal(0.95, 1.05))


def _write_sample(path: Path) -> None:
    """Unlike any declared case: lists are often empty or short, and a few ids are most of them."""
    rng = np.random.default_rng(1)
    with path.open("w") as file:
        print("id\tmodel_input", file=file)
        for row in range(_ROWS):
            fields = [f"g={rng.beta(2, 5):.4f}"]
            for key, (most, buckets) in _LISTS.items():
                count = min(most, rng.geometric(3 / most)) * (rng.random() > 0.2)
                ids = rng.zipf(1.15, count) % buckets * 7919 % buckets
                fields.append(f"{key}={','.join(map(str, ids))}")
            print(row, ";".join(fields), sep="\t", file=file)
