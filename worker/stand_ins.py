"""Stand-ins for words, ids and learnt numbers, for twins and saved ops. No TensorFlow here.

A stand-in follows from where a value first occurs and how large it is, and never from the value.
So even a known seed gives nothing away.
"""

from __future__ import annotations

import bisect
import collections
import itertools
import math
import re
import string
from random import Random
from typing import Any, Callable, Collection, Iterable, Iterator, NamedTuple, Sequence

# TensorFlow's names for the inputs that say what an op does, and not to which data.
_STRUCTURE = re.compile(
    r"(\w+_)?(shapes?|sizes?|dims?|ax[ei]s|splits|lengths?)|(max_)?num(_\w+)?|reduction_indices"
    r"|dimension|perm|begin|end|strides|multiples|paddings|crops|ksize|depth|k|shift|s[01]|pos|len"
    r"|start|stop|limit|delta|nbins|nrows|seq_len_max|row_partition_tensors|branch_index"
)
SYNTAX = re.compile(r"delimiter|sep|pattern|rewrite|method|names|\w*(dense|sparse|ragged)_keys")
# Those of GELU, whose fused kernel needs them, of logarithms, and the limits of narrow types.
_NAMED_NUMBERS = (0.044715, 2 / math.pi, math.pi, math.e, math.log(2), math.log(10), 255, 65504)
_ROUNDING = 3e-7  # of float32
_INTEGER = re.compile(rb"0|-?[1-9]\d{0,18}")
_NUMBER = re.compile(rb"[-+]?[\d.]+([eE][-+]?\d\d?)?")
_NO_PUNCTUATION = re.compile(rb"[0-9A-Za-z\x80-\xff]")
# Short words may be too many for one alphabet. The next is taken after so many tries.
_TRIES = 200
_ALPHABETS = (string.ascii_lowercase.encode(), string.ascii_letters.encode(), bytes(range(256)))


class Slot(NamedTuple):
    """Private values, and how to put others in their place."""

    # `id`, `number`, `word`, or `text`: words between punctuation that an op may split them at.
    kind: str
    values: Sequence[Any]
    put: Callable[[list[Any]], object]


def role(op_def: Any, node: Any, position: int) -> str:
    """The op's own name for one of a NodeDef's inputs. It is empty if the op is not known."""
    for arg in op_def.input_arg if op_def else ():
        count = node.attr.get(arg.number_attr or arg.type_list_attr)
        is_list = arg.number_attr or arg.type_list_attr
        position -= (count.i + len(count.list.type) if count else 0) if is_list else 1
        if position < 0:
            return str(arg.name)
    return ""


def is_structure(role: str) -> bool:
    return bool(_STRUCTURE.fullmatch(role) or SYNTAX.fullmatch(role))


def is_plain(number: float) -> bool:
    """Whether it is of the kind that code holds, such as 0.001, 0.999, 1 / 0.9 or the root of 2."""
    size = abs(number)
    if not 1e-30 < size < 1e30:
        return True

    def is_round(x: float) -> bool:
        near = float(f"{x:.0e}"), 2.0 ** round(math.log2(x)), *_NAMED_NUMBERS
        return any(abs(x - each) < _ROUNDING * x for each in near)

    is_nearly_one = 0.9 < size < 1 and abs(float(f"{1 - size:.0e}") + size - 1) < _ROUNDING / 4
    return is_nearly_one or any(is_round(size**power) for power in (1, -1, 2, -2))


def attribute_slots(node: Any, is_stock: bool) -> Iterator[Slot]:
    """What a NodeDef's attributes hold in private, other than tensors. It also empties messages."""
    for name in sorted(node.attr):
        attr = node.attr[name]
        if name.startswith("_") or name in ("epsilon", "alpha"):
            continue
        if attr.s and (name == "message" or (not is_stock and re.match(rb"/\w|\w+://", attr.s))):
            attr.s = b""
        elif not is_plain(attr.f):
            yield Slot("number", [attr.f], _setter(attr))
        elif attr.list.f:
            yield _listed("number", attr.list.f)
        elif is_stock or is_structure(name):
            continue
        elif attr.list.s and not re.search(r"ops?$|name|type|feature|combiner|activ", name):
            yield _listed("word", attr.list.s)
        elif attr.list.i and re.search(r"vocab|keys|ids|values|bound|table", name):
            yield _listed("id", attr.list.i)


def _setter(attr: Any) -> Callable[[list[Any]], None]:
    return lambda new: setattr(attr, "f", new[0])


def _listed(kind: str, field: Any) -> Slot:
    return Slot(kind, list(field), lambda new: field.__setitem__(slice(None), new))


def replace(slots: Sequence[Slot], edges: Iterable[int], random: Random) -> None:
    """Equal values get one stand-in, and others another. No id crosses one of the `edges`."""

    def distinct(*kinds: str) -> list[Any]:
        return list(dict.fromkeys(v for slot in slots if slot.kind in kinds for v in slot.values))

    words = distinct("word", "text")
    written = {word: int(word) for word in words if _INTEGER.fullmatch(word)}
    edges = {0, 1, 2**63, 10**19, 2**64, *edges, *(10**n for n in range(19) if written)}
    ids = _ids([*distinct("id"), *written.values()], edges, random)
    known = {word: b"%d" % ids[number] for word, number in written.items()}
    texts = _words(words, set(distinct("text")), known, random)
    found = {"id": ids, "number": _numbers(distinct("number"), random)}
    for slot in slots:
        new = found.get(slot.kind, texts)
        slot.put([new.get(value, value) for value in slot.values])


def _ids(ids: list[int], edges: Collection[int], random: Random) -> dict[Any, Any]:
    bounds = sorted({each for edge in edges for each in (edge, -edge, 1 - edge)})
    between = collections.defaultdict(list)
    for each in dict.fromkeys(ids):
        between[bisect.bisect(bounds, each)].append(each)
    found: dict[int, int] = {}
    for at, own in between.items():
        found.update(zip(own, random.sample(range(bounds[at - 1], bounds[at]), len(own))))
    return found


def _numbers(numbers: list[float], random: Random) -> dict[Any, Any]:
    """They keep their order. Those between two powers of two are spread evenly between them."""

    def lower_power(number: float) -> float:
        return math.copysign(2.0 ** (math.frexp(number)[1] - 1), number)

    found = {}
    ordered = sorted(each for each in numbers if 0 < abs(each) < 1e30)
    for power, group in itertools.groupby(ordered, lower_power):
        own, shift = sorted(group, key=abs), random.uniform(0.1, 0.9)
        found.update({each: power * (1 + (n + shift) / len(own)) for n, each in enumerate(own)})
    return found


def _words(
    words: list[bytes], texts: Collection[bytes], found: dict[Any, Any], random: Random
) -> dict[Any, Any]:
    """Each has as many bytes as before. A number stays a number, and bare punctuation stays."""
    found.update((word, word) for word in words if not _NO_PUNCTUATION.search(word))
    taken = set(found.values())
    for word in (each for each in words if each not in found):
        for tries in itertools.count():
            letters = _ALPHABETS[min(tries // _TRIES, len(_ALPHABETS) - 1)]
            found[word] = _word(word, word in texts, letters, random)
            if found[word] not in taken:
                break
        taken.add(found[word])
    return found


def _word(word: bytes, is_text: bool, letters: bytes, random: Random) -> bytes:
    def other(found: Any) -> bytes:
        return bytes([random.choice(b"0123456789" if found[0].isdigit() else letters)])

    if _NUMBER.fullmatch(word):
        digits, *exponent = re.split(rb"([eE])", word)
        return b"".join([re.sub(rb"\d", other, digits), *exponent])
    if is_text:
        return _NO_PUNCTUATION.sub(other, word)
    return bytes(random.choices(letters, k=len(word)))
