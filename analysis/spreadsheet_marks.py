"""Signs that a spreadsheet rewrote a record's numbers, for when no declaration says what is right.

They are only signs: `1.2E+05` is a good float, and `0,5` two good ids. So they give warnings.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from recqual.analysis.quoting import quoted
from recqual.analysis.tsv import Records
from recqual.worker.features import Feature

ROWS_EXAMINED = 1000
_BYTES_EXAMINED = 2 << 20
_ROUNDED_ID = re.compile(rb"(?:^|,)(\d(?:[.,]\d{1,5})?E\+(?!0[0-4])\d\d)(?=,|$)")
_PLAIN_DECIMAL = re.compile(rb"(?:^|,)(?:-|\d++\.\d++(?:,|$))|E-|E\+0[0-4]")
_WITH_COMMA = re.compile(rb"-?\d{1,20},\d{1,20}")
_ONE_NUMBER = re.compile(rb"-?\d++(?:[.,]\d++)?")
_FIELD = re.compile(rb"(?:^|;)([^;=]*+)=([^;]++)")

Fields = dict[bytes, list[tuple[int, bytes]]]  # by key: each row, with its values


def spreadsheet_marks(records: Records, declared: Sequence[Feature] = ()) -> list[str]:
    """At most one remark of each kind, as `file:line: cause`.

    For records that fit a declaration, only a list of floats leaves any doubt.
    """
    fields = _fields(records, iter(range(len(records))))
    if declared:
        floats = {each.key.encode() for each in declared if each.type == "float"}
        fields = {key: found for key, found in fields.items() if key in floats}
    ids = [] if declared else list(islice(_rounded_ids(records), 1))
    return [*ids, *islice(_decimal_commas(records, fields), 1)]


def _rounded_ids(records: Records) -> Iterator[str]:
    for key, found in _fields(records, records.rows_with(b"E+")).items():
        if any(_PLAIN_DECIMAL.search(values) for _, values in found):
            continue  # a feature of floats
        for row, values in found:
            if number := _ROUNDED_ID.search(values):
                yield (
                    f"{records.place(row)}: {_shown(key)} has the value {_shown(number[1])}. If it "
                    "is an id, a spreadsheet rounded it: format the column as text and export again"
                )


def _decimal_commas(records: Records, fields: Fields) -> Iterator[str]:
    for key, found in fields.items():
        if not all(_ONE_NUMBER.fullmatch(values) for _, values in found):
            continue
        commas = [(row, values) for row, values in found if _WITH_COMMA.fullmatch(values)]
        fractions = [values.partition(b",")[2] for _, values in commas]
        is_no_pair_of_ids = (
            any(b"." in values or values.startswith(b"-") for _, values in found)
            or any(len(digits) > 1 and digits.startswith(b"0") for digits in fractions)
            or (len(set(fractions)) > 2 and all(values[:2] == b"0," for _, values in commas))
        )
        if commas and is_no_pair_of_ids:
            row, values = commas[0]
            yield (
                f"{records.place(row)}: {_shown(key)}={_shown(values)} counts as two values. "
                "If that is a decimal comma, write a point"
            )


def _fields(records: Records, rows: Iterator[int]) -> Fields:
    fields: Fields = defaultdict(list)
    size = 0
    for row in islice(rows, ROWS_EXAMINED):
        record = records[row][:_BYTES_EXAMINED]
        for key, values in _FIELD.findall(record):
            fields[key].append((row, values))
        if (size := size + len(record)) > _BYTES_EXAMINED:
            break
    return fields


def _shown(text: bytes) -> str:
    return quoted(text[:40].decode(errors="replace"))
