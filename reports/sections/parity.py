"""What was checked of each mode before it was measured, and what was found wrong."""

from recqual.core.results.entries import Divergence, ModeChecked
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units
from recqual.reports.reproduce import Reproduce


def divergences(record: Record) -> doc.Blocks:
    for name, each in naming.named(record, Divergence):
        command = Reproduce(record.started).divergence(each, record.folder)
        within = each.is_within_tolerance and ": within the tolerance, but far beyond rounding"
        facts = [
            ("Found", doc.with_code(each.remark)),
            ("Cause", doc.with_code(each.cause)),
        ]
        yield doc.Box(
            [doc.Text([doc.strong(name), within]), doc.Facts(facts), doc.Code(command, "command")]
        )


def section(record: Record) -> doc.Blocks:
    if rows := [[naming.case(record, each), *_checked(each)] for each in record.all(ModeChecked)]:
        rule = "it must show that it is active, and give the reference's scores."
        yield doc.note(f"Before a mode is measured, {rule}")
        yield doc.Table(rows, headers=("Model, case", "Mode", "Evidence", "Scores"))


def extent(found: ModeChecked) -> str:
    """How much was checked, and how small a fault would have shown."""
    sizes = found.batch_sizes or [0]
    load = f"{found.replies_under_load:,} under load" if found.replies_under_load else ""
    source = "from its log, none under load" if found.scores_from == "log" else load
    said = (
        f"Checked: {found.distinct_records:,} of {units.counted(found.of_records or 0, 'record')}, "
        f"{found.other_records:,} edge and other records, "
        f"{units.counted(len(sizes), 'batch size')} up to {sizes[-1]:,}, "
        f"and {found.replies_checked:,} replies{source and f' ({source})'}."
    )
    if found.is_right and found.beyond_rounding:
        said += f" Scores are up to {found.beyond_rounding:.2g} off, which is beyond rounding."
    for output, area in found.auc.items():
        said += f" AUC of {output} on {found.labelled_records:,} labelled rows: "
        said += f"{area.value:.3f} (95%: {area.low or 0:.3f} to {area.high or 1:.3f})."
    if found.unsent:
        said += f" Time ran out for: {', '.join(found.unsent)}."
    if found.smallest_fault is not None and found.score_spread:
        share = units.figure(100 * found.smallest_fault / found.score_spread, 2)
        said += f" A score off by {found.smallest_fault:.1g} would fail: {share}% of their spread."
    if part := found.smallest_feature_fault:
        key, share = found.weakest_feature, units.figure(100 * part, 2)
        said += (
            f" So would an error of {share}% of the effect of {key}, the weakest feature."
            if part < 1
            else f" {key} moves the scores less than the tolerance, so its faults may not show."
        )
    return said


def _checked(each: ModeChecked) -> doc.Blocks:
    yield doc.strong(each.label)
    state = {True: "active", False: "not active", None: "none stated"}[each.active]
    yield doc.badge(state), " ", doc.Span(each.evidence, "lines")
    sample = each.records_checked and doc.small(
        units.counted(each.records_checked, "record"),
        each.reference and f" against {each.reference}",
        each.largest_difference is not None
        and f", largest difference {each.largest_difference:.2g}",
    )
    more = [doc.small(doc.with_code(criterion.reason)) for criterion in each.criteria]
    more += [doc.small(extent(each))] if each.distinct_records else []
    yield doc.badge(each.scores), " ", doc.Span(each.remark, "lines"), sample, more
