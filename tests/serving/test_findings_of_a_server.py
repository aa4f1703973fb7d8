"""KDNN, which only a log shows, and memory that grows."""

import re

import pytest
from support.modes import modes

from recqual.core.config.configuration import configure
from recqual.core.config.modes import REPEATABLE
from recqual.core.config.selection import at_each_threads
from recqual.serving.activity import judge_activity

LOAD = ["-m", "serving", "--warmup=0.5", "--batch=2", "--retries=0", "--timeout-ms=20000"]


def mode(folder, name, toml=""):
    (folder / "recqual.toml").write_text(toml)
    return at_each_threads(configure(folder, {}), name)[0]


def test_kdnn_is_off_in_the_baseline_and_the_reference(tmp_path):
    environments = [mode(tmp_path, name).env for name in ("baseline", "xla", "kdnn")] + [REPEATABLE]
    assert [each["TF_ENABLE_KDNN_OPTS"] for each in environments] == ["0", "0", "1", "0"]


def test_kdnn_is_active_if_the_log_says_so(tmp_path):
    log = "I port.cc:153] KDNN custom operations are on. You may see slightly different results"
    assert judge_activity(mode(tmp_path, "kdnn"), [], [log])[0] is True


def test_kdnn_is_not_active_on_a_stock_tensorflow(workspace):
    run = workspace.pytest(*LOAD, "--mode=kdnn", "--qps=5", "--duration=1")
    assert run.exit_code == 1, run.output
    assert [each["active"] for each in run.report["vetted"]] == [False]
    assert run.report["measurements"] == []


@pytest.mark.parametrize(("table", "active"), [("flags = []", False), ("evidence = {}", None)])
def test_a_table_called_kdnn_needs_the_log_line_unless_it_lifts_that(tmp_path, table, active):
    own = mode(tmp_path, "kdnn", f"[modes.kdnn]\n{table}")
    assert judge_activity(own, [], ["a stock log"])[0] is active


@pytest.mark.slow
def test_a_leak_is_noted_with_its_rate_and_a_cache_that_fills_for_15_s_is_none(workspace):
    leaky = {"scores": False, "leak_kib": 512}
    workspace.configure(modes(cache=leaky | {"leak_until": 600}, leaky=leaky))
    run = workspace.pytest(*LOAD, "--mode=cache,leaky", "--qps=40", "--duration=3", "--repeat=1")
    assert all(each["memory_growth"] for each in run.report["measurements"])
    assert run.exit_code == 0, run.output
    ((name, kib),) = re.findall(r"(\w+) at 40 QPS: its memory grew .*? by (\d+) KiB", run.notes)
    assert (name, int(kib)) == ("leaky", pytest.approx(512, rel=0.2))
    assert "Memory grew all through the load: leaky." in run.report["validity"]["details"]
