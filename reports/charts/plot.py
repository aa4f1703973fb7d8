"""A chart to draw on. Places are in percent, so that it stretches and its type does not.

All text goes through `Markup.format`, which escapes it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from markupsafe import Markup

from recqual.reports.charts.axes import Axis

Place = tuple[float, float]

# A series has a shape and a dash as well as a colour, for print and for the colour-blind.
_SHAPES = (
    "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "M-3.7-3.7h7.4v7.4h-7.4z",
    "M0-5l4.8 8.6h-9.6z",
    "M0-5l5 5-5 5-5-5z",
    "M0 5l4.8-8.6h-9.6z",
    "M5 0l-8.6 4.8v-9.6z",
    "M-5 0l8.6 4.8v-9.6z",
)
_COLOURS = 6  # in charts.css. With seven shapes, a pair comes again only after 42 series.
_CROSS = "M-3.5-3.5l7 7m0-7l-7 7"
_ARROW = "M-3.5 5l3.5-5 3.5 5"


@dataclass(frozen=True)
class Series:
    label: str
    number: int
    hollow: bool = False

    @property
    def style(self) -> str:
        return f"series-{self.number % _COLOURS}{' hollow' * self.hollow}"

    @property
    def shape(self) -> str:
        return _SHAPES[self.number % len(_SHAPES)]


@dataclass
class Plot:
    kind: str
    title: str
    x: Axis
    y: Axis
    caption: str = ""
    legend: list[Series] = field(default_factory=list)
    marks: list[Markup] = field(default_factory=list)

    def target(self, value: float, label: str) -> None:
        """A target is a level to stay under, or to reach."""
        self._add(
            '<g class="target"><line x2="100%" y1="{0}%" y2="{0}%"/>'
            '<text x="5" y="{0}%" dy="-4">{1}</text></g>',
            *(self._down(value), label),
        )

    def divider(self, x: float) -> None:
        self._stroke("divider", (x, min(self.y.ticks)), (x, max(self.y.ticks)))

    def line(self, series: Series, places: Iterable[Place], kind: str = "line") -> None:
        self._path(f"{kind} {series.style}", "M" + "L".join(map(self._pair, places)))

    def dots(self, series: Series, places: Iterable[Place]) -> None:
        self._path(f"dots {series.style}", "".join(f"M{self._pair(at)}h.01" for at in places))

    def spread(self, series: Series, ranges: Iterable[tuple[float, float, float]]) -> None:
        """An upright stroke for each place, with its least and greatest value."""
        steps = (f"M{self._pair((x, low))}V{self._down(high):g}" for x, low, high in ranges)
        self._path(f"spread {series.style}", "".join(steps))

    def marker(self, series: Series, at: Place, words: str, shift: float = 0) -> None:
        self._glyph(f"marker {series.style}", series.shape, at[0], self._down(at[1]), shift, words)

    def label(self, at: Place, words: str) -> None:
        """Beside a marker."""
        place = self.x.place(at[0]), self._down(at[1])
        self._add('<text class="tag" x="{}%" y="{}%" dx="7" dy="4">{}</text>', *place, words)

    def failure(self, x: float, words: str, shift: float = 0) -> None:
        """A cross on the upper edge: a failed request ranks above every latency."""
        self._glyph("failure", _CROSS, x, 0, shift, words)

    def whisker(
        self, series: Series, x: float, low: float, high: float | None, shift: float = 0
    ) -> None:
        """An interval. One with no upper bound ends in an arrow."""
        top = max(self.y.ticks) if high is None else high
        self._stroke(f"whisker {series.style}", (x, low), (x, top), shift)
        if high is None:
            self._glyph(f"whisker open {series.style}", _ARROW, x, 0, shift, "no upper bound")

    def level_whisker(self, series: Series, low: float, high: float, y: float) -> None:
        """An interval along the horizontal axis."""
        self._stroke(f"whisker level {series.style}", (low, y), (high, y))

    def _stroke(self, style: str, start: Place, end: Place, shift: float = 0) -> None:
        line = '<line class="{}" x1="{}%" y1="{}%" x2="{}%" y2="{}%" transform="translate({})"/>'
        ends = (at for x, y in (start, end) for at in (self.x.place(x), self._down(y)))
        self._add(line, style, *ends, shift)

    def _glyph(
        self, style: str, shape: str, x: float, down: float, shift: float, words: str
    ) -> None:
        self._add(
            '<svg x="{}%" y="{}%"><path class="{}" d="{}" transform="translate({})">'
            "<title>{}</title></path></svg>",
            *(self.x.place(x), down, style, shape, shift, words),
        )

    def _path(self, style: str, steps: str) -> None:
        self._add(
            '<svg viewBox="0 0 100 100" preserveAspectRatio="none"><path class="{}" d="{}"/></svg>',
            *(style, steps),
        )

    def _pair(self, at: Place) -> str:
        return f"{self.x.place(at[0]):g} {self._down(at[1]):g}"

    def _down(self, value: float) -> float:
        return round(100 - self.y.place(value), 1)

    def _add(self, markup: str, *values: object) -> None:
        self.marks.append(Markup(markup).format(*values))


@dataclass(frozen=True)
class Bars:
    x: Axis
    rows: list[tuple[str, list[tuple[Series, float | None]]]]  # in ms; None: the op did not run
