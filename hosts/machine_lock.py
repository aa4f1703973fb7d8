"""The machine lock: timing runs alone, and everything else runs together."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from recqual.core.config.configuration import Configuration
from recqual.core.errors import InputError
from recqual.hosts.host import progress

_HELD = "RECQUAL_TURN_HELD"
ONLY_WORKER = "RECQUAL_ONLY_WORKER"  # set where a run has one xdist worker on each machine


@contextlib.contextmanager
def shared_with_children(folder: Path) -> Iterator[None]:
    """Let a recqual that is started in the block share the lock that we hold."""
    is_inherited = _HELD in os.environ
    os.environ.setdefault(_HELD, str(folder))
    try:
        yield
    finally:
        if not is_inherited:
            os.environ.pop(_HELD, None)


def claim_folder(folder: Path, if_taken: str) -> int:
    """Keep other runs out of `folder`, until the descriptor is closed or this process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise InputError(if_taken) from None
    except OSError:
        pass  # the file system has no such locks
    return descriptor


def prepare_locks(folder: Path) -> None:
    """Make the lock files, or raise OSError."""
    with contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)  # other users' runs share the lock with ours
    with _opened(folder / "machine.lock"), _opened(folder / "gate.lock"):
        pass


def require_locks(configuration: Configuration) -> None:
    try:
        prepare_locks(configuration.settings.lock_dir)
    except OSError as error:
        raise InputError(
            f"{configuration.place('lock_dir')}: {error.filename}: {error.strerror}. "
            "Name a folder that you can write to."
        ) from None


@contextlib.contextmanager
def machine_lock(folder: Path, alone: bool) -> Iterator[None]:
    """A readers-writer lock among all processes that name the same folder."""
    if os.environ.get(_HELD) == str(folder):  # a test that starts recqual would wait for itself
        yield
        return
    prepare_locks(folder)
    with _opened(folder / "machine.lock") as machine:
        # Whoever waits holds the gate, so that a stream of readers cannot starve a writer.
        with _opened(folder / "gate.lock") as gate:
            _lock(gate, fcntl.LOCK_EX)
            _lock(machine, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[int]:
    # A sticky folder refuses O_CREAT on another user's file, so creating is a separate step.
    with contextlib.suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL))
        path.chmod(0o644)
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _lock(descriptor: int, kind: int) -> None:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        # Between xdist workers, waiting is routine.
        if "PYTEST_XDIST_WORKER" not in os.environ or ONLY_WORKER in os.environ:
            progress.info("waiting for another run on this machine: timing tests run alone")
        fcntl.flock(descriptor, kind)
