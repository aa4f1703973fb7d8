"""How many records a request holds: one size, a range, or sizes with weights."""

import math
import re
from dataclasses import dataclass
from typing import Self

_MOST = 65_536
_FORMS = "a size such as 40, a range such as 1-100, or sizes with weights such as 8:70,40:25,200:5"


@dataclass(frozen=True)
class Batches:
    least: int
    most: int
    weights: tuple[tuple[int, float], ...] = ()  # none: every size between is as likely

    @classmethod
    def read(cls, text: str) -> Self:
        """Raises ValueError with what it must be."""
        bare = text.replace(" ", "")
        if found := re.fullmatch(r"(\d+)(?:-(\d+))?", bare):
            if 1 <= (least := int(found[1])) <= (most := int(found[2] or least)):
                return cls(least, most)
        elif all(
            parts := [re.fullmatch(r"(\d+)(?:[:=](\d*\.?\d+)%?)?", p) for p in bare.split(",")]
        ):
            pairs = sorted((int(each[1]), float(each[2] or 1)) for each in parts if each)
            is_even = len({bool(each and each[2]) for each in parts}) == 1
            is_sound = all(1 <= size <= _MOST and 0 < weight < math.inf for size, weight in pairs)
            if is_even and is_sound and len(dict(pairs)) == len(pairs):
                return cls(pairs[0][0], pairs[-1][0], tuple(pairs) if pairs[1:] else ())
        raise ValueError(f"must be {_FORMS}, not {text!r}.")

    def __str__(self) -> str:
        if self.weights:
            return ",".join(
                f"{size}:{weight:.9f}".rstrip("0").rstrip(".") for size, weight in self.weights
            )
        return f"{self.least}-{self.most}" if self.least < self.most else str(self.least)

    @property
    def sizes(self) -> list[int] | range:
        return [size for size, _ in self.weights] or range(self.least, self.most + 1)

    @property
    def chances(self) -> list[float]:
        total = sum(weight for _, weight in self.weights)
        return [weight / total for _, weight in self.weights]

    @property
    def mean(self) -> float:
        if self.weights:
            return sum(size * chance for size, chance in zip(self.sizes, self.chances, strict=True))
        return (self.least + self.most) / 2

    def up_to(self, largest: int) -> Self:
        """For a range."""
        return type(self)(min(self.least, largest), min(self.most, largest))
