"""Folders of JPEG and PNG files as requests, and pictures with their top five classes."""

import base64
import io
import random
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from PIL import Image, ImageDraw, UnidentifiedImageError

from recqual import Benchmark, DataEntry

_FORMATS = ("JPEG", "PNG")


class Pictures(Benchmark):
    suffixes = (".jpg", ".jpeg", ".png")
    largest_batch = 4  # a caller has a picture or a few, not a list of 100 candidates

    def request(self, raw: bytes) -> bytes:
        _opened(raw).verify()  # a PNG's checksums and end
        _opened(raw).load()
        return b"image=" + base64.urlsafe_b64encode(raw)

    def label(self, name: str, raw: bytes) -> int | None:
        """A picture in a folder such as `207/` is of that class."""
        folder = PurePosixPath(name).parent.name
        is_class = folder.isdecimal() and int(folder) < self.family.declaration.network["classes"]
        return int(folder) if is_class else None

    def generate(self, folder: Path, count: int, seed: int) -> None:
        rng = random.Random(seed)
        for number in range(count):
            width, height = rng.randrange(160, 400), rng.randrange(160, 400)
            picture = Image.new("RGB", (width, height), tuple(rng.randbytes(3)))
            pen = ImageDraw.Draw(picture)
            for _ in range(12):
                x, y, reach = rng.randrange(width), rng.randrange(height), rng.randrange(10, 80)
                shape = rng.choice([pen.ellipse, pen.rectangle])
                shape([x - reach, y - reach, x + reach, y + reach], tuple(rng.randbytes(3)))
            picture.save(folder / f"{number:05}.{'png' if number % 4 == 3 else 'jpg'}")

    def show_data(self, entry: DataEntry) -> Iterator[str | bytes]:
        picture = _opened(entry.raw)
        yield entry.raw
        yield f"{picture.format}, {picture.width} × {picture.height}, {len(entry.raw):,} bytes"

    def show_response(self, entry: DataEntry, response: Mapping[str, Any]) -> Iterator[str | bytes]:
        probabilities = response["probabilities"]
        top = probabilities.argsort()[::-1][:5]
        yield entry.raw
        yield "\n".join(f"class {number}: {probabilities[number]:.1%}" for number in top)
        yield "The weights are random, so the classes mean nothing."


def _opened(raw: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(raw), formats=_FORMATS)
    except UnidentifiedImageError:
        raise ValueError("it is neither a JPEG nor a PNG picture") from None
