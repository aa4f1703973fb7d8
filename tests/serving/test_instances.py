"""A whole machine: pinned servers, each with its own clients, over one window."""

import dataclasses
import os
import re
from itertools import islice

import numpy as np
import pytest
from support.modes import modes, own_wd_dcn
from support.workspace import Workspace

from recqual.analysis.batches import Batches
from recqual.core.config.configuration import configure
from recqual.core.config.placing import share_out
from recqual.core.config.selection import select
from recqual.core.config.values import cpu_list, cpu_set
from recqual.core.errors import InputError
from recqual.core.results.record import Record
from recqual.reports.notes.sections import sections
from recqual.serving.client.result import LoadResult
from recqual.serving.client.schedule import Plan
from recqual.serving.collectors.latency import why_invalid
from recqual.serving.load.figures import by_instance, load_figures, merge

CPUS = sorted(os.sched_getaffinity(0))
QUICK = ["--duration=1", "--warmup=0.1", "--batch=1-3", "--timeout-ms=20000", "--retries=0"]


@pytest.fixture
def two_sockets(tmp_path):
    """Four cores of two threads, numbered as Linux does, and a node that is memory alone."""
    for node, cpus in enumerate(["0-1,4-5", "2-3,6-7", ""]):
        (tmp_path / f"node/node{node}").mkdir(parents=True)
        (tmp_path / f"node/node{node}/cpulist").write_text(f"{cpus}\n")
    for cpu in range(8):
        (folder := tmp_path / f"cpu/cpu{cpu}/topology").mkdir(parents=True)
        (folder / "thread_siblings_list").write_text(f"{cpu % 4},{cpu % 4 + 4}\n")
    return tmp_path


@pytest.mark.parametrize(
    ("cpus", "instances", "shares"),
    [
        ("0-7", "per-numa", [("0-1,4-5", "0"), ("2-3,6-7", "1")]),
        ("2-3", "per-numa", [("2-3", "1")]),
        ("0-7", 4, [("0,4", "0"), ("1,5", "0"), ("2,6", "1"), ("3,7", "1")]),
        ("0-6", 2, [("0-1,4", "0"), ("2,5-6", None)]),
    ],
)
def test_instances_keep_to_their_cores_and_nodes(two_sockets, cpus, instances, shares):
    found = share_out(cpu_set(cpus), instances, two_sockets)
    assert [(cpu_list(own), node) for own, node in found] == shares


def test_more_instances_than_cpus_are_refused_at_once(tmp_path):
    with pytest.raises(InputError, match=r"--instances: baseline needs a CPU for each of \d+"):
        select(configure(tmp_path, {"instances": str(len(CPUS) + 1)}), contract_alone=False)


@pytest.mark.parametrize("poisson", [False, True])
def test_the_shares_of_a_load_add_up_to_it(poisson):
    def requests(plan):
        return list(zip(plan.due_times(), plan.batches(97), strict=False))

    whole = Plan(10, 100, 1, 1, Batches.read("1-9"), (7, 0), poisson)
    shares = [dataclasses.replace(whole, share=(index, 3)) for index in range(3)]
    assert sorted(each for share in shares for each in requests(share)) == requests(whole)
    assert len(requests(whole)) == 1000
    (row, size), (next_row, _) = islice(whole.batches(97), 2)
    assert next_row == row + size


def result(latency_us, started_at=0.0):
    count = len(latency_us)
    return LoadResult(
        *(np.arange(count) / count, np.zeros(count), np.array(latency_us, float)),
        *(np.zeros(count, np.uint8), np.ones(count, int), np.zeros(count, int)),
        *(started_at, 0, 1, 1, 2 * count, 1000, 0, 0.1, {}, 0, []),
    )


def test_the_total_is_of_merged_latencies_and_no_average_of_percentiles():
    total = merge([result([10] * 100), result([10] * 97 + [900] * 3)], instances=2)
    p99s = [load_figures([part])["latency_us"].p99 for part in by_instance(total, 2)]
    assert p99s == [10, 900]
    assert load_figures([total])["latency_us"].p99 == 900
    assert load_figures([total])["actual_qps"] == 200


@pytest.mark.parametrize(("late_s", "is_void"), [(0.05, False), (0.3, True)])
def test_windows_that_lie_apart_are_void(late_s, is_void):
    total = merge([result([10] * 100), result([10] * 100, late_s)], instances=2)
    why = why_invalid(total)
    assert ("not loaded over the same window" in (why or "")) == is_void


@pytest.fixture(scope="module")
def run(tmp_path_factory, shared_builds):
    if len(CPUS) < 2:
        pytest.skip("two instances need two CPUs")
    workspace = Workspace(tmp_path_factory.mktemp("machine"), shared_builds)
    own_wd_dcn(workspace)
    pinned = f'cpus = "{CPUS[0]},{CPUS[1]}"'
    workspace.configure(modes(m={"scores_from_g": True, "cpu_ms_per_record": 1, "toml": pinned}))
    arguments = ("--mode=m", "--qps=22", "--instances=2", "--client-processes=2")
    return workspace.pytest("-m", "serving", *QUICK, *arguments)


def test_each_instance_and_the_total_are_reported(run):
    (total,) = run.report["points"]
    parts = total["instances"]
    assert [(each["cpus"], each["success"]) for each in parts] == [(str(c), 11) for c in CPUS[:2]]
    assert [each["cpu"]["quota_cores"] for each in parts] == [1, 1]
    assert (total["success"], total["cpu"]["quota_cores"], total["outputs_checked"]) == (
        22,
        2,
        True,
    )
    assert total["latency_us"]["p99"] == max(each["latency_us"]["p99"] for each in parts)
    cores = [each["cpu"]["cores_mean"] for each in parts]
    assert min(cores) > 0
    assert total["cpu"]["cores_mean"] == pytest.approx(sum(cores))
    assert "Memory node" in run.output
    assert 'id="instances"' in (run.folder / "report.html").read_text()


def test_the_notes_give_each_process_under_the_result(run):
    (text,) = sections(Record.read(run.folder)).values()
    roles = re.findall(r"^  (\w+ \d), exit code 0:", text, re.MULTILINE)
    assert roles == ["Server 1", "Server 2", *(f"Client {number}" for number in range(1, 5))]


def test_all_clients_share_one_window_and_one_schedule(run):
    merged = run.folder / run.report["measurements"][0]["requests_file"]
    clients = [LoadResult.load(path) for path in merged.parent.glob("client-*/requests.npz")]
    assert len(clients) == 4
    assert len({each.started_at for each in clients}) == 1
    assert LoadResult.load(merged).due_s == pytest.approx(np.arange(22) / 22)
