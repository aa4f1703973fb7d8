"""Each instance's own figures."""

from collections.abc import Sequence

from recqual.analysis.statistics.intervals import percentile_interval
from recqual.core.config.modes import Mode
from recqual.core.results.entries import Cpu, InstanceFigures
from recqual.serving.client.result import LoadResult
from recqual.serving.figures import load_figures, ranked_latencies
from recqual.serving.instances.merging import part_of


def instance_figures(
    results: Sequence[LoadResult],
    places: Sequence[Mode | InstanceFigures],
    cpu: Sequence[Cpu | None],
) -> list[InstanceFigures]:
    """Of one window, or of several pooled. Empty for a single server."""
    found = []
    for number, place in enumerate(places if len(places) > 1 else ()):
        parts = [part_of(result, number, len(places)) for result in results]
        figures = load_figures(parts)
        p99 = percentile_interval(list(map(ranked_latencies, parts)), 0.99)
        found.append(
            InstanceFigures(
                **{name: figures[name] for name in figures.keys() & InstanceFigures.model_fields},
                url=place.url,
                cpus=place.cpus,
                memory_nodes=place.memory_nodes,
                p99_interval_us=p99,
                cpu=cpu[number],
            )
        )
    return found
