"""One ranking for modes, threads and tuned settings: by the primary metric, within the SLO."""

from collections.abc import Mapping, Sequence

from recqual.analysis.statistics.intervals import UNKNOWN, percentile_interval
from recqual.core.results.compare import compare
from recqual.core.results.entries import Place, Ranked, SloJudged
from recqual.core.results.metrics import Metric, primary_metric
from recqual.core.results.sides import Side
from recqual.core.results.targets import judge_window
from recqual.serving.load.figures import ranked_latencies
from recqual.serving.load.slo import judge_slo
from recqual.serving.load.window import stored_requests
from recqual.serving.schedules.base import Offer
from recqual.serving.schedules.rounds import Rounds


def rank(rounds: Rounds, offers: Sequence[Offer], objections: Mapping[str, str | None]) -> Ranked:
    subject, qps, sides = rounds.subject, offers[0].qps, list(map(rounds.side, offers))
    settings = subject.host.settings
    metric = primary_metric(settings.metric, [w for side in sides for w in side.windows])
    found = []
    for offer, side in zip(offers, sides, strict=True):
        side.objection = objections[offer.mode.label] or side.objection
        slo = slo_of(rounds, offer)
        pooled = side.windows if slo else side.counted(qps)
        runs = [ranked_latencies(stored_requests(subject, w)) for w in pooled if w.has_latencies]
        place = Place(
            mode=offer.mode.name,
            threads=offer.mode.threads,
            value=side.mean(qps, metric),
            ratio=UNKNOWN,
            p99_us=percentile_interval(runs, 0.99) if runs else UNKNOWN,
            slo=slo.verdict if slo else None,
            out=why_broken(side, qps, metric) or why_too_slow(slo),
        )
        found.append((place, side.values(qps, metric)))
    found.sort(key=lambda each: (each[0].value is None, bool(each[0].out), each[0].value or 0))
    for place, values in found[1:]:
        is_sequential = not settings.repeat
        place.ratio = compare(found[0][1], values, settings.margin, True, is_sequential).interval
    places = [place for place, _ in found]
    return Ranked(**subject.key(), target_qps=qps, metric=metric.name, places=places)


def slo_of(rounds: Rounds, offer: Offer) -> SloJudged | None:
    windows = rounds.subject.host.settings.slo_p99_ms and rounds.windows(offer)
    return judge_slo(rounds.subject, offer.mode, windows) if windows else None


def why_broken(side: Side, qps: float, metric: Metric) -> str:
    if not (flaw := side.flaw(qps, metric)):
        return ""
    return next(filter(None, (judge_window(window)[1] for window in side.at(qps))), flaw)


def why_too_slow(slo: SloJudged | None) -> str:
    """Its p99 is over the SLO, surely or not. One slow request alone does not put it out."""
    if slo and (slo.verdict == "failed" or slo.over > max(1, slo.requests / 100)):
        return f"{slo.over:,} of {slo.requests:,} requests were over the SLO of {slo.p99_ms:g} ms"
    return ""
