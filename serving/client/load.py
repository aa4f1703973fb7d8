"""The load loop: it sends each request when it is due, over any `Channel`."""

import asyncio
import contextlib
import math
import select
import selectors
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any, Protocol

from recqual.serving.client.ledger import Ledger
from recqual.serving.client.replies import Reply
from recqual.serving.client.result import Outcome
from recqual.serving.client.schedule import EVERY_REPLY, Plan

RECONNECT_GAP_S = 0.01  # keeps a closed loop from spinning on a dead port
_BURST = 8  # sends between two looks at the replies, when catching up
_REFILL = 16  # and in a closed loop, where they leave in one write
_POLL_S = 0.0004
_POLL_SHARE = 0.1  # at most this much of a core, which the server may need
_BUSY_QPS = 5000  # from which waking takes as long as a wait, so that it polls throughout
_LOOP_GAP_S = 0.02  # the longest that the event loop is kept waiting, with its timers and signals
_ROUNDING_S = 1e-7  # a request that is due on the edge of two turns belongs to the later
_SPIN_S = 0.00002  # less than a turn of the event loop may take


class _PreciseSelector(selectors.EpollSelector):
    """epoll rounds a wait up to whole milliseconds, which would be counted as latency."""

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout and timeout > 0.02:
            # The kernel may also overrun a wait by a thousandth, so a long one ends early.
            return super().select(timeout * 0.99 - 0.002)
        if timeout:
            if not select.select([self], [], [], timeout)[0]:
                return []
            timeout = 0
        return super().select(timeout)


def precise_event_loop() -> asyncio.AbstractEventLoop:
    with contextlib.suppress(OSError):  # or the kernel ends every wait 50 µs late
        Path("/proc/self/timerslack_ns").write_text("1")
    return asyncio.SelectorEventLoop(_PreciseSelector())


class Channel(Protocol):
    """Carries numbered requests to a server. No call blocks, and none raises on a fault."""

    retries: int = 0

    async def open(self, on_reply: Callable[[int, Reply], None]) -> None:
        """Connect ahead of a phase, and report each request's end to `on_reply` from now on."""

    def encode(self, number: int, first_row: int, size: int, scores: bool) -> Any:
        """Make a request ready before it is due. InputError if it can never be sent."""

    def send(self, number: int, request: Any) -> None:
        """`on_reply` is called later, never from inside this call."""

    def flush(self) -> None:
        """Ends a run of `send` calls, which may have waited to leave together."""
        return  # by default `send` holds nothing back

    def poll(self, timeout_s: float) -> bool:
        """Take the replies that come within that time. False if the event loop must do it."""
        return False

    def time_out(self, number: int) -> Reply:
        """Give a request up, and say how it ended."""

    def close(self) -> None: ...


class Phase:
    """Runs one plan. Its requests are numbered from `first_number`, apart from other phases'."""

    def __init__(self, plan: Plan, rows: int, channel: Channel, first_number: int) -> None:
        self._plan, self._channel = plan, channel
        self._first_number = self._number = first_number  # the latter is the next request's
        self._batches = plan.batches(rows)
        self._sampled = 0
        self._deadlines: OrderedDict[int, float] = OrderedDict()  # in flight, oldest first
        self._wake = asyncio.Event()
        self._loop_due = 0.0
        self.ledger = Ledger(plan, rows)
        self.on_start: Callable[[], None] | None = None
        self.on_settled: Callable[[int, float, Reply], None] | None = None  # number, latency_us

    @property
    def inflight(self) -> int:
        return len(self._deadlines)

    async def run(self, start_time: Callable[[], float] = monotonic) -> None:
        """Returns when the window is over and every request has ended.

        The window's clock stands still between turns, and an open loop keeps its queue over them.
        """
        plan = self._plan
        await self._channel.open(self._settle)
        due_times = plan.due_times() if plan.qps else iter(())
        due_s = next(due_times, math.inf)  # a share may have none
        self._prepare(min(due_s, plan.duration_s) if plan.qps else 0.0)
        for turn in range(1, plan.turns + 1):
            begin_s, end_s = (plan.duration_s * each / plan.turns for each in (turn - 1, turn))
            self._start, is_last = start_time() - begin_s, turn == plan.turns
            if turn == 1:
                self.ledger.start(self._start)
                if self.on_start:
                    self.on_start()
            await self._sleep_until(begin_s)
            if not plan.qps:
                await self._keep_full(end_s)
            while due_s < (math.inf if is_last else end_s - _ROUNDING_S):
                await self._offer(due_s)
                if (due_s := next(due_times, math.inf)) < math.inf:
                    self._prepare(due_s)
            # A closed loop drains, since a server's timers would run on while it is paused.
            # After a failure it does not, or each turn would wait out its own timeouts.
            while self._deadlines and (is_last or not (plan.qps or self.ledger.failure)):
                await self._wait_for_a_reply()
            await self._sleep_until(end_s)

    async def _offer(self, due_s: float) -> None:
        """Open loop: the request goes out when it is due, whatever became of the others."""
        plan = self._plan
        if self._now() < due_s - _SPIN_S:
            await self._sleep_until(due_s)
        elif len(self.ledger) % _BURST == 0 and not self._polled(0):
            await asyncio.sleep(0)
        while self._now() < due_s:
            pass
        if self.inflight >= plan.max_inflight:
            await asyncio.sleep(0)  # a reply that has arrived must not cause a drop
        self._expire()
        if self._now() - due_s > plan.timeout_s:
            self._drop(due_s, "the client fell behind by more than the timeout")
        elif self.inflight >= plan.max_inflight:
            self._drop(due_s, f"max_inflight={plan.max_inflight} requests were in flight")
        else:
            self._send(due_s, self._now())
            self._channel.flush()

    async def _keep_full(self, end_s: float) -> None:
        """Closed loop: a request is due when there is room for it."""
        plan = self._plan
        while (now_s := self._now()) < end_s or not self.ledger:
            room = plan.max_inflight - self.inflight
            if room <= 0:
                await self._wait_for_a_reply(end_s)
                continue
            self._send(now_s, now_s)
            for _ in range(min(room, _REFILL) - 1):
                self._prepare(now_s)
                self._send(now_s, now_s)
            self._channel.flush()
            self._prepare(now_s)
            if room > _REFILL and not self._polled(0):
                await asyncio.sleep(0)

    def _prepare(self, due_s: float) -> None:
        plan = self._plan
        self._row, self._size = next(self._batches)
        scores = plan.sample_scores == EVERY_REPLY
        if plan.sample_scores > 0:
            share = int(due_s / plan.duration_s * plan.sample_scores)
            if scores := self._sampled <= share < plan.sample_scores:
                self._sampled = share + 1
        self._request = self._channel.encode(self._number, self._row, self._size, scores)

    def _send(self, due_s: float, now_s: float) -> None:
        number = self._number
        self._number += 1
        self._channel.send(number, self._request)
        # The timeout runs from now: the server is not to blame for the client's lateness.
        self._deadlines[number] = now_s + self._plan.timeout_s
        self.ledger.add(due_s, now_s, self._row, self._size)

    def _drop(self, due_s: float, why: str) -> None:
        self._number += 1
        self.ledger.add(due_s, due_s, self._row, self._size)
        reply = Reply(Outcome.DROPPED, f"Dropped: {why}", sent=False)
        self.ledger.settle(len(self.ledger) - 1, reply, due_s)

    def _settle(self, number: int, reply: Reply) -> None:
        del self._deadlines[number]
        index = number - self._first_number
        self.ledger.settle(index, reply, monotonic() - self._start)
        self._wake.set()
        if self.on_settled:
            self.on_settled(number, self.ledger.latency_us[index], reply)

    def _expire(self) -> None:
        while self._next_deadline() <= self._now():
            number = next(iter(self._deadlines))
            self._settle(number, self._channel.time_out(number))

    def _next_deadline(self) -> float:
        return next(iter(self._deadlines.values()), float("inf"))

    async def _sleep_until(self, time_s: float) -> None:
        # Waking takes a moment, so the last of the wait is spent polling. Turns give no latency.
        share = _POLL_SHARE if self._plan.turns == 1 else 0
        if self._plan.qps / self._plan.share[1] >= _BUSY_QPS:
            share = 1
        wake_s = time_s - min(_POLL_S, (time_s - self._now()) * share)
        while (now_s := self._now()) < time_s:
            if time_s - now_s > _SPIN_S:
                wait_s = min(wake_s, self._next_deadline()) - now_s
                if wait_s > _LOOP_GAP_S or not self._polled(max(0, wait_s)):
                    await asyncio.sleep(wait_s)
                self._expire()

    def _polled(self, timeout_s: float) -> bool:
        """Whether the channel took replies by itself. If not, the event loop is due a turn."""
        if (now := monotonic()) > self._loop_due:
            self._loop_due = now + _LOOP_GAP_S
            return False
        return self._channel.poll(timeout_s)

    async def _wait_for_a_reply(self, until_s: float = math.inf) -> None:
        until_s = min(until_s, self._next_deadline())
        if self._polled(min(_LOOP_GAP_S, max(0, until_s - self._now()))):
            self._expire()
            return
        self._wake.clear()
        timer = asyncio.get_running_loop().call_at(self._start + until_s, self._wake.set)
        await self._wake.wait()
        timer.cancel()
        self._expire()

    def _now(self) -> float:
        return monotonic() - self._start
