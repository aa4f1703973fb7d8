"""The notes, and what was skipped, retried or not checked."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from recqual.core.results import attempts, outcomes, points
from recqual.core.results.entries import Fidelity, Note, ReferenceCompared, Resumed
from recqual.core.results.outcomes import NEVER_RAN, Outcome, hosts, tally
from recqual.core.results.points import grouped
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units
from recqual.reports.naming import Names

_NUMBER = re.compile(r"((?<![\w./-])[-+×]?\d+(?:[.,]\d+)*%?(?![\w/-]|\.\d))")  # not part of a name
# What a reader takes for granted in a qualification, by the marker that checks it.
_EXPECTED = {
    "contract": "The contract was not checked",
    "serving": "Serving was not checked",
    "timeline": "No timeline was checked",
}


def section(record: Record) -> doc.Blocks:
    def which(group: list[Outcome]) -> doc.Content:
        names = doc.Items([doc.code(each.name) for each in group])
        return doc.on_page(" ", doc.Fold(names, "inline", "Which"))

    checks, lines = outcomes.outcomes(record), list[tuple[doc.Content, doc.Content]]()
    lines += [(doc.badge("note"), doc.Span(doc.with_code(each), "lines")) for each in notes(record)]
    lines += [(doc.badge("retried"), each) for each in retried(record)]
    lines += [(doc.badge("not checked"), each) for each in unchecked(record, checks)]
    for reason, group in outcomes.skipped_by_reason(checks).items():
        words = doc.Span(doc.with_code(reason), "lines")
        lines.append((doc.badge("skipped", f"{len(group)} skipped"), [words, which(group)]))
    yield doc.in_brief(lines and doc.Facts(lines, most=doc.MOST_LINES))
    # In the brief, the verdict's own line counts these.
    if lost := [check for check in checks if check.verdict == NEVER_RAN]:
        why = ["The run planned these checks and has no result for them.", which(lost)]
        lines = [(doc.badge("never ran", f"{len(lost)} never ran"), why), *lines]
    nothing = doc.note("No notes, and no check was skipped." if checks else "Nothing was checked.")
    yield doc.on_page(doc.Facts(lines) if lines else nothing)


def unchecked(record: Record, checks: list[Outcome]) -> list[str]:
    """A sentence for each usual part of a qualification that some model did not get."""
    models = outcomes.models(record)
    made = {(c.host, c.model, c.marker) for c in checks if c.verdict != "skipped"}
    on, sentences = naming.on_host(record), []
    for marker, sentence in _EXPECTED.items():
        if names := [m + on(h) for h, m in models if (h, m, marker) not in made]:
            sentences.append(f"{sentence} for {', '.join(names)}.")
    compared = {(each.host, each.model) for each in record.all(ReferenceCompared)}
    compared |= {(each.host, each.model) for each in record.all(Fidelity)}
    if names := [m + on(h) for h, m in models if (h, m) not in compared]:
        if record.setting("reference"):
            sentences.append(
                f"The contract, which uses --reference, did not run for {', '.join(names)}."
            )
        else:
            verb = "were" if names[1:] else "was"
            sentences.append(f"{', '.join(names)} {verb} not compared with a reference graph.")
    return sentences


def notes(record: Record) -> list[str]:
    """The notes, each said once, after the models, hosts and loads that it is about."""
    several = len(hosts(record)) > 1
    subjects: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for each in record.all(Note):
        parts = (each.model, each.host if several else None)
        load = each.about
        text = each.text.removeprefix(f"{load}: ") if load else each.text
        subjects[text][" on ".join(part for part in parts if part)] += [load] if load else []
    said: list[str] = []
    for texts in grouped(subjects, _without_numbers).values():
        if texts[1:] and len({name for text in texts for name in subjects[text] if name}) > 1:
            said += _side_by_side([(*own, t) for t in texts for own in subjects[t].items()])
        else:
            said += [_about(subjects[text]) + text for text in texts]
    return said


def _without_numbers(text: str) -> str:
    return _NUMBER.sub("0", text)


def _side_by_side(alike: list[tuple[str, list[str], str]]) -> Iterator[str]:
    """Notes that differ only in their numbers become one: "a / b: it moved by 7% / 9%"."""
    seen, groups = Counter[tuple[str, str]](), defaultdict(list)
    for name, loads, text in alike:
        line = _about({"": loads}) + text if loads else text
        seen[name, shape := _without_numbers(line)] += 1
        groups[shape, seen[name, shape]].append((name, _NUMBER.split(line)))
    for group in groups.values():
        names, pieces = zip(*group, strict=True)
        columns = zip(*pieces, strict=True)
        words = (" / ".join(each) if len(set(each)) > 1 else each[0] for each in columns)
        yield f"{' / '.join(names)}: {''.join(words)}"


def _about(subjects: dict[str, list[str]]) -> str:
    if not any(subjects.values()):
        return f"{', '.join(subjects)}: " if all(subjects) else ""
    by_loads = defaultdict(list)
    for subject, loads in subjects.items():
        by_loads[", ".join(loads)].append(subject)
    each = (": ".join(filter(None, (", ".join(names), loads))) for loads, names in by_loads.items())
    return f"{'; '.join(each)}: "


def retried(record: Record) -> list[str]:
    """A sentence for each kind of thing that was done more than once."""
    sentences = []
    if again := _ran_again(record):
        why = "unstable, abnormal or interrupted"
        sentences.append(f"A window was {why}, and ran again: {', '.join(again)}.")
    checks = attempts.earlier_checks(record)
    windows = [window for each in points.searches(record) for window in each.begun_anew]
    if resumptions := len(record.all(Resumed)):
        often = "once" if resumptions == 1 else f"{resumptions} times"
        kept = f"{units.counted(len(checks), 'check')} and {units.counted(len(windows), 'window')}"
        earlier = f" Earlier attempts are kept: {kept}." if checks or windows else ""
        sentences.append(f"The run was resumed {often}.{earlier}")
    return sentences


def _ran_again(record: Record) -> list[str]:
    names = Names(record)
    loads = [names.of(row.served, row.target_qps) for row in points.rows(record) if row.was_retried]
    searches = [each.served for each in points.searches(record) if each.was_retried]
    return loads + [f"the capacity of {names.of(each)}" for each in searches]


def counted(record: Record, checks: list[Outcome]) -> list[str]:
    """How many of each kind there are, in a few words."""
    counts = tally(checks)
    amounts = {
        "never ran": counts.get(NEVER_RAN),
        "skipped": counts.get("skipped"),
        "retried": len(attempts.earlier_checks(record)) + len(_ran_again(record)),
        "not checked": len(unchecked(record, checks)),
    }
    words = [f"{count} {kind}" for kind, count in amounts.items() if count]
    others = {"resumption": len(record.all(Resumed)), "note": len(notes(record))}
    return words + [units.counted(count, noun) for noun, count in others.items() if count]
