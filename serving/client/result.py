"""What happened to each request of a measured window."""

import json
import os
import zipfile
from dataclasses import dataclass, fields
from enum import IntEnum
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recqual.analysis.errors import InputError
from recqual.worker.brpc.scores import pack_outputs, unpack_outputs

Outputs = dict[str, NDArray[Any]]


class Outcome(IntEnum):
    SUCCESS = 0
    INFERENCE_FAILED = 1
    RPC_ERROR = 2
    TIMEOUT = 3
    CONNECTION = 4
    DROPPED = 5


@dataclass(frozen=True, eq=False)
class ScoreSample:
    first_row: int
    batch_size: int
    outputs: Outputs
    origin: str = ""  # words that name its endpoint; not saved


@dataclass(frozen=True, eq=False)
class LoadResult:
    """The arrays have one entry for each request, in the order in which they were due."""

    due_s: NDArray[np.float64]  # from the window's start
    lateness_us: NDArray[np.float64]  # NaN if never sent, or not known
    latency_us: NDArray[np.float64]  # from when it was due; NaN if dropped, or not known
    outcome: NDArray[np.uint8]
    batch_size: NDArray[np.int64]  # 0 if not known
    first_row: NDArray[np.int64]
    started_at: float  # time.monotonic() at the window's start
    started_epoch: float
    duration_s: float  # the target window
    elapsed_s: float  # until the last reply, and at least the window
    target_qps: float  # 0 in a closed loop
    rows: int  # in the TSV
    wraps: int | None
    client_cpu_s: float | None  # of the busiest process
    causes: dict[str, int]
    warmup_failures: int
    samples: list[ScoreSample]
    retries: int = 0  # requests sent again after error 2004
    unconfirmed: int = 0  # successes whose reply did not say that a model ran
    instance: NDArray[np.int64] | None = None  # from 0, where there are several
    start_spread_s: float = 0.0  # between the first process's window and the last one's
    # brpc_client's own "mean" and "p99", if it did not log each latency.
    printed_us: dict[str, float] | None = None
    summary_us: dict[str, float] | None = None  # the same, whether it did or not

    @property
    def span(self) -> tuple[float, float]:
        """From the window's start to its last reply, by time.monotonic()."""
        return self.started_at, self.started_at + self.elapsed_s

    def save(self, path: str | os.PathLike[str]) -> None:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays: dict[str, Any] = {
            name: value for name, value in values.items() if isinstance(value, np.ndarray)
        }
        facts = {name: value for name, value in values.items() if name not in arrays}
        facts["samples"] = [[sample.first_row, sample.batch_size] for sample in self.samples]
        for number, sample in enumerate(self.samples):
            arrays[f"sample_{number}"] = np.frombuffer(pack_outputs(sample.outputs), np.uint8)
        partial = Path(path).with_name(f".{Path(path).name}.{os.getpid()}.partial")
        try:
            with partial.open("wb") as file:
                np.savez(file, facts=np.array(json.dumps(facts)), **arrays)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            with open(path, "rb") as file, np.load(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            facts = json.loads(arrays.pop("facts").item())
            facts["samples"] = [
                ScoreSample(row, size, unpack_outputs(arrays.pop(f"sample_{n}").tobytes()) or {})
                for n, (row, size) in enumerate(facts["samples"])
            ]
            facts.setdefault("summary_us", facts.get("printed_us"))
            return cls(**facts, **arrays)
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{path} is not a whole result of recqual-client ({error}): run the load again"
            ) from None
