"""Both APIs from the staged worker, under TensorFlow 1.15 and its protobuf."""

import os
from contextlib import closing

from support.both_apis import serving
from support.needs import need

from recqual.core.config.workspace import Workspace
from recqual.hosts.staging import stage_worker
from recqual.serving.client.target import connect, target_of

EXPORT_AND_SERVE = """
import sys, tensorflow as tf
from recqual.worker.server.main import main
with tf.Session() as session:
    text = tf.placeholder(tf.string, [None])
    score = tf.strings.to_number(text) * 2
    tf.saved_model.simple_save(session, "old/2", {"model_input": text}, {"score": score})
sys.exit(main(["--model_path=old/2", *sys.argv[1:]]))
"""


def test_the_staged_worker_offers_both_apis(tmp_path):
    name = "RECQUAL_TEST_LEGACY_PYTHON"
    python = need(os.environ.get(name), f"set {name} to a Python with TensorFlow 1.15")
    env = os.environ | {"PYTHONPATH": str(stage_worker(Workspace(tmp_path)))}
    with serving([python, "-c", EXPORT_AND_SERVE], tmp_path / "log", cwd=tmp_path, env=env) as old:
        for scheme in ("http", "grpc"):
            with closing(connect(target_of(old.urls[scheme], "old", 2), 60)) as caller:
                assert caller.predict([b"1.5", b"4"])["score"].tolist() == [3, 8]
