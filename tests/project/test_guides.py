"""Every command of the guides, as it is written, on a small model and a short budget."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from support.needs import need
from support.sshd import Machines
from support.workspace import BIN, REPOSITORY, Workspace

pytestmark = pytest.mark.slow

QUICK = """duration = 1
warmup = 0.2
budget = 10
retries = 0
timeout_ms = 20000
traces = 3
profile_duration = 0.5
"""
# A calibrated load would become an overload when another test starts beside it.
LIGHT = f"{QUICK}qps = [20]\n"
EXPORT = """
import tensorflow.compat.v1 as tf
with tf.Graph().as_default(), tf.Session() as session:
    item = tf.placeholder(tf.int64, [None], "item")
    vectors = tf.gather(tf.get_variable("items", [500, 8]), item)
    score = tf.sigmoid(tf.matmul(vectors, tf.get_variable("weights", [8, 1])))
    session.run(tf.global_variables_initializer())
    tf.saved_model.simple_save(session, "exports/ranker", {"item": item}, {"score": score})
"""


def follow(guide, workspace, settings=QUICK, env=None):
    page = (REPOSITORY / "docs" / f"{guide}.md").read_text()
    workspace.configure(settings + "".join(re.findall(r"(?s)```toml\n(.*?)```", page)))
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", page)).replace("\\\n", "")
    env = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")} | (env or {})
    env |= {"PATH": f"{BIN}:{env['PATH']}", "GITHUB_STEP_SUMMARY": "job.md"}
    assert script
    for line in script.splitlines():
        done = subprocess.run(line, shell=True, cwd=workspace.root, env=env, capture_output=True)
        # So short a run may leave a target undecided.
        has_target = re.search("--gate|--baseline-run|--cpu-target", line)
        said = (done.stdout + done.stderr).decode()[-3000:]
        assert done.returncode in ((0, 10) if has_target else (0,)), f"{line}\n{said}"


def test_prove_an_optimisation(workspace):
    need(shutil.which("g++"), "g++ is not installed")
    own = "examples/sparse_product"
    shutil.copytree(REPOSITORY / own, workspace.root / own, ignore=shutil.ignore_patterns("build"))
    workspace.configure(LIGHT)
    settings, quick = workspace.root / own / "recqual.toml", workspace.root / "recqual.toml"
    settings.write_text(settings.read_text().replace("format = 1\n", quick.read_text()))
    follow("prove-an-optimisation", workspace, LIGHT)
    assert len(list(workspace.root.glob("reports/runs/*/summary.md"))) == 3


def test_compare_two_machines(workspace, tmp_path):
    machines = Machines(tmp_path / "machines", ["arm", "x86"], workspace.root)
    try:
        follow("compare-two-machines", workspace, env=machines.env)
    finally:
        machines.stop()
    assert "CPU per record" in (workspace.root / "machines.md").read_text()


def test_twin_a_production_graph(tmp_path):
    workspace = Workspace(tmp_path, small=False)
    subprocess.run([sys.executable, "-c", EXPORT], cwd=tmp_path, check=True, capture_output=True)
    rows = "".join(f"{n},{n * n % 500}\n" for n in range(2000))
    workspace.write("production.csv", f"id,item\n{rows}")
    follow("twin-a-production-graph", workspace, LIGHT)
    assert (tmp_path / "modelzoo/ranker/cases/production.toml").is_file()


def test_serve_your_own_export(tmp_path):
    workspace = Workspace(tmp_path, small=False)
    make = [sys.executable, REPOSITORY / "benchmarks/programs/exports.py", ".", "64", "dcn"]
    subprocess.run(make, cwd=tmp_path, check=True, capture_output=True)
    shutil.copytree(tmp_path / "dcn", tmp_path / "exports/ranker")
    # Whether oneDNN is worse on so small a model depends on the CPU.
    follow("serve-your-own-export", workspace, f"{LIGHT}margin = 60\n")
    reports = [
        json.loads(each.read_text()) for each in sorted(tmp_path.glob("reports/runs/*/report.json"))
    ]
    assert [each["scores"] for report in reports for each in report["vetted"]] == ["match"] * 4
    gated = [each for report in reports for each in report["comparisons"] if each["gate_verdict"]]
    assert [each["candidate"] for each in gated] == ["dnn", "ort"]


def test_gate_in_ci(tmp_path):
    workspace = Workspace(tmp_path)  # with builds of its own, since the guide removes them
    follow("gate-in-ci", workspace, LIGHT)
    assert "| **candidate** | baseline |" in (tmp_path / "job.md").read_text()
    assert "In 3 runs" in (tmp_path / "history.html").read_text()
