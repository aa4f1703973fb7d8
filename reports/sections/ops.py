"""What to optimise next: nodes timed alone, their roofs, and what could be fused."""

from collections.abc import Mapping

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries import NodeRow, OpsCompared, OpsProfiled
from recqual.core.results.entry import label
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units, wording
from recqual.reports.charts.hot_spots import roofline
from recqual.reports.reproduce import Reproduce

_IN_BRIEF, _LONGEST_NAME = 5, 70
_METHOD = (
    "Each row is a node, timed alone on the inputs of real requests. Its share is its part of all "
    "nodes' time in a trace. Its roof is the time that its FLOPs and bytes take at the machine's "
    "peaks, `÷ roof` is its time divided by that, and the gain is the share saved if it ran at its "
    "roof. A row with no roof is ranked by its whole share, the most that it could gain."
)
_Numbers = Mapping[str, int]  # of the rows, by node. They are the same in all modes


def section(record: Record) -> doc.Blocks:
    compared, again = naming.by_case(record, record.all(OpsCompared)), Reproduce(record.started)
    yield (cases := naming.by_case(record, record.all(OpsProfiled))) and doc.method(_METHOD)
    for number, (name, profiles) in enumerate(cases.items()):
        inside = _case(profiles, compared.get(name, []), again)
        yield doc.panel(name, doc.quiet(f"batch {profiles[0].batch}"), inside, not number)


def _case(profiles: list[OpsProfiled], pairs: list[OpsCompared], again: Reproduce) -> doc.Blocks:
    rows = sorted((row for each in profiles for row in each.rows), key=lambda r: -r.traced_us)
    numbers = {node: n for n, node in enumerate(dict.fromkeys(r.node for r in rows), 1)}
    yield [_ratios(pair, profiles, numbers) for pair in pairs]
    yield [_profile(each, numbers) for each in profiles]
    yield doc.charts(roofline(profiles, numbers)), doc.reproduce(again.ops(profiles))
    if best := [row.node for row in profiles[-1].ranked if row.time_us]:
        yield doc.reproduce(again.ops(profiles[-1:], best[0]), "Save a row")


def _profile(profile: OpsProfiled, numbers: _Numbers) -> doc.Blocks:
    shown = [row.node for row in profile.ranked[:_IN_BRIEF]]
    some = doc.in_brief(f": {len(shown)} of {units.counted(len(profile.rows), 'row')}")
    yield doc.Heading([f"{profile.label}, by what each row could gain", some])
    rows: list[doc.Row] = []
    for row in profile.ranked:
        shapes = doc.on_page(doc.small(f"{row.op} of {' '.join(map(str, row.input_shapes))}"))
        span = row.high_us and units.span(Interval(None, row.low_us, row.high_us), units.figure)
        work = units.whole(row.flops), units.size(row.bytes)
        time = units.figure(row.time_us), doc.small(span)
        over = units.figure(row.time_us / row.roof_us if row.time_us and row.roof_us else None, 2)
        name = _name(row, numbers, has_op_beneath=True), shapes
        gain = f"≤ {units.share(row.share)}" if row.saving is None else units.share(row.saving)
        line = [name, *work, time, units.share(row.share), over, gain]
        rows.append(doc.Row(line, "" if row.node in shown else "detail"))
        rows += doc.remarks(row.remark and doc.warn(f"Not timed: {row.remark}"), style="detail")
    figures = doc.numbers("FLOPs", "Bytes", style="detail")
    figures += doc.numbers("µs a run (95%)", "Share", "÷ roof", "Gain")
    yield doc.Table(rows, "figures ops", [["Node", doc.on_page(", op and input shapes")], *figures])
    yield doc.Text([_adding_up(profile), doc.on_page(" ", _peaks(profile))]), _fusions(profile)
    for node, folder in profile.saved.items():
        yield doc.Text([f"{node} is saved in the run's folder: ", doc.file_link(folder)])


def _ratios(pair: OpsCompared, profiles: list[OpsProfiled], numbers: _Numbers) -> doc.Blocks:
    own = {row.node: row for each in profiles if each.label == pair.label for row in each.rows}
    rows = []
    for each in pair.rows:
        span = units.span(Interval(each.ratio, each.low, each.high), units.figure)
        figures = [units.figure(each.ratio), span, doc.badge(wording.verdict(each.verdict))]
        none = doc.across(doc.quiet(f"no ratio: {each.reason}"))
        rows.append([_name(own[each.node], numbers), *(figures if each.ratio else [none])])
    how, count = f": {wording.effort(pair)}.", sum(bool(each.ratio) for each in pair.rows)
    if count > 1 and any(each.high for each in pair.rows):
        how += f" The {count} intervals have 95% joint confidence."
    baseline = label(pair.baseline, pair.baseline_threads)
    yield doc.Text([doc.strong(f"Time in {pair.label} ÷ {baseline}"), how])
    table = doc.Table(rows, "figures", ["Node", *doc.numbers("Ratio", "Interval"), "Verdict"])
    yield rows and doc.long_table(table, _IN_BRIEF, len(rows))


def _name(row: NodeRow, numbers: _Numbers, has_op_beneath: bool = False) -> doc.Span:
    op = "" if row.op in row.node else f" ({row.op})"
    more = f" and {len(row.nodes) - 1} equal" if row.nodes[1:] else ""
    more += f", {row.runs:.3g} runs" if row.runs != len(row.nodes) else ""
    name = row.node + op + more
    # Keras's names would fill two lines of a terminal.
    short = name
    while len(short) > _LONGEST_NAME and "/" in short.removeprefix("…/"):
        short = "…/" + short.removeprefix("…/").partition("/")[2]
    whole = f"{numbers[row.node]} {row.node + more if has_op_beneath else name}"
    return doc.Span([doc.on_page(whole), doc.in_brief(short)], hint="\n".join(row.nodes))


def _adding_up(profile: OpsProfiled) -> str:
    timed, alone = [row for row in profile.rows if row.time_us], profile.together_us
    if not profile.alone_over_traced:
        is_unfinished = any(not row.remark for row in profile.rows)
        return "The timing did not finish." if is_unfinished else "No node can be timed alone."
    return (
        f"The timed rows are {units.percent(sum(row.share for row in timed), 1)} of the traced "
        f"time. Alone they add up to {units.estimate(alone, unit=' ms')}, or "
        f"{profile.alone_over_traced:.2f} times what they took in the trace. Nodes may run side "
        f"by side: a whole request takes {units.ms(profile.request_us)} ms."
    )


def _peaks(profile: OpsProfiled) -> str:
    peaks = {"GFLOP/s": profile.flops_per_s, "GB/s": profile.bytes_per_s}
    each = (
        f"{units.figure(peak.best / 1e9)} {unit} (median {units.figure(peak.median / 1e9)})"
        for unit, peak in peaks.items()
    )
    return f"The peaks are the best runs of a large matmul and a long sum: {' and '.join(each)}."


def _fusions(profile: OpsProfiled) -> doc.Blocks:
    rows = []
    for each in profile.fusions:
        ops = " + ".join(f"{count} {op}" if count > 1 else op for op, count in each.ops.items())
        sites = doc.small(f"{ops} at {units.counted(len(each.sites), 'site')}")
        first = doc.Span(each.sites[0][0], hint="\n".join(", ".join(site) for site in each.sites))
        time = units.ms(each.traced_us), units.percent(each.traced_us, profile.traced_us)
        rows.append([[each.pattern.capitalize(), sites], first, *time])
    names = "Could be one kernel", doc.Cell("First node", "detail")
    table = doc.Table(rows, "compact ops", [*names, *doc.numbers("Traced ms", "Share")])
    overlap = doc.note(
        "A node can be in several rows. Each figure is the nodes' total time, not a saving."
    )
    yield rows and doc.long_table(table, 2, len(rows))
    yield doc.on_page(overlap if rows else doc.Text("Nothing to fuse."))
