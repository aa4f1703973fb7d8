"""Strings cross the C API in two ways: as 1.15 lays them out, and as today's TensorFlow does."""

import subprocess
import sys

import pytest

from recqual.core.config.workspace import Workspace
from recqual.hosts.staging import stage_worker

SCRIPT = r"""
import sys
from recqual.worker.runtime import import_tensorflow
tf = import_tensorflow().compat.v1
from recqual.worker.legacy import CModel
with tf.Graph().as_default(), tf.Session() as session:
    records = tf.placeholder(tf.string, [None])
    outputs = {"both": tf.stack([records, records + "!"], 1), "bytes": tf.strings.length(records)}
    tf.saved_model.simple_save(session, sys.argv[1], {"model_input": records}, outputs)
sent = [b"", b"a\0\xff\0", b"long" * 5000]
found = CModel(sys.argv[1]).predict(sent)
print(found["both"].tolist() == [[each, each + b"!"] for each in sent], found["bytes"].tolist())
"""


@pytest.mark.parametrize("is_legacy", [True, False])
def test_any_bytes_go_in_and_come_out(request, tmp_path, is_legacy):
    python = request.getfixturevalue("legacy_python") if is_legacy else sys.executable
    done = subprocess.run(
        [python, "-B", "-c", SCRIPT, tmp_path / "导出 1"],
        cwd=stage_worker(Workspace(tmp_path)),
        capture_output=True,
        text=True,
    )
    assert done.stdout == "True [0, 4, 20000]\n", done.stderr[-3000:]
