"""A run's record and a store's manifest: read, or refused by name."""

import json
from contextlib import suppress

from support.fuzzing import damaged_bytes, damaged_json, fuzz
from support.workspace import REPOSITORY

from recqual.builders.store.base import StoreError
from recqual.builders.store.published import read_manifest
from recqual.core.errors import InputError
from recqual.core.results.record import RECORD_FILE, Record
from recqual.core.results.verdict import verdict_of
from recqual.reports.draw import summary

RECORDS = sorted((REPOSITORY / "tests/data/format-1").glob(f"*/{RECORD_FILE}"))
PART = {"path": "a/b", "bytes": 3, "sha256": "0" * 64}
MANIFEST = {"format": 1, "kind": "model", "name": "m", "files": [PART | {"parts": [PART.copy()]}]}


def damaged(random, line):
    if random.random() < 0.2:
        return damaged_bytes(random, line)
    return json.dumps(damaged_json(random, json.loads(line))).encode()


@fuzz(60)
def test_a_damaged_record_is_summed_up_or_refused(tmp_path, random):
    lines = random.choice(RECORDS).read_bytes().splitlines()
    at = random.randrange(len(lines))
    lines[at] = b"" if random.random() < 0.1 else damaged(random, lines[at])
    (tmp_path / RECORD_FILE).write_bytes(b"\n".join(lines) + b"\n")
    with suppress(InputError):
        record = Record.read(tmp_path)
        assert verdict_of(record).name in summary(record, 100, False).lower()


@fuzz(150)
def test_a_damaged_manifest_leads_nowhere_else(tmp_path, random):
    with suppress(StoreError):
        for file in read_manifest(damaged(random, json.dumps(MANIFEST).encode()), "m").files:
            for part in file, *file.parts:
                assert tmp_path.resolve() in (tmp_path / part.path).resolve().parents
