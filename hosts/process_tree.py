"""A process and all that it starts, whenever those start or end, with what they use."""

import contextlib
import ctypes
import os
import signal
import time
from dataclasses import dataclass
from typing import NamedTuple

from recqual.hosts.cgroups import kernel_text

MARK = "RECQUAL_PROCESS"  # in a container, orphans are known by this variable
_TICK_S, _PAGE_BYTES = 1 / os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl


def adopt_orphans() -> None:
    """Run before exec, this makes whatever the program starts stay below it."""
    _prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


class _Status(NamedTuple):
    started: int
    parent: int
    reaped_s: float  # the CPU time of the children that it has waited for
    resident_bytes: int
    reaps: bool  # if not, the kernel forgets a child's CPU time as it ends
    threads: int


@dataclass
class _Member:
    status: _Status
    own_s: float = 0.0
    ended_s: float = 0.0  # of its ended children, as they were last read

    @property
    def cpu_s(self) -> float:
        # The kernel's sum has the children that were never seen, but only in whole ticks.
        return self.own_s + max(self.status.reaped_s, self.ended_s)


class ProcessTree:
    def __init__(self, pid: int, mark: str | None = None) -> None:
        self._root, self._mark = pid, mark
        status = _status(pid)
        self._members = {pid: _Member(status)} if status else {}
        self._started = status.started if status else 0
        self._seen, self._scanned = {pid}, ("", 0)
        self._orphans_s = 0.0
        self.uncounted = 0  # processes that ended with nobody to keep their last CPU time

    @property
    def cpu_s(self) -> float:
        return self._orphans_s + sum(each.cpu_s for each in self._members.values())

    @property
    def resident_bytes(self) -> int:
        return sum(each.status.resident_bytes for each in self._members.values())

    @property
    def threads(self) -> int:
        return sum(each.status.threads for each in self._members.values())

    @property
    def busiest(self) -> int:
        """The server itself, rather than a wrapper or a helper."""
        return max(self._members, key=lambda pid: self._members[pid].own_s, default=self._root)

    @property
    def forgets_children(self) -> bool:
        """Whether one ignores SIGCHLD. A child of that one counts only if it is seen alive."""
        return not all(each.status.reaps for each in self._members.values())

    def descendants(self, is_fresh: bool = False) -> list[int]:
        if not is_fresh:
            self._find_new()
        return [pid for pid in self._members if pid != self._root]

    def refresh(self) -> None:
        self._find_new()
        # Once a child has ended, its parent is read again, since it may have reaped it meanwhile.
        while ended := [pid for pid in self._members if not self._read(pid)]:
            for member in map(self._members.pop, reversed(ended)):
                if parent := self._members.get(member.status.parent):
                    parent.ended_s += member.cpu_s
                else:
                    self._orphans_s += member.cpu_s
                self.uncounted += not (parent and parent.status.reaps)

    def _read(self, pid: int) -> bool:
        member, status = self._members[pid], _status(pid)
        if status is None or status.started != member.status.started:
            return False
        member.status = status
        with contextlib.suppress(OSError):
            # The process's CPU clock, as clock_getcpuclockid makes it: exact, unlike ticks.
            member.own_s = time.clock_gettime(~pid << 3 | 2)
        return True

    def _find_new(self) -> None:
        # A wide machine has thousands of processes. They are listed only once a new id was given
        # out, and every second in case a sandbox does not say so.
        now = kernel_text("/proc/loadavg").rpartition(" ")[2], int(time.monotonic())
        if now == self._scanned:
            return
        pids = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        new = sorted((status, pid) for pid in pids - self._seen if (status := _status(pid)))
        self._seen, self._scanned = pids, now
        new = [(status, pid) for status, pid in new if status.started >= self._started]
        while ours := [
            (s, pid) for s, pid in new if pid not in self._members and self._owns(s, pid)
        ]:
            self._members |= {pid: _Member(status) for status, pid in ours}

    def _owns(self, status: _Status, pid: int) -> bool:
        if status.parent in self._members or not self._mark:
            return status.parent in self._members
        return f"{MARK}={self._mark}\0" in kernel_text(f"/proc/{pid}/environ")


def is_stopped(pid: int) -> bool | None:
    """None if it is gone."""
    state = kernel_text(f"/proc/{pid}/stat").rpartition(") ")[2][:1]
    return state == "T" if state else None


def _status(pid: int) -> _Status | None:
    """None if it is gone. The fields are those of proc_pid_stat(5)."""
    if not (text := kernel_text(f"/proc/{pid}/stat").rpartition(") ")[2]):
        return None
    field = {number: int(word) for number, word in enumerate(text.split()[1:31], 4)}
    reaped_s, is_ignored = (field[16] + field[17]) * _TICK_S, field[33] >> (signal.SIGCHLD - 1) & 1
    resident_bytes = field[24] * _PAGE_BYTES
    return _Status(field[22], field[4], reaped_s, resident_bytes, not is_ignored, field[20])
