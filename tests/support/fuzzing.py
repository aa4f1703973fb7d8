"""Damage for the property tests in tests/fuzz/. Hypothesis draws the seed of each case.

They are seeded and quick. RECQUAL_FUZZ=N runs N times as many cases, with fresh seeds.
"""

import copy
import functools
import math
import os
import resource
import signal
from contextlib import suppress

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from recqual.analysis.errors import InputError

_TIMES = int(os.environ.get("RECQUAL_FUZZ", "0"))
_HANG_CPU_S = 30  # a case takes milliseconds
_RUNAWAY_KB = 1 << 20
INTEGERS = [0, 1, 2, 3, 7, 9, -1, -2, 128, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63)]
TEXTS = ["", " ", "a", "0", "-1", "中 文", "[/]", "a:b", ":", "^", "/", "..", "²", "\0", "9" * 5000]
_JSON = [None, True, [], {}, [[]], {"b64": "!"}, 0.5, 1e308, math.nan, 10**400, "\ud800"]
_PIECES = [b"\0", b"\xff" * 9, b"\r", b"\n", b"\r\n", b"\t", b'"', b"[" * 2000, b"9" * 5000, b"-"]


def fuzz(cases):
    """The test takes `random`. Beside its own assertions, it may not hang or eat memory."""

    def hang(*_):
        raise AssertionError("it hangs")

    def decorate(test):
        @functools.wraps(test)
        def guarded(*arguments, **named):
            before, previous = _peak_kb(), signal.signal(signal.SIGPROF, hang)
            signal.setitimer(signal.ITIMER_PROF, _HANG_CPU_S)
            try:
                test(*arguments, **named)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
                signal.signal(signal.SIGPROF, previous)
            assert _peak_kb() - before < _RUNAWAY_KB, "its memory ran away"

        return settings(
            max_examples=cases * (_TIMES or 1),
            derandomize=not _TIMES,
            phases=[Phase.generate],  # a smaller seed is no simpler case
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        )(given(random=st.randoms(use_true_random=True))(guarded))

    return decorate


def _peak_kb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def damaged_bytes(random, data):
    for _ in range(random.randint(1, 3)):
        at, other = (random.randint(0, len(data)) for _ in range(2))
        new = random.choice([b"", random.randbytes(1), random.choice(_PIECES), data[other:][:30]])
        data = data[:at] + new + data[at + random.choice([0, 1, 1, 1, 1, 2, 8, len(data)]) :]
    return data


def damaged_json(random, value):
    """A copy in which one value, at any depth, is gone or is another."""
    root = [copy.deepcopy(value)]
    places = [(root, 0)]
    for holder, key in places:
        if isinstance(inner := holder[key], dict | list):
            places += [(inner, k) for k in (inner if type(inner) is dict else range(len(inner)))]
    (holder, key), (donor, given_key) = random.choice(places), random.choice(places)
    if holder is not root and random.random() < 0.2:
        del holder[key]
        return root[0]
    alike = {int: INTEGERS, float: [*INTEGERS, 1e308, 1e-320], str: TEXTS}.get(type(holder[key]))
    choices = random.choice([alike or _JSON, alike or _JSON, _JSON, [donor[given_key]]])
    holder[key] = copy.deepcopy(random.choice(choices))
    return root[0]


def damage_message(random, message, changes=3):
    """Change a protobuf in place, and keep it well formed, so that the damage gets far."""
    fields, texts = [], list(TEXTS)
    for holder in (holders := [message]):
        for field, value in holder.ListFields():
            fields.append((holder, field))
            if field.message_type and field.message_type.GetOptions().map_entry:
                inner = [value[key] for key in sorted(value)]
            else:
                inner = list(value) if _is_list(value) else [value]
            holders += [each for each in inner if hasattr(each, "ListFields")]
            texts += [each for each in inner if isinstance(each, str)]
    for holder, field in random.sample(fields, min(len(fields), random.randint(1, changes))):
        value = getattr(holder, field.name)
        with suppress(ValueError, TypeError, KeyError, IndexError):  # protobuf refuses the change
            if _is_list(value) and not field.message_type and random.random() < 0.7:
                at = random.randrange(len(value) or 1)
                value[at] = _other(random, value[at], texts)
            elif _is_list(value):
                del value[random.choice(sorted(value)) if hasattr(value, "keys") else -1]
            elif field.message_type:
                holder.ClearField(field.name)
            else:
                setattr(holder, field.name, _other(random, value, texts))


def _is_list(value):
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


def _other(random, value, texts):
    if isinstance(value, str):
        return random.choice(random.choice([TEXTS, texts, texts]))
    return damaged_bytes(random, value) if isinstance(value, bytes) else random.choice(INTEGERS)


def is_read(path, read, *arguments, **named):
    """Whether `read` takes the file. A refusal must name it."""
    try:
        read(*arguments, **named)
    except InputError as refusal:
        if str(path) not in str(refusal):
            raise AssertionError(f"this refusal does not name {path}") from refusal
        return False
    return True


def fuzz_reader(cases, least_read):
    """As `fuzz`, for a test that returns whether its input was read. That share at least must be.

    Else a reader that refuses everything would pass.
    """

    def decorate(test):
        outcomes = []
        each = fuzz(cases)(functools.wraps(test)(lambda **named: outcomes.append(test(**named))))

        @functools.wraps(each)
        def counted(**named):
            outcomes.clear()
            each(**named)
            assert sum(outcomes) >= least_read * len(outcomes), (
                f"only {sum(outcomes)} of {len(outcomes)} cases were read"
            )

        return counted

    return decorate
