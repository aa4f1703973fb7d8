"""summary.md: a run's result, for a pull request or a CI job's summary."""

from recqual.core.results import points
from recqual.core.results.entries import Machine, ModeUsed, OpsCompared, TimelinesCompared
from recqual.core.results.record import Record
from recqual.core.results.verdict import verdict_of
from recqual.reports import document as doc
from recqual.reports import sections, units, wording
from recqual.reports.answer import answer
from recqual.reports.renderers import markdown
from recqual.reports.sections import baseline_run, caveats, checks, comparisons, modes, verdict

_MOST_ROWS = 40


def summary_md(record: Record) -> str:
    """It may be appended to other text, so it has no top heading, and ends with a blank line."""
    return markdown.render(_blocks(record), "brief") + "\n\n"


def _blocks(record: Record) -> doc.Blocks:
    def brief(*found: doc.Section | None) -> list[doc.Content]:
        return [doc.Box(each.blocks("brief")) for each in found if each]

    judged, run = verdict_of(record), record.started
    yield doc.Heading(f"recqual: {judged.name}", level=2)
    yield doc.Text(doc.strong(answer(record))), doc.Text(judged.reason)
    yield brief(verdict.assurance(record), modes.section(record))
    yield brief(baseline_run.section(record)), comparisons.all_ratios(record), _loads(record)
    yield brief(*(section(record) for section in sections.IN_SUMMARY))
    has_ops = any(isinstance(each, TimelinesCompared | OpsCompared) for each in record.entries)
    if modes.section(record) and not has_ops:
        yield doc.Text(
            ["To see which ops explain it, run ", doc.code('-m "serving or timeline"'), "."]
        )
    yield brief(checks.problems(record), caveats.section(record))
    yield doc.Heading("Machine and command", level=2)
    machines = [
        f"{each.host}: {each.cpu_model or 'unknown CPU'}, {each.architecture}, "
        f"{units.counted(each.cpus, 'CPU')}, a quota of {units.cores(each.quota_cores)}"
        for each in record.all(Machine)
    ]
    versions = {f"TensorFlow {m.runtime.tensorflow}" for m in record.all(ModeUsed) if m.runtime}
    commit = run.revision and f", at commit {run.revision[:10]}{' with changes' * bool(run.dirty)}"
    about = ["Run ", doc.code(run.run_id), f" of {units.moment(run.time)}", commit]
    yield doc.Items([*machines, *sorted(versions), about]), doc.Code(run.command, "command")


def _loads(record: Record) -> doc.Blocks:
    on, rows = wording.on_host(record), []
    for row in points.rows(record):
        name = f"{row.served.model}, {row.served.case}{on(row.served.host)}, {row.label}"
        if row.withheld:
            rows.append([name, "", "", "", f"{row.withheld.label}: {row.withheld.reason}"])
        elif figures := row.figures:
            p99 = f"{units.ms(figures.latency_us.p99)} ({wording.span(row.interval('p99'))})"
            said = [wording.costs(row), *row.marks, f"SLO {row.slo.verdict}" if row.slo else ""]
            failed = f"{row.failures:,} of {row.requests:,}"
            rows.append(
                [name, units.rate(figures.actual_qps), p99, failed, "; ".join(filter(None, said))]
            )
    headers = ["Mode", *doc.numbers("QPS", "p99 ms (95% interval)", "Failed"), "Cost, and remarks"]
    yield rows and doc.Table(rows[:_MOST_ROWS], headers=headers, title="Under load")
    yield doc.more(len(rows) - _MOST_ROWS)
