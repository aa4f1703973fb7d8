"""What `recqual history` shows: as a page, in the terminal, and as JSON."""

import json
from dataclasses import asdict

from recqual.core.config.workspace import shown
from recqual.core.results import points
from recqual.core.results.entry import label
from recqual.core.results.history import History, Series, Step, Topic
from recqual.reports import document as doc
from recqual.reports import units, wording
from recqual.reports.charts.over_runs import over_runs

_METHOD = (
    "A step is a new level of at least 1% that lasts three runs or more, and exceeds the variation "
    "between runs. A mode that took turns with a baseline is shown as the ratio of the two, which "
    "machine noise affects less. Intervals are 95% confidence intervals."
)


def document(history: History) -> doc.Box:
    header = doc.Box(doc.Text([doc.strong("recqual"), " history"]), tag="header")
    groups = points.grouped(history.series, lambda each: _work(each.topic))
    stepped = [(each, step) for each in history.series for step in each.steps]
    stepped.sort(key=lambda found: found[0].figures[found[1].at].time, reverse=True)
    runs = len({series.figures[step.at].folder for series, step in stepped})
    found = f"figures stepped at {units.counted(runs, 'run')}" if runs else "no figure stepped"
    if all(len(each.figures) < 6 for each in history.series):
        found = "no step can be detected yet: that needs six runs of the same work"
    content: list[doc.Content] = [doc.on_page(header)]
    content.append(doc.Heading(f"In {units.counted(history.runs, 'run')}, {found}.", level=2))
    lines = [(doc.badge("better" if s.is_better else "worse"), _step(e, s)) for e, s in stepped]
    content += [doc.Facts(lines, most=doc.MOST_LINES), doc.on_page(doc.note(_METHOD))]
    if history.passed_over:
        left = [(doc.code(shown(folder)), why) for folder, why in history.passed_over.items()]
        content += [doc.Heading("Runs left out"), doc.Facts(left, most=doc.MOST_LINES)]
    content.append(doc.on_page([doc.Box(_group(g), tag="section") for g in groups.values()]))
    return doc.Box(content, "rq history", tag="main")


def _work(topic: Topic) -> tuple[object, ...]:
    place = topic.host, topic.cpu, topic.model, topic.case, topic.load
    return *place, topic.model_work, topic.other_work


def _about(topic: Topic) -> str:
    return f"{topic.model}, {topic.case} on {topic.host}, {topic.load}"


def _mode(topic: Topic) -> str:
    name = label(topic.mode, topic.threads)
    if topic.baseline:
        return f"{name} ÷ {topic.baseline}"
    return f"{name}, in turns" if topic.schedule == "interleaved" else name


def _step(series: Series, step: Step) -> doc.Content:
    topic, first, ratio = series.topic, series.figures[step.at], step.ratio
    what = f"{_mode(topic)}: {topic.measure.label} {units.change(ratio.value)}"
    lines = [
        [
            doc.strong(what),
            f" ({units.span(ratio, units.change)}) from run ",
            doc.code(first.run_id),
        ],
        doc.quiet(f"{_about(topic)}, {first.time:%Y-%m-%d}"),
        "; ".join(wording.differences(step.set_up))
        or "Nothing that was recorded changed in the set-up.",
    ]
    return doc.joined(doc.BREAK, lines)


def _group(alike: list[Series]) -> doc.Blocks:
    topic, times = alike[0].topic, [each.time for series in alike for each in series.figures]
    yield doc.Heading(_about(topic), level=2)
    yield doc.note(f"{topic.cpu or 'Unknown CPU'} · {min(times):%Y-%m-%d} to {max(times):%Y-%m-%d}")
    modes = points.grouped(alike, lambda each: _mode(each.topic))
    for number, (mode, own) in enumerate(modes.items()):
        yield doc.Heading(f"{mode}, {units.counted(max(len(e.figures) for e in own), 'run')}")
        yield doc.charts(*(over_runs(each, number) for each in own if each.figures[1:]))
        yield doc.Facts((e.topic.measure.label, _only(e)) for e in own if not e.figures[1:])


def _only(series: Series) -> doc.Content:
    (figure,), topic = series.figures, series.topic
    unit = "" if topic.baseline else f" {topic.measure.unit}"
    return units.estimate(figure.interval, units.figure, unit), " in run ", doc.code(figure.run_id)


def as_json(history: History) -> str:
    def series(each: Series) -> dict[str, object]:
        hidden = ("model_work", "other_work", "measure")
        about = {k: v for k, v in vars(each.topic).items() if k not in hidden}
        unit = "ratio" if each.topic.baseline else each.topic.measure.unit
        figures = [
            {"run_id": f.run_id, "time": f.time.isoformat(), **vars(f.interval)}
            for f in each.figures
        ]
        steps = [
            {
                "run_id": each.figures[step.at].run_id,
                **{"ratio": step.ratio.value, "low": step.ratio.low, "high": step.ratio.high},
                "verdict": "better" if step.is_better else "worse",
                "set_up": list(map(asdict, step.set_up)),
            }
            for step in each.steps
        ]
        return about | {"unit": unit, "points": figures, "changes": steps}

    left = [{"folder": str(folder), "reason": why} for folder, why in history.passed_over.items()]
    whole = {"format": 1, "series": list(map(series, history.series)), "passed_over": left}
    return json.dumps(whole, indent=1)
