"""`pytest -m preflight`, as a user sees it."""

import re

from support.workspace import Workspace

SETTINGS = """
[modes.plain]
[modes.wide]
threads = "9999x1"
[modes.kdnn]
server = ["/no/predictor_server"]
[modes.typo]
base = "dn"
[modes.boxed]
container = "infer"
[containers.infer]
image = "infer:v1"
optional = true
"""


def test_each_mode_is_ready_blocked_or_skipped_and_nothing_is_built(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.configure(SETTINGS)
    no_engine = {"DOCKER_HOST": f"unix://{tmp_path}/none"}
    run = workspace.finish(workspace.start("pytest", "-m", "preflight", env=no_engine))
    assert (run.exit_code, run.report["verdict"]) == (1, "failed"), run.output
    assert {each["subject"]: each["state"] for each in run.report["preflight"]} == {
        "machine": "ready",
        "mode plain": "ready",
        "mode wide": "ready",
        "mode kdnn": "blocked",
        "mode typo": "blocked",
        "mode boxed": "skipped",
        "build": "ready",
    }
    failed = {check["mode"]: check["reason"] for check in run.checks("failed").values()}
    assert "Correct `modes.kdnn.server`" in failed["kdnn"]
    assert "Did you mean" in failed["typo"]
    assert "no Docker engine answers" in run.checks()["test_the_mode_is_ready[boxed]"]["reason"]
    assert "warnings for mode wide: quota" in run.notes

    assert re.search(r"mode kdnn +blocked +server\n", run.output)
    assert re.search(r"mode plain +interpreter +ready +TensorFlow 2\.\d+", run.output)
    assert "Cannot run /no/predictor_server." in (run.folder / "report.html").read_text()
    # One TensorFlow start serves every mode that has that interpreter.
    assert [each["purpose"][:13] for each in run.report["commands"]] == ["TensorFlow in"]
    assert not (tmp_path / "modelzoo").exists()


def test_a_ready_machine_is_not_called_qualified(tmp_path):
    run = Workspace(tmp_path).pytest("-m", "preflight", "-k", "machine")
    assert (run.exit_code, run.report["verdict"]) == (0, "qualified"), run.output
    assert "READY  Of" in run.output
    assert "no model was checked" in run.report["reason"]
    assert "qualified" not in run.output.lower().replace(tmp_path.name, "")
    assert "<h1>Ready</h1>" in (run.folder / "report.html").read_text()


def test_a_default_run_has_no_preflight_and_no_legacy_clause(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.configure(SETTINGS)  # its faulty modes are not selected, and must not matter
    run = workspace.pytest("--collect-only", "-q")
    assert run.exit_code == 0, run.output
    assert "test_scores.py" in run.output
    assert not re.search(r"test_preflight|test_legacy", run.output)
