"""Every trained family builds in a real TensorFlow 1.15, as on users' training machines."""

import base64
import json
import re
import shutil
import subprocess

import pytest

from recqual.analysis.graph import read_graph
from recqual.analysis.records import parse_record
from recqual.analysis.variables import read_weights
from recqual.builders.model import build_job
from recqual.builders.tsv import draw_records
from recqual.core.config.family import PACKAGED_ZOO, load_family
from recqual.core.config.modes import REPEATABLE
from recqual.core.config.workspace import Workspace
from recqual.hosts.staging import stage_worker
from recqual.qualification.scores import first_difference
from recqual.serving.parity.comparing import proves_nothing
from recqual.worker.brpc.scores import unpack_outputs

NAMES = sorted(
    path.parent.name
    for path in PACKAGED_ZOO.glob("*/model.toml")
    if "[training]" in path.read_text()
)
# One process for all: the worker's build job, then its C loader.
SCRIPT = """
import base64, gc, json, sys
gc.disable()
from recqual.worker.runtime import import_tensorflow
assert import_tensorflow().__version__.startswith("1.15.")
from recqual.worker import legacy
from recqual.worker.model import build, training
training._HELD_OUT_RECORDS = 64
for job in json.load(sys.stdin):
    answer = build.run(job)
    records = list(map(base64.b64decode, job["records"]))
    answer.update(legacy.try_c_loader(job["out"] + "/saved_model/1", [records]))
    with open(job["out"] + "/answer.json", "w") as file:
        json.dump(answer, file)
"""


def first_two(run):
    return f"{{{run[1]}..{int(run[1]) + 1}}}"


def small(name, zoo):
    """The time goes with the nodes, so each run of features or experts is cut to two."""
    folder = shutil.copytree(PACKAGED_ZOO / name, zoo / name, ignore=lambda *_: ["result"])
    text = re.sub(r"\{(\d+)\.\.\d+\}", first_two, (folder / "model.toml").read_text())
    text = re.sub(r"(?m)^experts = \d+", "experts = 2", text)
    (folder / "model.toml").write_text(text)
    return load_family(folder, ["*.buckets=200", "steps=2"])


def records_of(family):
    return [each for case in family.cases for each in draw_records(family, case, 8)]


def build_all(python, families, folder):
    jobs = [
        build_job(family.declaration)
        | {"family": str(family.folder), "out": str(folder / family.name)}
        | {"records": [base64.b64encode(each).decode() for each in records_of(family)]}
        for family in families
    ]
    done = subprocess.run(
        [python, "-B", "-c", SCRIPT],
        input=json.dumps(jobs),
        cwd=stage_worker(Workspace(folder)),
        env=REPEATABLE,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.slow
def test_every_family_is_trained_and_has_its_ops_and_scores(legacy_python, tmp_path):
    families = [small(name, tmp_path / "zoo") for name in NAMES]
    assert len(families) >= 7
    build_all(legacy_python, families, tmp_path)
    for family in families:
        export = tmp_path / family.name / "saved_model/1"
        answer = json.loads((tmp_path / family.name / "answer.json").read_text())
        assert answer["training"]["loss_last"] != answer["training"]["loss_first"], family.name

        # 1.15 has other ops for some calls, such as Add for AddV2.
        counts, declared = read_graph(export).op_counts, family.declaration.contract.ops
        wanted = {op for op, count in declared.items() if count}
        assert {op for op in declared if counts.get(op)} == wanted, family.name

        assert "outputs" in answer, (family.name, answer)
        found = unpack_outputs(base64.b64decode(answer["outputs"][0]))
        parsed = [parse_record(record, family.features) for record in records_of(family)]
        wanted = family.module("reference").scores(read_weights(export), parsed, family)
        assert first_difference(found, wanted) is None, family.name
        assert proves_nothing(found, family.declaration.parity) is None, family.name
