"""Whole runs gated on an earlier one, against servers with a known cost."""

import shutil

from support.modes import modes, own_wd_dcn

QUICK = ["--duration=0.4", "--warmup=0", "--batch=2", "--timeout-ms=20000"]


def costing(**cpu_ms):
    servers = {k: {"scores_from_g": True, "cpu_ms_per_record": v} for k, v in cpu_ms.items()}
    return modes(**servers)


def test_a_regression_fails_and_the_same_server_does_not(workspace):
    own_wd_dcn(workspace)
    workspace.configure(costing(same=18, changed=6))
    selected = ["-m", "serving", "--mode=same,changed", "--repeat=3", "--retries=0"]
    accepted = workspace.pytest(*selected, *QUICK)
    assert accepted.exit_code == 0, accepted.output
    shutil.move(accepted.folder, workspace.root / "accepted")

    other = shutil.copytree(workspace.root / "accepted", workspace.root / "other") / "record.jsonl"
    other.write_text(other.read_text().replace('"work": "', '"work": "other-'))
    refused = workspace.pytest(*selected, "--baseline-run=other")
    assert refused.exit_code == 4
    assert "Model wd_dcn: made from other settings" in refused.output
    assert not list(workspace.root.glob("reports/runs/*"))

    workspace.configure(costing(same=18, changed=18))
    run = workspace.pytest(*selected, "--baseline-run=accepted")
    report, name = run.report, "test_against_the_baseline_run[wd_dcn-usual-{}]"
    assert run.exit_code == 1, run.output
    assert run.checks()[name.format("changed")]["verdict"] == "failed"
    assert run.checks()[name.format("same")]["verdict"] in ("passed", "inconclusive")

    (baseline,) = report["baseline_runs"]
    against = [each for each in report["comparisons"] if each["baseline_run"] == baseline["run_id"]]
    ratios = {each["candidate"]: each["ratio"] for each in against if each["headline"]}
    assert ratios["same"] < 1.5 < 2 < ratios["changed"] < 4
    loads = {(each["load_source"], each["batch"]) for each in report["measurements"]}
    assert loads == {(f"the load of run {baseline['run_id']}", "2")}
    differing = [(each["mode"], each["name"]) for each in baseline["set_up_differences"]]
    assert differing == [("changed", "server command")]
    assert f"Against run {baseline['run_id']}" in run.output
    page = (run.folder / "report.html").read_text()
    assert f"Against run <code>{baseline['run_id']}</code>" in page
