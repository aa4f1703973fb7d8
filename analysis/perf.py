"""What Linux perf prints: sampled stacks, and hardware counters."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import PurePosixPath

Stack = tuple[str, ...]  # the outermost function first

SCRIPT_FIELDS = "tid,ip,sym,dso"
COUNTERS = ("cycles", "instructions", "cache-references", "cache-misses")
_FRAME = re.compile(r"^\s+[0-9a-f]+ (.*?)(?:\+0x[0-9a-f]+)? \(((?:[^()]|\([^()]*\))*)\)$", re.M)
_INNERMOST = re.compile(r"<[^<>]*>|\([^()]*\)")


def read_stacks(script: str) -> Counter[Stack]:
    """Samples by stack, from `perf script`. A blank line ends each."""
    stacks: Counter[Stack] = Counter()
    for sample, count in Counter(script.split("\n\n")).items():
        if frames := _FRAME.findall(sample):
            stacks[tuple(_function(*frame) for frame in reversed(frames))] += count
    return stacks


@cache
def _function(symbol: str, file: str) -> str:
    """Without its template's and its own arguments, which can fill a page."""
    if symbol == "[unknown]":
        is_compiled_here = re.search(r"perf-\d+\.map|^//anon", file)
        name = PurePosixPath(file).name.strip("[]")
        return "[generated code]" if is_compiled_here else f"[{name}]"
    short, count = symbol.replace("(anonymous namespace)::", "").replace("operator()", "call"), 1
    while count:
        short, count = _INNERMOST.subn("", short)
    return short.removesuffix(" const").replace(";", ":").strip()


def own_samples(stacks: Mapping[Stack, int]) -> Counter[str]:
    """Those taken in each function itself, and not in one that it called."""
    found: Counter[str] = Counter()
    for stack, count in stacks.items():
        found[stack[-1]] += count
    return found


def frames(stacks: Mapping[Stack, int], least: float) -> Iterator[tuple[int, int, int, str]]:
    """The boxes of a flame graph, of `least` samples or more: depth, start, samples and name."""
    pending = [(0, 0, stacks)]
    while pending:
        depth, start, inside = pending.pop()
        callees = defaultdict[str, dict[Stack, int]](dict)
        for stack, count in inside.items():
            if stack[depth:]:
                callees[stack[depth]][stack] = count
        for name, own in sorted(callees.items()):
            if (samples := sum(own.values())) >= least:
                yield depth, start, samples, name
                pending.append((depth + 1, start, own))
            start += samples


def read_counters(stat: str) -> dict[str, float]:
    """From `perf stat -x,`. One that the CPU lacks, or that never ran, is left out."""
    found = defaultdict[str, float](float)
    for value, event in re.findall(r"^([\d.]+),[^,]*,([^,]+),", stat, re.MULTILINE):
        # Such as `cycles:u`, or `cpu_core/cycles/` for each kind of core.
        found[re.sub(r"^\w+/|[/:].*", "", event)] += float(value)
    return {name: found[name] for name in COUNTERS if found[name]}
