"""How often measuring repeats, and about how long it takes, from the settings alone."""

from collections.abc import Sequence

from recqual.analysis.capacity_search import Goal, confirm_duration
from recqual.core.config.declaration import Contract
from recqual.core.config.modes import Mode
from recqual.core.config.settings import Settings
from recqual.core.config.variants import variant_names

# On a small machine: starting TensorFlow and loading a model; starting the load client.
_START_S, _CLIENT_S = 6.0, 1.0
BUILD_S, CONTRACT_S = 25.0, 15.0
_VETTING_S, _TRACING_S = _START_S + 20, _START_S + 3
REPEATS_WHEN_COMPARING = 5
_TURNS_S = 5.0
FIRST_LOOK_REPEATS, FIRST_LOOK_S = 3, 130.0  # and the most that all its windows take
_WINDOWS_A_BUDGET = 40
REQUESTS_FOR_AN_SLO = 700  # enough to pass it with one request over
_PROBES = (3, 6)
_ANSWERS_QPS = (1000, 1)  # a bound takes longer to confirm at a low load
# Of a model like the packaged ones: one record in a batch; scoring the held-out records.
_RECORD_S, _HELD_OUT_S = 0.0004, 2.0
_SPEED_RANGE = (0.25, 2.5)  # how far other models are from that
VARIANT_BUILD_S = 10.0
OP_REPEATS = 5  # the fewest that settle a comparison of nodes
_OP_CALLS_S = 1.5  # of each mode, in each of them

Seconds = tuple[float, float]  # if all goes smoothly; with every retry and probe


def is_first_look(settings: Settings, modes: int) -> bool:
    """One mode, and no word on how to measure it: recqual sizes a run that can be signed."""
    is_told = settings.qps or settings.repeat or settings.is_given("duration")
    return modes == 1 and not (is_told or settings.baseline_run)


def repeats(settings: Settings, modes: int) -> int:
    """Where no comparison decides them."""
    if is_first_look(settings, modes):
        return FIRST_LOOK_REPEATS
    return settings.repeat or (REPEATS_WHEN_COMPARING if settings.baseline_run else 1)


def duration_s(settings: Settings, modes: int) -> float:
    """A small budget gets short windows, so that it still holds several repeats.

    An SLO does not, since a window sees no stall that is rarer than it is long.
    """
    if modes < 2 or settings.repeat or settings.slo_p99_ms or settings.is_given("duration"):
        return settings.duration
    return min(settings.duration, settings.budget / _WINDOWS_A_BUDGET)


def calls_s(settings: Settings) -> float:
    """How long a model alone is called in each repeat of a comparison."""
    share = settings.budget / _WINDOWS_A_BUDGET
    return settings.profile_duration if settings.repeat else min(settings.profile_duration, share)


def op_calls_s(settings: Settings) -> float:
    return min(_OP_CALLS_S, calls_s(settings))


def seconds(marker: str, settings: Settings, modes: Sequence[Mode]) -> Seconds:
    """For one family and case."""
    lead_in = _CLIENT_S + settings.prewarm + settings.warmup
    window = lead_in + settings.duration
    takes_turns = len(modes) > 1 and settings.schedule == "interleaved"
    least = most = 0.0
    if marker == "parity":
        least = most = _VETTING_S + _TRACING_S
    elif marker == "serving" and len(modes) > 1 and not settings.repeat:
        loads, comparisons = len(settings.qps or [0]), len(modes) - 1
        each_s = lead_in + (1 + takes_turns) * duration_s(settings, len(modes))
        block_s = _START_S + loads * len(modes) * each_s
        return 3 * block_s, max(3 * block_s, settings.budget * comparisons * loads)
    elif marker == "serving" and is_first_look(settings, len(modes)):
        least = FIRST_LOOK_REPEATS * (_START_S + 3 * (lead_in + 4))
        most = FIRST_LOOK_REPEATS * (_START_S + 3 * lead_in) + FIRST_LOOK_S
    elif marker == "serving":
        window += takes_turns * settings.duration
        least = repeats(settings, len(modes)) * (_START_S + len(settings.qps or [0]) * window)
        most = least * (1 + settings.retries)
    elif marker == "tune":
        searches = len({mode.name for mode in modes if mode.vary or settings.threads})
        slo_s = REQUESTS_FOR_AN_SLO / (max(settings.qps or [0]) or 20) * bool(settings.slo_p99_ms)
        confirmed_s = (len(modes) + searches) * (slo_s + 3 * (_START_S + lead_in))
        return confirmed_s, confirmed_s + settings.budget * max(1, searches)
    elif marker == "capacity":
        goal = Goal(settings.cpu_target, settings.slo_p99_ms)
        least, most = (
            probes * (_START_S + window)
            + (_START_S + lead_in)
            + (settings.confirm_duration or confirm_duration(goal, qps, settings.duration))
            for probes, qps in zip(_PROBES, _ANSWERS_QPS, strict=True)
        )
    elif marker == "profile":
        fixed = 2 * _START_S + settings.profile_duration
        timed_s = _least_calls_s(settings, sum(settings.profile_batches)) + _HELD_OUT_S
        least, most = (
            fixed + factor * timed_s + compared_s / len(modes)
            for factor, compared_s in zip(_SPEED_RANGE, _sets_s(settings, len(modes)), strict=True)
        )
    elif marker == "flame":
        least = most = 2 * _START_S + window
    elif marker == "ops":
        sets = settings.repeat or (OP_REPEATS if modes[1:] else 3)
        least = len(modes) * (2 * _START_S + sets * (_START_S / 2 + op_calls_s(settings)))
        least += _START_S * (len(modes) - 1)  # which are traced before any is cut
        return least, least + settings.budget * (len(modes) - 1) * (not settings.repeat)
    elif marker == "compression":
        models = 1 + len(variant_names(settings))
        least, most = (each + models * _HELD_OUT_S for each in _sets_s(settings, models))
    return least * len(modes), most * len(modes)


def _sets_s(settings: Settings, sides: int) -> Seconds:
    """Of comparing models alone with the first."""
    if sides < 2:
        return 0.0, 0.0
    timed_s = _least_calls_s(settings, Contract().batch)
    least, most = (
        (settings.repeat or 3) * sides * (_START_S + max(calls_s(settings), factor * timed_s))
        for factor in _SPEED_RANGE
    )
    return least, most if settings.repeat else max(most, settings.budget * (sides - 1))


def _least_calls_s(settings: Settings, records: int) -> float:
    return (settings.profile_warmup + settings.profile_repeats) * records * _RECORD_S


def turns_s(settings: Settings, window_s: float) -> float:
    """Of one repeat. Fresh processes differ, so many short repeats beat a few long ones."""
    is_free = not (settings.repeat or settings.is_given("duration"))
    return min(window_s, _TURNS_S) if is_free else window_s


def warm_up_s(settings: Settings, window_s: float, most: float = 1 / 4) -> float:
    """One that was not asked for must not take longer than what it prepares."""
    if settings.is_given("warmup") or settings.is_given("duration"):
        return settings.warmup
    return min(settings.warmup, window_s * most)
