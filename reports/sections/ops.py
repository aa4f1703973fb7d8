"""What to optimise next: nodes timed alone, their roofs, and what could be fused."""

from collections.abc import Callable, Mapping, Sequence

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results import points
from recqual.core.results.entries import FusionCandidate, NodeRow, OpsCompared, OpsProfiled
from recqual.core.results.entry import label
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import units, wording
from recqual.reports.charts.hot_spots import roofline
from recqual.reports.reproduce import Reproduce

_TITLE = "What to optimise next"
_IN_BRIEF, _LONGEST_NAME = 5, 70
_METHOD = (
    "Each row is a node, timed alone on the inputs of real requests. Its share is of all nodes' "
    "time in a trace. Its roof is the time that its FLOPs and bytes take at the machine's peaks, "
    "`÷ roof` is its time over that, and the gain is the share that would go at its roof."
)
_Numbers = Mapping[str, int]  # of the rows, by node. They are the same in all modes


def section(record: Record) -> doc.Section | None:
    def place(each: OpsProfiled | OpsCompared) -> tuple[str, str, str]:
        return each.host, each.model, each.case

    on, compared = wording.on_host(record), points.grouped(record.all(OpsCompared), place)
    page: list[doc.Content] = [doc.note(doc.with_code(_METHOD))]
    brief: list[doc.Content] = []
    for at, profiles in points.grouped(record.all(OpsProfiled), place).items():
        rows = sorted((row for each in profiles for row in each.rows), key=lambda r: -r.traced_us)
        numbers = {node: n for n, node in enumerate(dict.fromkeys(r.node for r in rows), 1)}
        name, pairs = f"{at[1]}, {at[2]}{on(at[0])}", compared.get(at, [])
        about = f"batch {profiles[0].batch}"
        content = _page(profiles, pairs, numbers, Reproduce(record.started))
        page.append(doc.panel(name, doc.quiet(about), content, not brief))
        brief.append([doc.Text([doc.strong(_TITLE), f" in {name}, at {about}"])])
        brief.append(_brief(profiles, pairs))
    return doc.Section("ops", _TITLE, page, brief, link="Ops") if brief else None


def _page(
    profiles: Sequence[OpsProfiled],
    pairs: Sequence[OpsCompared],
    numbers: _Numbers,
    again: Reproduce,
) -> doc.Blocks:
    for pair in pairs:
        yield _ratios(pair, profiles, lambda row: f"{numbers[row.node]} {_name(row, True)}")
    for each in profiles:
        yield doc.Heading(f"{each.label}, by what each row could gain")
        rows: list[doc.Row] = []
        for row in _ranked(each):
            name = doc.Span(f"{numbers[row.node]} {_name(row)}", hint="\n".join(row.nodes))
            about = [name, doc.small(f"{row.op} of {' '.join(map(str, row.input_shapes))}")]
            span = row.high_us and wording.span(Interval(None, row.low_us, row.high_us), 1)
            work = units.whole(row.flops), units.size(row.bytes)
            time = [units.figure(row.time_us), doc.small(span)]
            rows.append(doc.Row([about, *work, time, *_against_roof(row)]))
            rows += doc.remarks(row.remark and doc.warn(f"Not timed: {row.remark}"))
        figures = doc.numbers("FLOPs", "Bytes", "µs a run (95%)", "Share", "÷ roof", "Gain")
        yield doc.Table(rows, "ops", ["Node, op and input shapes", *figures])
        yield doc.Text([_adding_up(each), " ", _peaks(each)])
        yield _fusions(each)
        saved = [doc.file_link(folder, node) for node, folder in each.saved.items()]
        yield saved and doc.Text(["Saved: ", doc.joined(", ", saved)])
    if plot := roofline(profiles, numbers):
        yield doc.Box(doc.Chart(figure=plot), "charts")
    yield doc.reproduce(again.ops(profiles))
    if best := [row.node for row in _ranked(profiles[-1]) if row.time_us]:
        yield doc.Text(
            [doc.Span("Save a row"), " ", doc.code(again.ops(profiles[-1:], best[0]))], "again"
        )


def _brief(profiles: Sequence[OpsProfiled], pairs: Sequence[OpsCompared]) -> doc.Blocks:
    for each in profiles:
        # A long row is shown even if it has no roof.
        shown = list({row.node: row for row in (*_ranked(each)[:3], *each.rows)})[:_IN_BRIEF]
        rows = [
            [_short(row), _within(row), *_against_roof(row)]
            for row in _ranked(each)
            if row.node in shown
        ]
        headers = ["Node", *doc.numbers("µs a run", "Share", "÷ roof", "Gain")]
        yield doc.Text(f"In {each.label}, {len(rows)} of {units.counted(len(each.rows), 'row')}:")
        yield doc.Table(rows, "figures", headers), doc.note(_adding_up(each))
        for fusion in each.fusions[:2]:
            share = units.percent(fusion.traced_us, each.traced_us)
            yield doc.Text(f"To fuse, now {share} of the time: {fusion.pattern}, {_sites(fusion)}.")
        yield [doc.Text(f"Saved in the run's folder: {folder}") for folder in each.saved.values()]
    yield [_ratios(pair, profiles, _short, _IN_BRIEF) for pair in pairs]


def _ratios(
    pair: OpsCompared,
    profiles: Sequence[OpsProfiled],
    named: Callable[[NodeRow], str],
    most: int | None = None,
) -> doc.Blocks:
    baseline = label(pair.baseline, pair.baseline_threads)
    own = {row.node: row for each in profiles if each.label == pair.label for row in each.rows}
    rows: list[doc.Row] = []
    for each in pair.rows[:most]:
        name = named(own[each.node])
        span = each.high and f"{units.figure(each.low)} to {units.figure(each.high)}"
        figures = [
            units.figure(each.ratio),
            span or "none",
            doc.badge(wording.verdict(each.verdict)),
        ]
        none = doc.across(doc.quiet(f"no ratio: {each.reason}"))
        rows.append(doc.Row([name, *(figures if each.ratio else [none])]))
    count = sum(bool(each.ratio) for each in pair.rows)
    together = f" All {count} intervals hold together, 95 times in 100." * (count > 1)
    how = f": {wording.effort(pair)}.{together * any(each.high for each in pair.rows)}"
    yield doc.Text([doc.strong(f"Time in {pair.label} ÷ {baseline}"), how])
    yield rows and doc.Table(
        rows, "figures", ["Node", *doc.numbers("Ratio", "Interval"), "Verdict"]
    )


def _ranked(profile: OpsProfiled) -> list[NodeRow]:
    """Those with no roof come last."""
    return sorted(profile.rows, key=lambda row: (row.saving is None, -(row.saving or 0)))


def _name(row: NodeRow, with_op: bool = False) -> str:
    op = f" ({row.op})" * (with_op and row.op not in row.node)
    others = f" and {len(row.nodes) - 1} equal" * bool(row.nodes[1:])
    return f"{row.node}{op}{others}" + f", {row.runs:.3g} runs" * (row.runs != len(row.nodes))


def _short(row: NodeRow) -> str:
    """Keras's names would fill two lines."""
    name = _name(row, True)
    return name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}"


def _within(row: NodeRow) -> str:
    """With the farther end of its interval, or with both if it is wide."""
    if not (row.time_us and row.high_us):
        return units.figure(row.time_us)
    if (reach := row.high_us / row.time_us - 1) < 0.5:
        return f"{units.figure(row.time_us)} ±{reach:.0%}"
    return f"{units.figure(row.low_us)} to {units.figure(row.high_us)}"


def _against_roof(row: NodeRow) -> list[str]:
    over = units.figure(row.time_us / row.roof_us if row.time_us and row.roof_us else None, 2)
    gain = units.MISSING if row.saving is None else units.percent(row.saving, 1)
    return [units.percent(row.share, 1), over, gain]


def _adding_up(profile: OpsProfiled) -> str:
    timed, alone = [row for row in profile.rows if row.time_us], profile.together_us
    if not profile.alone_over_traced:
        is_unfinished = any(not row.remark for row in profile.rows)
        return "The timing did not finish." if is_unfinished else "No node can be timed alone."
    span = f" ({wording.span(alone)})" * bool(alone.high)
    return (
        f"The timed rows are {units.percent(sum(row.share for row in timed), 1)} of the traced "
        f"time. Alone they add up to {units.ms(alone.value)} ms{span}, or "
        f"{profile.alone_over_traced:.2f} times what they took in the trace. Nodes may run side "
        f"by side: a whole request takes {units.ms(profile.request_us)} ms."
    )


def _peaks(profile: OpsProfiled) -> str:
    peaks = {"GFLOP/s": profile.flops_per_s, "GB/s": profile.bytes_per_s}
    each = (
        f"{units.figure(peak.best / 1e9)} {unit} (median {units.figure(peak.median / 1e9)})"
        for unit, peak in peaks.items()
    )
    return f"The peaks are the best tries of a large product and a long sum: {' and '.join(each)}."


def _fusions(profile: OpsProfiled) -> doc.Content:
    rows = [
        [
            [each.pattern.capitalize(), doc.small(_sites(each))],
            doc.Span(each.sites[0][0], hint="\n".join(", ".join(site) for site in each.sites)),
            *(units.ms(each.traced_us), units.percent(each.traced_us, profile.traced_us)),
        ]
        for each in profile.fusions
    ]
    headers = ["Could be one kernel", "First node", *doc.numbers("Traced ms", "Share")]
    overlap = doc.note("A node can be in several. Each figure is all their time, not a saving.")
    return [doc.Table(rows, "ops", headers), overlap] if rows else doc.Text("Nothing to fuse.")


def _sites(fusion: FusionCandidate) -> str:
    ops = " + ".join(f"{count} {op}" if count > 1 else op for op, count in fusion.ops.items())
    return f"{ops} at {units.counted(len(fusion.sites), 'site')}"
