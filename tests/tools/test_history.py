import json

import numpy as np
import pytest
from support import records
from support.records import daily_run
from support.stored import STORED
from support.workspace import Workspace

from recqual.core.results.history import read_history


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """The machine gets 30% slower on day 8, and dnn loses its gain on day 14."""
    workspace, rng = Workspace(tmp_path_factory.mktemp("team")), np.random.default_rng(3)
    runs = workspace.root / "reports/runs"
    for day in range(20):
        cost, ratio = np.array([1.3 if day >= 8 else 1, 1 if day >= 14 else 0.9]) * rng.normal(
            1, 0.005, 2
        )
        daily_run(runs, day, cost, ratio, env={"A": "<b>new</b>" if day >= 8 else "old"})
    records.write_run(runs / "killed", [records.point()], killed=True)
    workspace.write("reports/runs/damaged/record.jsonl", "{\n")
    return workspace


def test_a_mode_is_followed_by_its_ratio_and_each_step_is_placed(team):
    found = json.loads(team.recqual("history", "reports/runs", "--json").output)
    series = {
        (s["mode"], s["baseline"]): s for s in found["series"] if s["metric"] == "cpu_per_record"
    }
    assert {
        key: [(c["run_id"], c["ratio"]) for c in s["changes"]] for key, s in series.items()
    } == {
        ("baseline", None): [("run-8", pytest.approx(1.3, rel=0.01))],
        ("dnn", "baseline"): [("run-14", pytest.approx(1 / 0.9, rel=0.01))],
    }
    assert [p["run_id"] for p in series["dnn", "baseline"]["points"]] == [
        f"run-{n}" for n in range(20)
    ]
    assert [each["reason"][:19] for each in found["passed_over"]] == [
        "record.jsonl:1: thi",
        "it is unfinished",
    ]


def test_the_page_says_what_changed_as_text(team):
    run = team.recqual("history")
    assert "In 20 runs, figures stepped at 2 runs." in run.output
    page = (team.root / "reports/runs/history.html").read_text()
    assert "$A: old → &lt;b&gt;new&lt;/b&gt;" in page
    assert page.count('class="divider"') == 2


def test_only_alike_work_on_one_machine_shares_a_series(tmp_path):
    changes = [{}, {"work": "new", "work_by_text": "w"}, {"work": "other"}, {"host_cpu": "Other"}]
    for day, change in enumerate(changes):
        daily_run(tmp_path, day, **change)
    found = read_history([tmp_path, tmp_path / "run-0"]).series
    days = [[f.run_id for f in s.figures] for s in found if s.topic.metric == "cpu_per_record"]
    assert days == [["run-0", "run-1"], ["run-2"], ["run-3"]]


def test_released_runs_are_read():
    found = read_history([STORED])
    assert {"cpu_per_record", "p99_latency", "capacity"} <= {s.topic.metric for s in found.series}
    assert [folder.name for folder in found.passed_over] == ["alone-run"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nowhere"], "nowhere is not a folder"),
        (["reports/runs/killed"], "it is unfinished"),
        (["--out=a.txt"], "ends in .html"),
        (["--out=reports/runs/run-1/report.html"], "is in a run's folder"),
    ],
)
def test_wrong_usage(team, arguments, said):
    run = team.recqual("history", *arguments)
    assert (run.exit_code, said in run.output) == (4, True), run.output
