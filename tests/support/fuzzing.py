"""Damage for the property tests in tests/fuzz/.

They are quick, and each run tries the same cases: a case follows from its test's name and its
number. So a test may start only from bytes that are the same in every run, and must not draw from
a set or a protobuf map in its own order. RECQUAL_FUZZ=N runs N times as many, with fresh seeds.
"""

import copy
import functools
import inspect
import math
import os
import resource
import secrets
import signal
from contextlib import suppress
from random import Random

from recqual.analysis.errors import InputError

_TIMES = int(os.environ.get("RECQUAL_FUZZ", "0"))
_HANG_CPU_S = 30  # a case takes milliseconds
_RUNAWAY_KB = 1 << 20
INTEGERS = [0, 1, 2, 3, 7, 9, -1, -2, 128, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63)]
TEXTS = ["", " ", "a", "0", "-1", "中 文", "[/]", "a:b", ":", "^", "/", "..", "²", "\0", "9" * 5000]
_JSON = [None, True, [], {}, [[]], {"b64": "!"}, 0.5, 1e308, math.nan, 10**400, "\ud800"]
_PIECES = [b"\0", b"\xff" * 9, b"\r", b"\n", b"\r\n", b"\t", b'"', b"[" * 2000, b"9" * 5000, b"-"]


def fuzz(cases, least_read=0):
    """The test takes `random`. Beside its own assertions, it may not hang or eat memory.

    With `least_read`, it returns whether its input was read, and that share at least must be. Else
    a reader that refuses everything would pass.
    """

    def decorate(test):
        @functools.wraps(test)
        def every_case(**fixtures):
            # Not Hypothesis's seeds, which change with the constants of every loaded module.
            stem = secrets.token_hex(4) if _TIMES else test.__name__
            seeds = [f"{stem} {number}" for number in range(cases * (_TIMES or 1))]
            read = sum(bool(_one_case(test, seed, fixtures)) for seed in seeds)
            assert read >= least_read * len(seeds), f"only {read} of {len(seeds)} cases were read"

        asked = inspect.signature(test).parameters.values()
        every_case.__signature__ = inspect.Signature([p for p in asked if p.name != "random"])
        return every_case

    return decorate


def _one_case(test, seed, fixtures):
    def hang(*_):
        raise AssertionError("it hangs")

    before, previous = _peak_kb(), signal.signal(signal.SIGPROF, hang)
    signal.setitimer(signal.ITIMER_PROF, _HANG_CPU_S)
    try:
        outcome = test(random=Random(seed), **fixtures)
        assert _peak_kb() - before < _RUNAWAY_KB, "its memory ran away"
    except Exception as error:
        error.add_note(f"The case was random=Random({seed!r}).")
        raise
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
    return outcome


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
