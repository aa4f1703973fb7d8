"""TSVs, labelled files, TOML and client logs: the right content, or a clear error."""

import csv
import gzip
import io
import math
from contextlib import suppress
from unittest import mock

from support.fuzzing import damaged_bytes, fuzz
from support.workspace import REPOSITORY

from recqual.analysis import tsv
from recqual.analysis.client_log import read_client_log
from recqual.analysis.errors import InputError
from recqual.analysis.labelled import read_labelled
from recqual.analysis.records import RecordError, check_records, parse_record
from recqual.analysis.spreadsheet_marks import spreadsheet_marks
from recqual.core.config.configuration import configure
from recqual.core.config.family import load_family
from recqual.worker.features import Feature

RECORDS = ["g=0.25;t=17,409,52", "g=-1.5", "t=12;s=中 文", 's=a"b', "b=-_8=;t=1,2"]
FEATURES = [
    Feature("g", "float"),
    Feature("t", "id", "slots", slots=3, buckets=600),
    Feature("s", "string"),
    Feature("b", "bytes"),
]
LOGS = sorted((REPOSITORY / "tests/data/brpc").glob("client_*.log"))
TOML_VALUES = [
    *(b"0", b"-1", b"1.5", b"nan", b"1e308", b"9" * 30, b"true", b'""', b'"\\u0000"', b'"a b"'),
    *(b"[]", b"[[]]", b'[""]', b"[1, 0]", b"{}", b"{ a = 1 }", b"[{ a = 1 }]", b"2026-01-01"),
]


def saved(random):
    """Records and labels, with the file of a random mix of all the ways to save them."""
    count = random.randint(3, 9)
    records, labels = random.choices(RECORDS, k=count), random.choices("01", k=count)
    has_header = random.random() < 0.7
    columns = {"model_input": records, "label": labels, "id": range(2, count + 2)}
    names = list(columns)[: random.randint(2, 3)]
    random.shuffle(names)
    rows = [list(row) for row in zip(*(columns[name] for name in names), strict=True)]
    if has_header:
        title = random.choice([[], [["My export, seed=1"], []]])
        rows = [*title, list(map(random.choice([str, str.upper, str.title]), names)), *rows]
    text = io.StringIO()
    end = random.choice(["", "", " ", "\t", " \t"]) + random.choice(["\n", "\r\n", "\r", "\n\n"])
    quoting = random.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    for row in rows:
        csv.writer(text, delimiter="\t", quoting=quoting, lineterminator="").writerow(row)
        text.write(end)
    data = text.getvalue().encode(random.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))
    data = gzip.compress(data, mtime=0) if random.random() < 0.2 else data
    return [record.encode() for record in records], list(map(int, labels)), data


@fuzz(150)
def test_any_way_of_saving_gives_the_same_records_and_labels(tmp_path, random):
    records, labels, data = saved(random)
    (path := tmp_path / "a.tsv").write_bytes(data)
    assert list(tsv.Records(path)) == records
    labelled = read_labelled(path)
    assert (labelled.records, labelled.labels("label").tolist()) == (records, labels)


def outcome(path):
    try:
        found = tsv.Records(path)
    except InputError as error:
        return str(error)
    return [(found.place(row), each) for row, each in enumerate(found)], found.is_canonical


@fuzz(200)
def test_a_damaged_tsv_reads_alike_at_once_and_by_line(tmp_path, random):
    plain = "id\tmodel_input\n" + "".join(f"7\t{each}\n" for each in random.choices(RECORDS, k=6))
    data = damaged_bytes(random, random.choice([saved(random)[2], plain.encode()]))
    (path := tmp_path / "a.tsv").write_bytes(data)
    with mock.patch.object(tsv, "_READ_BYTES", random.choice([1, 40, 1 << 20])):
        at_once = outcome(path)
    with mock.patch.object(tsv, "find_spans", return_value=None):
        assert outcome(path) == at_once
    with suppress(InputError):
        records, good = tsv.Records(path), 0
        for record in records:
            with suppress(RecordError):
                good += bool(parse_record(record, FEATURES))
        assert check_records(records, FEATURES).bad_rows == len(records) - good
        assert all(mark.startswith(f"{path}:") for mark in spreadsheet_marks(records))
    with suppress(InputError):
        assert all(read_labelled(path).records)


def damaged_toml(random, name):
    data = (REPOSITORY / "tests/data/format-1" / name).read_bytes()
    if random.random() < 0.3:
        return damaged_bytes(random, data)
    lines = data.split(b"\n")
    at = random.choice([n for n, line in enumerate(lines) if b"=" in line or line[:1] == b"["])
    key, value = lines[at].partition(b"=")[0].strip(b"[] "), random.choice(TOML_VALUES)
    lines[at] = random.choice([key, key, key + b".a", key[:-1]]) + b" = " + value
    return b"\n".join(lines)


@fuzz(150)
def test_damaged_toml_loads_or_is_refused_by_its_name(tmp_path, random):
    for name, load in {
        "model.toml": lambda: load_family(tmp_path),
        "settings.toml": lambda: configure(tmp_path, {}, tmp_path / "settings.toml"),
    }.items():
        (tmp_path / name).write_bytes(damaged_toml(random, name))
        try:
            load()
        except InputError as error:
            message = str(error)
            assert name in message


@fuzz(150)
def test_a_damaged_client_log_adds_up_or_is_refused(random):
    text = damaged_bytes(random, random.choice(LOGS).read_bytes()).decode(errors="replace")
    with suppress(InputError):
        log = read_client_log(text)
        assert log.success + log.failure == log.total >= log.dropped >= 0
        assert math.isfinite(log.duration_s + log.avg_latency_us + log.p99_latency_us)
