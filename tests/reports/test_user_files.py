"""results.csv, results.md and metadata.txt."""

import csv

import pytest
from support import records
from support.records import point, write_run

from recqual.core.results.entries import Latency, Setting
from recqual.hosts.host import file_name
from recqual.reports.draw import draw
from recqual.reports.user_files import user_files

HEADER = (
    "mode,dnn,target_qps,actual_qps,total,success,failure,p99_latency_us,"
    "server_cpu_pct_avg,server_cpu_cores_avg,dropped,avg_latency_us\n"
)


def files(folder, entries, **settings):
    chosen = {name: Setting(value=value, source="option") for name, value in settings.items()}
    record = write_run(folder, entries, start={"settings": chosen})
    return {path.name: text for path, text in user_files(record)}


def column(written, name):
    return [row[name] for row in csv.DictReader(written["results.csv"].splitlines())]


def test_each_model_with_points_gets_its_three_files(tmp_path):
    entries = [
        records.mode(env={"TF_ENABLE_ONEDNN_OPTS": "0"}),
        point(),
        point(target_qps=350, cpu=None, failure=30, dropped=4, latency_us=Latency(mean=1e6)),
        point("a/b"),
        records.measurement("unfinished"),
    ]
    write_run(tmp_path, entries)
    draw(tmp_path)

    assert {path.name for path in tmp_path.glob("*/")} == {"wd_dcn", file_name("a/b")}
    assert (tmp_path / "wd_dcn/results.csv").read_text() == HEADER + (
        "baseline,false,120,119.8,1200,1200,0,14260,30.5,0.61,0,5210\n"
        "baseline,false,350,119.8,1200,1200,30,,,,4,1000000\n"
    )
    assert (tmp_path / "wd_dcn/metadata.txt").read_text() == (
        "model_name=wd_dcn\nwarmup_s=2\nduration_s=10\nthread_num=2\nclient_thread_num=1\n"
        "max_inflight=350\nrequest_batch_size=1-100\ncpu_quota_cores=2\n"
    )
    assert "| 14.3 (13.1 to 16.0) |" in (tmp_path / "wd_dcn/results.md").read_text()


@pytest.mark.parametrize(
    ("onednn", "flags", "dnn"),
    [
        ("1", [], "true"),
        ("1", ["--enable_kdnn=false"], "false"),
        ("0", ["--enable_kdnn", "--annc"], "true"),
        (None, ["--enable_kdnn", "false"], "false"),
        (None, ["--enable_kdnn=1", "--noenable_kdnn"], "false"),
        (None, [], ""),
    ],
)
def test_dnn_is_read_from_the_mode(tmp_path, onednn, flags, dnn):
    mode = records.mode(env={"TF_ENABLE_ONEDNN_OPTS": onednn} if onednn else {}, flags=flags)
    assert column(files(tmp_path, [mode, point()]), "dnn") == [dnn]


def test_metadata_follows_the_flags_and_settings_in_whole_numbers(tmp_path):
    entries = [records.mode(flags=["--thread_num", "16"]), point(batch="40", max_inflight=100)]
    text = files(tmp_path, entries, warmup=0.5, duration=2.5)["metadata.txt"]
    expected = "warmup_s=1 duration_s=3 thread_num=16 max_inflight=100 request_batch_size=40-40"
    assert set(text.split()) >= set(expected.split())


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ({"threads": "1x16"}, {"threads": "2x2"}, ["baseline@1x16", "baseline@2x2"]),
        ({"threads": "1x16"}, {"mode": "dnn", "threads": "2x2"}, ["baseline", "dnn"]),
        ({}, {"case": "long"}, ["baseline@usual", "baseline@long"]),
        ({}, {"host": "far"}, ["baseline@local", "baseline@far"]),
    ],
)
def test_a_mode_gains_only_what_tells_rows_apart(tmp_path, first, second, names):
    assert column(files(tmp_path, [point(**first), point(**second)]), "mode") == names


def test_what_is_no_result_is_left_out_and_named(tmp_path):
    entries = [
        point(),
        point(mode="xla", void="It compiled."),
        records.measurement(mode="late"),
        records.vetted(mode="old", scores="wrong", remark="41 differ."),
    ]
    written = files(tmp_path, entries)
    assert column(written, "mode") == ["baseline"]
    assert written["results.md"].splitlines()[-3:] == [
        "- Mode xla at 120 QPS: invalid. It compiled.",
        "- Mode late at 120 QPS: not finished.",
        "- Mode old: wrong scores. 41 differ.",
    ]


def test_users_text_stays_text(tmp_path):
    names = ["=1+1", "\t@a", "-b", 'a,"b"\n|<i>_c_']
    written = files(tmp_path, [point("m\nthread_num=9", name) for name in names])
    assert column(written, "mode") == ["'=1+1", "'@a", "'-b", 'a,"b" |<i>_c_']
    assert r'| a,"b" \|\<i\>\_c\_ |' in written["results.md"]
    assert len(written["metadata.txt"].splitlines()) == 8
