"""What happened to each request of a measured window."""

import io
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
from recqual.worker.brpc.scores import unpack_outputs

_FORMAT = 2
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
    packed: bytes  # unpacked only after the load, which they must not slow
    origin: str = ""  # words that name its endpoint; not saved

    @property
    def outputs(self) -> Outputs:
        """Raises ValueError if they are damaged."""
        return unpack_outputs(self.packed) or {}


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
        facts |= {"format": _FORMAT, "samples": []}
        if self.samples:
            facts["samples"] = [[s.first_row, s.batch_size, len(s.packed)] for s in self.samples]
            arrays["sample_bytes"] = np.frombuffer(b"".join(s.packed for s in self.samples), "u1")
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
            if facts.pop("format", 1) == 1:  # it has an array for each sample
                packed = [arrays.pop(f"sample_{n}").tobytes() for n in range(len(facts["samples"]))]
            else:
                joined = io.BytesIO(arrays.pop("sample_bytes", b""))
                packed = [joined.read(each[2]) for each in facts["samples"]]
            both = zip(facts["samples"], packed, strict=True)
            facts["samples"] = [ScoreSample(each[0], each[1], own) for each, own in both]
            facts.setdefault("summary_us", facts.get("printed_us"))
            return cls(**facts, **arrays)
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{path} is not a complete result of recqual-client ({error}): run the load again"
            ) from None
