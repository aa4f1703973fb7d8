"""A process that recqual started: waiting for it, reading its log, and ending it."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Self

import psutil

from recqual.analysis.quoting import READY, quoted, shortened
from recqual.core.config.workspace import shown
from recqual.core.errors import CutShort, ProcessError
from recqual.hosts import signals
from recqual.hosts.process_tree import ProcessTree, is_stopped

_GRACE_S = 5.0
_POLL_S = 0.02
_NEARLY_FULL_BYTES = 1 << 20


@dataclass(frozen=True)
class Launch:
    purpose: str  # a noun phrase, such as "the wd_dcn server (baseline)"
    argv: Sequence[str | Path]
    log: Path  # takes stderr, and stdout unless `pipes` is set
    env: Mapping[str, str] = field(default_factory=dict)
    cpus: str | None = None
    pipes: bool = False
    stop_signal: signal.Signals = signal.SIGTERM
    is_server: bool = False  # it adopts orphans, so that all that it starts can be counted
    container: str | None = None  # `argv` is then in that container's terms: see Host.inside
    memory_nodes: str | None = None
    cwd: Path | None = None  # as the host sees it
    # What stood before `argv`. The launcher fills it in, on `Process.launch`.
    before: Sequence[str] | None = None

    def open_log(self) -> BinaryIO:
        """Empty, and for appending, so that it can be cut short while the process runs."""
        self.log.write_bytes(b"")
        return self.log.open("ab")

    @property
    def command(self) -> str:
        """A line that a shell can run."""
        before = self.before
        if before is None:
            before = ["taskset", "-c", self.cpus] if self.cpus else []
        if self.container:
            return shlex.join([*before, *map(str, self.argv)])
        settings = [f"{name}={value}" for name, value in self.env.items()]
        line = shlex.join([*["env"] * bool(settings), *settings, *before, *map(str, self.argv)])
        return f"cd {shlex.quote(str(self.cwd))} && {line}" if self.cwd else line


class Process:
    is_paused = False

    def __init__(
        self, launch: Launch, popen: subprocess.Popen[bytes], on_stop: Callable[["Process"], None]
    ) -> None:
        self.launch = launch
        self.popen = popen
        self.pid = popen.pid  # of the process that does the work, as this machine knows it
        self.tree = ProcessTree(self.pid)
        self._on_stop: Callable[[Process], None] | None = on_stop

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def exit_code(self) -> int | None:
        return self.popen.poll()

    def has_ended(self, within_s: float = 0) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.popen.wait(within_s)
        return self.exit_code is not None

    def output(self, start: int = 0, end: int | None = None) -> str:
        """The log so far, or that between two bytes."""
        with self.launch.log.open("rb") as log:
            log.seek(start)
            return log.read(None if end is None else end - start).decode(errors="replace")

    def wait(self, timeout_s: float, meanwhile: Callable[[], None] | None = None) -> int:
        deadline = time.monotonic() + timeout_s
        while (code := self.exit_code) is None:
            if time.monotonic() > deadline:
                raise self.timed_out(f"did not finish in {timeout_s:g} s")
            if meanwhile:
                meanwhile()
            time.sleep(_POLL_S)
        return code

    def wait_for_line(self, pattern: str, timeout_s: float) -> re.Match[str]:
        deadline = time.monotonic() + timeout_s
        while True:
            has_ended = self.has_ended()
            if found := re.search(pattern, self.output()):
                return found
            if has_ended:
                raise self.failure(f"{self.ending()} before it was ready")
            if time.monotonic() > deadline:
                raise self.timed_out(f"was not ready after {timeout_s:g} s")
            time.sleep(_POLL_S)

    def ending(self) -> str:
        code = self.exit_code or 0
        if code < 0:
            return f"was killed by {signal.Signals(-code).name}"
        return f"exited with code {code}"

    def failure(self, what: str, cause: str | None = None) -> ProcessError | CutShort:
        """An error that quotes `cause`, or else the end of the log."""
        folder = self.launch.log.parent
        if "No space left" in (cause or "") or shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES:
            return CutShort(f"{self.launch.purpose} {what}, and the disk is full. Free some space")
        is_start_up = self.launch.is_server and READY not in self.output()
        lines = (cause or self.output()).strip().splitlines()
        said = "".join(
            f"\n  {shortened(quoted(line, is_start_up), 400)}"
            for line in (lines[:8] if cause else lines[-3:])
        )
        return ProcessError(f"{self.launch.purpose} {what}{said}\n  log: {shown(self.launch.log)}")

    def timed_out(self, what: str) -> CutShort:
        self.stop()
        return CutShort(*self.failure(f"{what} and was ended").args)

    def stop(self) -> None:
        """End the process and all that it started, and wait until they are gone."""
        with signals.held():
            on_stop, self._on_stop = self._on_stop, None
            if on_stop is None:
                return
            # Taken first: a descendant that left the group is lost once its parent is gone.
            descendants = self.descendants()
            self._signal_group(self.launch.stop_signal)
            self._signal_group(signal.SIGCONT)  # a paused process would not act on it
            for process in descendants if self.is_paused else ():
                with contextlib.suppress(psutil.Error):
                    process.resume()
            self.has_ended(within_s=_GRACE_S)
            self._signal_group(signal.SIGKILL)
            self.popen.wait()
            _kill_and_wait(descendants)
            for pipe in filter(None, (self.popen.stdin, self.popen.stdout)):
                with contextlib.suppress(BrokenPipeError):
                    pipe.close()
            on_stop(self)

    def pause(self) -> None:
        """It takes no CPU time until `resume`. SIGKILL, as the watchdog sends it, still ends it."""
        self._switch(signal.SIGSTOP)

    def resume(self) -> None:
        self._switch(signal.SIGCONT)

    def _switch(self, number: signal.Signals) -> None:
        """It waits for the effect, since a container's relay takes a moment to pass a signal on."""
        self.is_paused = is_wanted = number == signal.SIGSTOP
        if self.exit_code is not None:
            return
        self._signal_group(number)
        # Some may have left the group. While they are paused, none can start or end.
        for pid in self.tree.descendants(is_fresh=not is_wanted):
            with contextlib.suppress(OSError):
                os.kill(pid, number)
        deadline = time.monotonic() + _GRACE_S
        while is_stopped(self.pid) not in (is_wanted, None) and self.exit_code is None:
            if time.monotonic() > deadline:
                raise self.failure(f"did not take {number.name}. Use --schedule windows")
            time.sleep(0.00005)

    def descendants(self) -> list[psutil.Process]:
        found = []
        for pid in self.tree.descendants():
            with contextlib.suppress(psutil.NoSuchProcess):
                found.append(psutil.Process(pid))
        return found

    def _signal_group(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.popen.pid, number)


def _kill_and_wait(processes: list[psutil.Process]) -> None:
    deadline = time.monotonic() + _GRACE_S
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            with contextlib.suppress(psutil.AccessDenied):  # in a container, its relay does it
                process.kill()
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(_POLL_S)
