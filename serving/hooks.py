"""A family's own hooks around each stage. They never run inside a timed window."""

import contextlib
from collections.abc import Iterator
from typing import Literal

from recqual.serving.subject import Subject

Stage = Literal["benchmarking", "profiling", "validation"]


@contextlib.contextmanager
def stage(subject: Subject, name: Stage) -> Iterator[None]:
    yield
