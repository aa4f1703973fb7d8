"""Real exports whose faults could hide behind a tie, a large output, a mask or a batch size."""

import pytest
from support.workspace import Workspace

pytestmark = pytest.mark.slow


def search(tmp_path, outputs, model, modes, *more, toml=""):
    workspace = Workspace(tmp_path / "work space", small=False)
    tables = (f'[modes.{m}]\nsaved_model = "{outputs / m}"\n' for m in modes if m != "baseline")
    workspace.configure("".join(tables) + toml)
    given = f"--saved-model={outputs / model}", f"--requests={outputs}/traffic.csv"
    run = workspace.pytest("-m=parity", *given, f"--mode={','.join(modes)}", *more)
    return run, {each["mode"]: each for each in run.report["vetted"]}


def test_a_wrong_last_id_of_a_top_k_is_not_taken_for_a_tie(tmp_path, outputs):
    modes = ["baseline", "top_of_rare_rows", "top_of_last_row"]
    run, vetted = search(tmp_path, outputs, "top", modes, "--batch=1")
    assert [vetted[m]["scores"] for m in modes[::2]] == ["match", "wrong"], run.output
    assert vetted["top_of_rare_rows"]["scores"] == "not checked"
    assert {each["mode"] for each in run.checks("inconclusive").values()} == {"top_of_rare_rows"}
    assert [vetted[m]["from_first_mode"] for m in modes[1:]] == [None, None]


def test_each_output_is_held_to_its_own_tolerance(tmp_path, outputs):
    wrong = ["wrong_ctr", "unmasked", "wrong_class"]
    accept = "accept = { top_k = 10, agreement = 0.9 }\n"  # of the last mode
    run, vetted = search(tmp_path, outputs, "heads", ["baseline", *wrong], toml=accept)
    assert [each["scores"] for each in vetted.values()] == ["match", *["wrong"] * 3], run.output
    assert vetted["baseline"]["distinct_records"] == vetted["baseline"]["of_records"]
    assert "`logit`" in vetted["unmasked"]["remark"]
    failed = [each for each in vetted["wrong_class"]["criteria"] if each["verdict"] == "failed"]
    assert [(each["output"], each["value"]["value"]) for each in failed] == [("class", 0)]


def test_a_batch_size_outside_the_load_does_not_excuse_refusing_an_edge(tmp_path, outputs):
    run, vetted = search(tmp_path, outputs, "heads", ["refusing"], "--batch=64")
    assert (run.exit_code, vetted["refusing"]["scores"]) == (1, "wrong"), run.output
    assert "`user`" in run.report["divergences"][0]["about"]
