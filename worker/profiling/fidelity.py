"""Time a twin and its original on the same records, and how long each takes to read them in."""

from __future__ import annotations

import csv
import gc
import io
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence
from urllib.parse import unquote_to_bytes

import numpy as np
import tensorflow.compat.v1 as tf

from recqual.worker.answers import give, questions, read_records
from recqual.worker.loading import LoadedModel, load_session
from recqual.worker.profiling import parts

_TRACES = 5

Spec = Mapping[str, Any]  # as builders/twin/original.py describes an input or a field


def main(argv: list[str]) -> int:
    return give(_answers(*argv))


def _answers(twin_path: str, path: str, pool_file: str, out: str) -> Iterator[dict[str, Any]]:
    plan, pool = next(questions()), read_records(pool_file)
    twin, (original, _) = LoadedModel(twin_path), load_session(path)
    size = plan["batch"]
    batches = [pool[at : at + size] for at in range(0, len(pool), size)]
    feeds = [_feed(twin, plan["inputs"], batch) for batch in batches]
    with original.graph.as_default():
        # Feeding tensors takes time, as does the original's own parser, if it can run by itself.
        intake = plan["parsers"] or [tf.no_op().name]
    calls = parts.twin_calls(twin, batches)
    calls["original"] = parts.call(original, feeds, plan["outputs"])
    calls["intake"] = parts.call(original, feeds, run=intake)
    if plan["is_whole"]:
        del calls["parser"], calls["intake"]
    gc.freeze()
    times = {"parser": 0.0, "intake": 0.0, **parts.mean_us(calls, plan["seconds"])}
    options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
    for number in range(1 + _TRACES if plan["is_traced"] else 0):
        trace, at = tf.RunMetadata(), number % len(batches)
        original.run(plan["outputs"], feeds[at], options, trace)
        traces = {
            "original": trace.SerializeToString(),
            "twin": twin.predict_traced(batches[at])[1],
        }
        for side, content in traces.items() if number else ():  # the first meets cold kernels
            Path(out, f"{side}-{number}.runmeta.pb").write_bytes(content)
    yield times


def _feed(twin: LoadedModel, inputs: Sequence[Spec], batch: Sequence[bytes]) -> dict[str, Any]:
    """The twin's own parser makes each tensor, and the original gets its own words in them."""
    shared = [each["tensor"] for each in inputs if each["kind"] == "shared"]
    feed = dict(zip(shared, map(np.asarray, twin.fetch(shared, batch))))
    rows = [dict(f.partition(b"=")[::2] for f in record.split(b";")) for record in batch]
    for each in inputs:
        if each["kind"] == "shared" and each["words"]:
            feed[each["tensor"]] = _with_own_words(each, feed[each["tensor"]])
        elif each["kind"] == "unused":
            shape = [len(batch) if size < 0 else size for size in each["shape"][:1]]
            shape += [abs(size) for size in each["shape"][1:]]
            dtype = tf.as_dtype(each["dtype"])
            feed[each["tensor"]] = np.full(
                shape, b"" if dtype == tf.string else 0, dtype.as_numpy_dtype
            )
        elif each["kind"] != "shared":
            pack = _csv_line if each["kind"] == "CSV" else _example
            feed[each["tensor"]] = np.array([pack(each, row) for row in rows], object)
    return feed


def _with_own_words(spec: Spec, values: np.ndarray) -> np.ndarray:
    separator = (spec["separator"] or "").encode()

    def own(value: Any) -> Any:
        if not isinstance(value, bytes):
            text = f"{value:.6g}" if isinstance(value, float) else str(value)
            return spec["words"].get(text, value)
        words = value.split(separator) if separator else [value]
        return separator.join(_own_word(spec, word) for word in words)

    found = np.array([own(each) for each in values.ravel().tolist()], object)
    return found.astype(values.dtype).reshape(values.shape)


def _own_word(spec: Spec, word: bytes) -> bytes:
    text = word.decode("latin-1")
    return bytes(spec["words"].get(text, text), "latin-1")


def _values(field: Spec, row: Mapping[bytes, bytes]) -> list[Any]:
    text = row.get(field["feature"].encode()) if field["feature"] else b""
    values = text.split(b",") if text else []
    if field["is_escaped"]:
        values = list(map(unquote_to_bytes, values))
    values = [_own_word(field, each) for each in values]
    if field["separator"] is not None:
        values = [field["separator"].encode().join(values)]
    is_text = field["dtype"] == "string"
    missing = -len(values) % field["step"] if values or field["is_open"] else field["step"]
    values += [b"" if is_text else b"0"] * missing
    return values if is_text else list(map(float if "float" in field["dtype"] else int, values))


def _example(spec: Spec, row: Mapping[bytes, bytes]) -> bytes:
    """A tf.Example has the bytes of a SequenceExample without feature lists."""
    made = tf.train.SequenceExample()
    for field in spec["fields"]:
        values, step = _values(field, row), field["step"]
        kind = {"string": "bytes_list", "int64": "int64_list"}.get(field["dtype"], "float_list")
        if field["is_feature_list"]:
            steps = made.feature_lists.feature_list[field["key"]].feature
            for at in range(0, len(values), step):
                getattr(steps.add(), kind).value.extend(values[at : at + step])
        elif values:
            getattr(made.context.feature[field["key"]], kind).value.extend(values)
    return bytes(made.SerializeToString())


def _csv_line(spec: Spec, row: Mapping[bytes, bytes]) -> bytes:
    cells = (_values(field, row)[0] for field in spec["fields"])
    line = io.StringIO()
    writer = csv.writer(line, delimiter=spec["delimiter"], lineterminator="")
    writer.writerow(cell.decode() or "0" if isinstance(cell, bytes) else cell for cell in cells)
    return line.getvalue().encode()
