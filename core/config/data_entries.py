"""The entries of a family's data, and what its benchmark.py shows of them.

A folder of entries has a TSV of requests, the raw files, and a list that pairs them by row.
"""

import base64
import io
import itertools
import json
from collections.abc import Callable

from recqual.analysis.tsv import Records
from recqual.core.config.family_code import blamed
from recqual.core.family import DataEntry, Family
from recqual.core.results.entries.subjects import Exhibit, Piece

RAW = "raw"
NAMES = "files.json"


def entry_reader(records: Records) -> Callable[[int], DataEntry]:
    """A function that gives the entry of a row."""
    folder = records.path.parent
    names = json.loads((folder / NAMES).read_text())
    return lambda row: DataEntry(names[row], (folder / RAW / names[row]).read_bytes(), records[row])


def record_entry(row: int, record: bytes) -> DataEntry:
    """A record that came from no file is its own raw data."""
    return DataEntry(f"record {row}", record, record)


_MOST_ENTRIES = 8
_MOST_PIECES = 8
_MOST_CHARACTERS = 1000
_MOST_PIXELS = 256  # of a side
_RASTER_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP")


def shown_rows(rows: int) -> range:
    """Entries from all over the folder, since its first subfolder may hold just one kind."""
    return range(0, rows, max(1, rows // _MOST_ENTRIES))[:_MOST_ENTRIES]


def exhibit(family: Family, method: str, entry: DataEntry, *more: object) -> list[Exhibit]:
    """One exhibit, or none if the method gives nothing for this entry."""
    name = _printable(entry.name)
    with blamed(family, f"{method} of {name}"):
        given = getattr(family.benchmark, method)(entry, *more)
        parts = [given] if isinstance(given, str | bytes) else () if given is None else given
        pieces = [_piece(each) for each in itertools.islice(parts, _MOST_PIECES + 1)]
    if pieces[_MOST_PIECES:]:
        pieces[_MOST_PIECES] = Piece(text="…")
    return [Exhibit(name=name, pieces=pieces)] if pieces else []


def _piece(given: object) -> Piece:
    if isinstance(given, str):
        cut = "…" if given[_MOST_CHARACTERS:] else ""
        return Piece(text=_printable(given[:_MOST_CHARACTERS]) + cut)
    if isinstance(given, bytes):
        return Piece(jpeg=base64.b64encode(_thumbnail(given)).decode())
    raise TypeError(
        f"it gave the type {type(given).__name__}. Give str for text, or bytes for a picture"
    )


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _thumbnail(file: bytes) -> bytes:
    """Drawn afresh, so that nothing but pixels reaches the report."""
    from PIL import Image, UnidentifiedImageError

    try:
        opened = Image.open(io.BytesIO(file), formats=_RASTER_FORMATS)
    except UnidentifiedImageError:
        formats = ", ".join(_RASTER_FORMATS)
        raise ValueError(
            f"its bytes are not a picture. Give text as str, or one of {formats}"
        ) from None
    # Pillow would clip 16-bit grey to white.
    is_deep = opened.mode.startswith("I")
    picture = (opened.point(lambda value: value / 256) if is_deep else opened).convert("RGBA")
    picture.thumbnail((_MOST_PIXELS, _MOST_PIXELS))
    paper, out = Image.new("RGB", picture.size, "white"), io.BytesIO()
    paper.paste(picture, mask=picture)
    paper.save(out, "JPEG", quality=80)
    return out.getvalue()
