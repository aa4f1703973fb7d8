"""A tiny family whose files each hold a number. The fake server's `scores_from_g` is its model."""

import textwrap

from recqual.core.config.configuration import configure
from recqual.core.config.family import load_family
from recqual.hosts.host import Host

MODEL = """format = 1
[features.g]
type = "float"
[cases.usual]
rows = 6
[contract]
batch = 2
"""
NETWORK = """from recqual.worker.model.inputs import padded
from recqual.worker.model.variables import normal
def build(inputs, settings, training):
    return {"score": 0.5 + padded(inputs["g"]) / 4 + 0 * normal("unused", [1], 1)}
"""
REFERENCE = """import numpy as np
def scores(weights, records, family):
    return {"score": 0.5 + np.array([record["g"] for record in records]) / 4}
"""
# What a test adds begins on line 4.
HEAD = "from recqual import Benchmark\n\nclass Numbers(Benchmark):\n"
READS = """
suffixes = (".txt",)
def request(self, raw):
    return f"g={float(raw)}"
def generate(self, folder, count, seed):
    for n in range(count):
        (folder / f"{n}.txt").write_text(f"0.{n}{seed}")
"""


def benchmark_py(*bodies):
    return HEAD + "".join(textwrap.indent(textwrap.dedent(b).lstrip("\n"), "    ") for b in bodies)


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def write_family(root, source):
    files = {"model.toml": MODEL, "network.py": NETWORK, "reference.py": REFERENCE}
    return write_files(root / "modelzoo/numbers", files | {"benchmark.py": source})


def family_with(root, *bodies):
    return load_family(write_family(root, benchmark_py(*bodies)))


def host_in(root, recorded=None, run="run", **options):
    record = ([] if recorded is None else recorded).append
    return Host(configure(root, options), root / run, record)
