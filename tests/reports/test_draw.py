import json
import os
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest
from support import records
from support.records import check, qualification, write_run

from recqual.core.errors import InputError
from recqual.core.results.entries import Latency, Planned
from recqual.core.results.record import RECORD_FILE
from recqual.reports.draw import draw

REPORTS = ["junit.xml", "report.html", "report.json"]
LOST = "qualification/test_serving.py::test_lost[wd_dcn]"


def read_json(folder):
    return json.loads((folder / "report.json").read_text(), parse_constant=pytest.fail)


def read_suite(folder):
    return ET.parse(folder / "junit.xml").getroot().find("testsuite")


def properties(element):
    return {each.get("name"): each.get("value") for each in element.find("properties")}


@pytest.mark.parametrize(
    ("verdicts", "ending", "name", "code", "failures_errors_skips"),
    [
        (["passed", "skipped"], {}, "qualified", 0, (0, 0, 1)),
        (["passed", "failed"], {}, "failed", 1, (1, 0, 0)),
        (["passed", "error"], {}, "failed", 1, (0, 1, 0)),
        (["passed", "inconclusive"], {}, "inconclusive", 10, (0, 0, 1)),
        (["passed"], {"interruption": "Interrupted"}, "incomplete", 2, (0, 1, 0)),
        (["passed"], {"lost": [LOST]}, "incomplete", 2, (0, 1, 1)),
        (["passed"], {"killed": True}, "incomplete", 2, (0, 1, 0)),
        ([], {"killed": True}, "incomplete", 2, (0, 1, 0)),
        (["skipped"], {}, "incomplete", 4, (0, 1, 1)),
        ([], {}, "incomplete", 4, (0, 1, 0)),
    ],
)
def test_all_three_reports_give_the_verdict(
    tmp_path, verdicts, ending, name, code, failures_errors_skips
):
    write_run(tmp_path, [check(f"test_{each}", each) for each in verdicts], **ending)
    verdict = draw(tmp_path)

    assert (verdict.name, verdict.exit_code) == (name, code)
    report = read_json(tmp_path)
    assert (report["format"], report["verdict"], report["exit_code"]) == (1, name, code)
    assert report["reason"] == verdict.reason
    assert [each["verdict"] for each in report["checks"]] == verdicts
    suite = read_suite(tmp_path)
    counts = tuple(int(suite.get(kind)) for kind in ("failures", "errors", "skipped"))
    assert counts == failures_errors_skips
    assert int(suite.get("tests")) == len(suite.findall("testcase"))
    assert properties(suite)["verdict"] == name
    assert f"<h1>{name.capitalize()}</h1>" in (tmp_path / "report.html").read_text()


def test_json_holds_the_whole_record(tmp_path):
    write_run(tmp_path, [*qualification(), records.note("Shared cores.")], lost=[LOST])
    draw(tmp_path)
    report = read_json(tmp_path)

    assert report["checks"][0].keys() >= {"id", "host", "model", "case", "mode", "reason"}
    (measurement,) = report["measurements"]
    values = {"mean_latency": 5210, "p99_latency": 14_260, "cpu_per_record": 101}
    assert measurement == records.measurement(values=values).model_dump(exclude={"kind"})
    assert report["comparisons"] == []
    assert report["never_ran"] == [{"id": LOST, "host": "local"}]
    assert (report["run"]["started"], report["run"]["ended"]) == (records.STARTED, records.ENDED)
    assert report["run"]["settings"]["batch"] == {"value": "1-100", "source": "option"}
    for name in ("machines", "modes", "models", "data", "timelines", "notes", "commands"):
        assert len(report[name]) == 1, name


def test_json_holds_points_comparisons_and_every_window(tmp_path):
    entries = [records.bound(), records.measurement(purpose="probe")]
    write_run(tmp_path, [*qualification(modes=["baseline", "dnn"]), *entries])
    draw(tmp_path)
    report = read_json(tmp_path)

    (pair,) = report["comparisons"]
    fixed = ("model", "baseline", "candidate", "metric", "ratio", "low", "high", "verdict")
    values = ["wd_dcn", "baseline", "dnn", "cpu_per_record", 0.877, 0.85, 0.906, "better"]
    assert [pair[name] for name in fixed] == values
    counts = {"points": 2, "bounds": 1, "vetted": 2, "timeline_comparisons": 1, "measurements": 3}
    assert {name: len(report[name]) for name in counts} == counts


def test_what_is_not_a_number_is_null(tmp_path):
    unmeasured = records.measurement(latency_us=Latency(mean=777.0, p50=888.0))
    write_run(tmp_path, [unmeasured, records.model(training={"auc": 777.0})])
    record = tmp_path / RECORD_FILE
    record.write_text(record.read_text().replace("777.0", "NaN").replace("888.0", "Infinity"))
    draw(tmp_path)

    report = read_json(tmp_path)
    assert set(report["measurements"][0]["latency_us"].values()) == {None}
    assert report["models"][0]["training"] == {"auc": None}


def test_junit_tells_apart_what_pytest_calls_skipped(tmp_path):
    checks = [check("test_a", "skipped", log="seen once"), check("test_b", "inconclusive")]
    write_run(tmp_path, [*checks, check("test_c", "failed")], lost=[LOST])
    draw(tmp_path)
    skipped, inconclusive, failed, lost = read_suite(tmp_path).findall("testcase")

    assert properties(skipped)["verdict"] == "skipped"
    assert ["seen once" in log.text for log in skipped.findall("system-out")] == [True]
    assert properties(inconclusive)["verdict"] == "inconclusive"
    assert inconclusive.find("skipped").get("message").startswith("inconclusive: The reason")
    assert properties(lost)["verdict"] == "never ran"
    assert lost.find("skipped") is not None
    assert failed.get("name") == "test_c[wd_dcn]"
    assert failed.find("failure").text.endswith("reproduce: pytest --model wd_dcn -k test_c")


def test_junit_is_well_formed_whatever_the_text(tmp_path):
    odd = "<&>\x1b[31m\x00]]>"
    write_run(tmp_path, [check(verdict="failed", id=f"{odd}.py::t[{odd}]", reason=odd, log=odd)])
    draw(tmp_path)
    assert read_suite(tmp_path).find("testcase/failure").text.startswith("<&>#x1B[31m#x00]]>")


def test_one_check_on_two_hosts_is_two_cases(tmp_path):
    far = check(verdict="failed", host="far")
    write_run(tmp_path, [check(), Planned(host="far", checks=[far.id]), far])
    draw(tmp_path)
    cases = read_suite(tmp_path).findall("testcase")
    assert [(properties(case)["host"], properties(case)["verdict"]) for case in cases] == [
        ("local", "passed"),
        ("far", "failed"),
    ]
    assert len({(case.get("classname"), case.get("name")) for case in cases}) == 2


def test_times_are_the_runs(tmp_path):
    write_run(tmp_path, [check(), check("test_b", "error", duration_s=4.0)])
    draw(tmp_path)
    suite = read_suite(tmp_path)

    assert (suite.get("timestamp"), suite.get("time")) == (records.STARTED, "83.250")
    assert [case.get("time") for case in suite.findall("testcase")] == ["1.500", "4.000"]
    page = (tmp_path / "report.html").read_text()
    assert "generated on 2026-03-02 at 09:31:23 UTC" in page
    assert "The run took 1 min 23 s." in page


def test_a_resumed_run_adds_up_its_attempts_and_sets_earlier_attempts_aside(tmp_path):
    first = [
        records.measurement(repeat=1),
        records.measurement(purpose="confirmation", failure=7),
        check(verdict="error"),
    ]
    confirmed = [records.measurement(purpose="confirmation"), records.capacity()]
    later = [records.measurement(repeat=2), records.point(), *confirmed, check()]
    killed_attempt = [records.resumed(), records.resumed()]
    write_run(tmp_path, [*first, records.ended("Stopped"), *killed_attempt, *later])
    draw(tmp_path)
    report = read_json(tmp_path)

    assert (report["run"]["duration_s"], read_suite(tmp_path).get("time")) == (166.5, "166.500")
    assert [each["duration_s"] for each in report["run"]["sittings"]] == [83.25, None, 83.25]
    assert "over 2 min 46 s in 3 attempts" in (tmp_path / "report.html").read_text()
    assert [c["verdict"] for c in report["earlier_checks"] + report["checks"]] == [
        "error",
        "passed",
    ]
    assert [each["failure"] for each in report["measurements"]] == [0, 0, 0]
    assert [each["failure"] for each in report["earlier_measurements"]] == [7]
    assert report["validity"] == {
        "state": "valid, with doubts",
        "details": [
            "Failures or wrong scores before the run was resumed: the capacity of baseline."
        ],
    }


def test_a_folder_without_a_record_is_refused_and_left_alone(tmp_path):
    with pytest.raises(InputError, match="Name the folder of a run"):
        draw(tmp_path)
    assert list(tmp_path.iterdir()) == []


OUTER_CONFTEST = """
import os, pathlib
from recqual.reports.draw import draw

seen = []

def pytest_runtest_logreport(report):
    seen.append(report.nodeid)

def pytest_html_results_table_row(cells):
    cells[-1] = "<td>from the outer session</td>"

def pytest_sessionfinish():
    os.environ["PYTEST_PLUGINS"] = "no_such_plugin"
    draw(pathlib.Path(os.environ["RUN"]))
    print("SEEN", sorted(set(seen)))
"""


def test_drawing_inside_an_interrupted_session_changes_neither(tmp_path, capfd):
    alone, inside, project = tmp_path / "alone", tmp_path / "$HOME inside", tmp_path / "project"
    for folder in (alone, inside):
        write_run(folder, [*qualification(), check("test_b", "failed")])
    draw(alone)
    assert capfd.readouterr() == ("", "")

    project.mkdir()
    (project / "pytest.ini").write_text(
        "[pytest]\njunit_suite_name = outer\ninitial_sort = duration\nfilterwarnings = error\n"
    )
    (project / "conftest.py").write_text(OUTER_CONFTEST)
    (project / "test_outer.py").write_text(
        "def test_one(): pass\ndef test_two(): raise KeyboardInterrupt\n"
    )
    options = "--junitxml=outer.xml --junit-prefix=outer --html=outer.html --self-contained-html"
    outer = subprocess.run(
        [
            sys.executable,
            "-B",
            "-m",
            "pytest",
            "-p",
            "no:cacheprovider",
            "-p",
            "no:hypothesispytest",
        ],
        cwd=project,
        env=os.environ | {"RUN": str(inside), "PYTEST_ADDOPTS": options},
        capture_output=True,
        text=True,
    )

    assert outer.returncode == pytest.ExitCode.INTERRUPTED, outer.stdout + outer.stderr
    assert "SEEN ['test_outer.py::test_one', 'test_outer.py::test_two']" in outer.stdout
    assert "wd_dcn" not in (project / "outer.xml").read_text() + outer.stdout + outer.stderr
    assert len(list(project.iterdir())) == 5
    assert sorted(path.name for path in inside.iterdir()) == sorted(
        [RECORD_FILE, *REPORTS, "summary.md", "wd_dcn"]
    )
    for name in REPORTS:
        assert (inside / name).read_text() == (alone / name).read_text()


@pytest.mark.parametrize(
    ("reason", "ending"),
    [("x" * 600, "x…\n[truncated; "), ("x" * 400 + "\n" + "y" * 400, "x\n[+1 more line; ")],
)
def test_junit_shortens_a_long_message_and_keeps_it_whole_in_the_text(tmp_path, reason, ending):
    write_run(tmp_path, [check(verdict="failed", reason=reason, reproduce="")])
    draw(tmp_path)
    failure = read_suite(tmp_path).find("testcase/failure")
    assert failure.get("message").endswith(f"{ending}full report in element text]")
    assert failure.text == reason
