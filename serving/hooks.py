"""A family's own hooks around each stage. They never run inside a timed window."""

import contextlib
from collections.abc import Iterator
from typing import Literal

from recqual.core.config.benchmark_file import blamed, defines
from recqual.core.errors import InputError, Unavailable
from recqual.core.files import write_text
from recqual.serving.subject import Subject

Stage = Literal["benchmarking", "profiling", "validation"]


def has_hooks(subject: Subject, name: Stage) -> bool:
    return defines(subject.family.benchmark, f"before_{name}", f"after_{name}")


@contextlib.contextmanager
def stage(subject: Subject, name: Stage) -> Iterator[None]:
    if not has_hooks(subject, name):
        yield
        return
    # Each later test that needs the stage gets the error, without running the hooks again.
    if (failed := subject.marker(f"hooks-{name}")).is_file():
        raise InputError(failed.read_text())

    def call(hook: str) -> None:
        try:
            with blamed(subject.family, hook):
                getattr(subject.family.benchmark, hook)()
        except InputError as error:
            if not failed.is_file():
                write_text(failed, str(error))
            raise

    try:
        call(f"before_{name}")
        yield
    except Unavailable:  # a skip, behind which the hook's error must not vanish
        call(f"after_{name}")
        raise
    except BaseException:
        try:
            call(f"after_{name}")
        except Exception as second:
            subject.note(f"After an earlier error, {second}")
        raise
    call(f"after_{name}")
