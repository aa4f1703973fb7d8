"""Whole windows, one mode after the other, each repeat in fresh processes."""

import itertools

from recqual.core.config.modes import Mode
from recqual.serving import estimates
from recqual.serving.load.window import fresh_servers, measure_window
from recqual.serving.schedules.base import Job


def run_windows(job: Job) -> None:
    repeats = estimates.repeats(job.subject.host.settings, len(job.modes))
    for repeat in range(1, repeats + 1):
        while pending := _pending(job, repeat):
            attempt = 1 + max((w.attempt for w in job.windows() if w.repeat == repeat), default=0)
            title = f"repeat {repeat} of {repeats}" + (", again" if attempt > 1 else "")
            # A B, then B A: whatever drifts on the machine then favours neither.
            for mode, loads in pending if repeat % 2 else reversed(pending):
                with job.guarding(mode):
                    _run_mode(job, mode, loads, repeat, attempt, title)


def _pending(job: Job, repeat: int) -> list[tuple[Mode, list[float]]]:
    """The loads that each mode has yet to take in this repeat."""
    modes, retries = job.working_modes(), job.subject.host.settings.retries
    pending: list[tuple[Mode, list[float]]] = [(mode, []) for mode in modes]
    own = [[w for w in job.windows(mode) if w.repeat == repeat] for mode in modes]
    for qps in job.loads:
        windows = [[w for w in each if w.target_qps == qps] for each in own]
        is_open = [not any(w.is_final for w in each) for each in windows]
        attempts = [{w.attempt for w in each} for each in itertools.compress(windows, is_open)]
        last = max((w.attempt for each in windows for w in each), default=0)
        whole = set.intersection(*attempts) if attempts else set()
        # An interrupted attempt starts over, so that both sides of a pair share their time.
        is_unstable = any(w.stable is False and w.attempt == last for e in windows for w in e)
        if last not in whole or (is_unstable and all(is_open) and len(whole) <= retries):
            for _, loads in itertools.compress(pending, is_open):
                loads.append(qps)
    return [(mode, loads) for mode, loads in pending if loads]


def _run_mode(
    job: Job, mode: Mode, loads: list[float], repeat: int, attempt: int, title: str
) -> None:
    subject, duration_s = job.subject, job.subject.host.settings.duration
    fields = {"repeat": repeat, "attempt": attempt, "load_source": job.load_source}
    seed = repeat - 1 + 1000 * (attempt - 1)
    while loads:
        with fresh_servers(subject, mode, f"repeat-{repeat}-attempt-{attempt}") as fleet:
            while loads:
                qps = loads.pop(0)
                rate = f"{qps:g} QPS" if qps else "a closed loop"
                subject.say(mode, f"{rate} for {duration_s:g} s ({title})")
                if measure_window(
                    subject, fleet, job.reference, qps, duration_s, seed, **fields
                ).failure:
                    break  # its backlog would spoil the next load, which gets a new process
