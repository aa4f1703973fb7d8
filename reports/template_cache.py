"""Compiling the page's templates takes most of the time that drawing a report does."""

import contextlib

from jinja2.bccache import Bucket, FileSystemBytecodeCache


class _BestEffort(FileSystemBytecodeCache):
    """In Jinja's private folder for this user. The root disk may be full; that costs only time."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError):
            super().dump_bytecode(bucket)


def compiled_templates() -> FileSystemBytecodeCache | None:
    try:
        return _BestEffort(pattern="recqual-%s.cache")
    except (OSError, RuntimeError):
        return None
