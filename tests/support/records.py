"""Builders of sample run records. The figures in them are made up."""

from datetime import datetime, timedelta

import numpy as np

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results import entries as e
from recqual.core.results.record import Record, append

HOST = "local"
STARTED = "2026-03-02T09:30:00+00:00"
ENDED = "2026-03-02T09:31:23+00:00"


def started(**changes):
    values = {
        "run_id": "20260302-093000-ab12",
        "time": STARTED,
        "format": 1,
        "recqual_version": "0.1.0",
        "command": "pytest --model wd_dcn --batch 1-100",
        "workspace": "/srv/qualify",
        "settings": {
            "batch": e.Setting(value="1-100", source="option"),
            "duration": e.Setting(value=10.0, source="recqual.toml"),
            "warmup": e.Setting(value=2.0, source="default"),
            "timeout_ms": e.Setting(value=1000, source="default"),
            "qps": e.Setting(value=None, source="default"),
        },
    }
    return e.RunStarted(**values | changes)


def ended(interruption=None):
    return e.RunEnded(time=ENDED, duration_s=83.25, interruption=interruption)


def machine(host=HOST):
    return e.Machine(
        host=host,
        system="Linux 6.8.0",
        architecture="x86_64",
        cpu_model="Example CPU @ 2.60GHz",
        cpus=16,
        quota_cores=2.0,
        memory_bytes=32 * 2**30,
    )


def mode(name="baseline", **changes):
    runtime = e.Runtime(
        python="/srv/qualify/.venv/bin/python",
        python_version="3.12.3",
        tensorflow="2.22.0",
        tensorflow_path="/srv/qualify/.venv/lib/python3.12/site-packages/tensorflow",
    )
    return e.ModeUsed(
        **{"host": HOST, "mode": name, "server": "embedded", "runtime": runtime} | changes
    )


def feature(key, **changes):
    values = {
        "key": key,
        "role": 'deep ("trival") ids',
        "type": "id list",
        "count": "49 or 139 of 139",
        "buckets": 600_000,
        "dim": 12,
        "encoding": "id by slot",
        "branch": "wide MLP, cross layers",
    }
    return e.InventoryRow(**values | changes)


def model(name="wd_dcn", matmuls=7, **changes):
    scalar = {"type": "scalar", "count": "1", "buckets": None, "dim": None, "encoding": "decimal"}
    values = {
        "host": HOST,
        "model": name,
        "description": "Wide and deep with three cross layers, on sparse slots",
        "path": f"/srv/qualify/modelzoo/{name}/result/saved_model/1",
        "origin": "built",
        "built_with": "2.22.0",
        "build_command": f"recqual build --model {name}",
        "training": {
            "auc_shuffled": {"t": 0.61, "w": 0.64},
            "auc": 0.7312,
            "auc_standard_error": 0.0078,
            "held_out_records": 4096,
        },
        "inventory": [
            feature("g", role="global float", branch="global", **scalar),
            feature("t", branch="deep MLP"),
            feature("w", role="wide ids", count="41 of 41"),
        ],
        "ops": [
            e.OpRow(op="SparseTensorDenseMatMul", expected=2, live=2, dead=0),
            e.OpRow(op="MatMul", expected=7, live=matmuls, dead=7 - matmuls),
            e.OpRow(op="BiasAdd", expected=0, live=0, dead=0),
            e.OpRow(op="StringSplitV2", expected=None, live=5, dead=0),
        ],
        "storage": [
            e.StorageRow(name="t/table", shape=[600_000, 12], bytes=28_800_000, is_table=True),
            e.StorageRow(name="w/table", shape=[600_000, 12], bytes=28_800_000, is_table=True),
            e.StorageRow(name="deep/0/kernel", shape=[1668, 400], bytes=2_668_800, is_table=False),
            e.StorageRow(name="deep/0/bias", shape=[400], bytes=1600, is_table=False),
        ],
        "variable_file_bytes": 60_271_000,
    }
    return e.ModelUsed(**values | changes)


def data(model="wd_dcn", **changes):
    values = {
        "host": HOST,
        "model": model,
        "case": "usual",
        "path": f"/srv/qualify/modelzoo/{model}/result/usual.tsv",
        "origin": "built",
        "rows": 50_000,
        "counts": {"g": 1, "t": 49, "w": 41},
        "command": f"recqual data --model {model} --rows 50000 --out usual.tsv",
    }
    return e.DataUsed(**values | changes)


def check(name="test_op_count", verdict="passed", model="wd_dcn", mode=None, **changes):
    values = {
        "id": f"qualification/test_contract.py::{name}[{'-'.join(filter(None, (model, mode)))}]",
        "host": HOST,
        "model": model,
        "case": None,
        "mode": mode,
        "marker": "contract",
        "claim": "The live graph has as many of each op as the contract says.",
        "verdict": verdict,
        "reason": ""
        if verdict == "passed"
        else f"The reason why it is {verdict}.\n  A second line.",
        "reproduce": f"pytest --model {model} -k {name}",
        "duration_s": 1.5,
    }
    return e.Check(**values | changes)


def served(model, mode):
    return {"host": HOST, "model": model, "case": "usual", "mode": mode}


def figures(model, mode):
    cpu = e.Cpu(
        quota_cores=2.0,
        cores_mean=0.61,
        cores_max=0.74,
        pct_mean=30.5,
        pct_max=37.0,
        us_per_record=101.0,
        throttled_s=0.0,
    )
    return served(model, mode) | {
        "target_qps": 120.0,
        "load_source": "half of the 240 QPS that a calibration reached",
        "batch": "1-100",
        "duration_s": 10.0,
        "actual_qps": 119.8,
        "records_per_s": 6049.9,
        "total": 1200,
        "success": 1200,
        "failure": 0,
        "dropped": 0,
        "latency_us": e.Latency(mean=5210.0, p50=4830.0, p95=9120.0, p99=14_260.0),
        "send_lateness_p99_us": 310.0,
        "tsv_wraps": 6,
        "cpu": cpu,
        "peak_memory_bytes": 612 * 2**20,
        "outputs_checked": True,
        "stable": True,
        "movement": 0.021,
    }


def measurement(model="wd_dcn", mode="baseline", **changes):
    values = figures(model, mode) | {"requests_file": "serving/requests.csv"}
    return e.Measurement(**values | changes)


def requests(
    folder, model="wd_dcn", mode="baseline", total=1200, failed=0, median_ms=4.8, **changes
):
    """A measurement with its requests file. The last `failed` requests time out."""
    name = f"requests-{len(list(folder.glob('requests-*')))}.npz"
    latency_us = np.random.default_rng(total).lognormal(np.log(median_ms * 1000), 0.45, total)
    outcome = np.where(np.arange(total) < total - failed, 0, 3).astype(np.uint8)
    due_s = np.linspace(0, 10, total, endpoint=False)
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / name, due_s=due_s, latency_us=latency_us, outcome=outcome)
    counts = {"total": total, "success": total - failed, "failure": failed}
    return measurement(model, mode, requests_file=name, **counts | changes)


def point(model="wd_dcn", mode="baseline", **changes):
    intervals = {"p50": Interval(low=4700, high=4950), "p99": Interval(low=13_100, high=16_000)}
    return e.Point(
        **figures(model, mode)
        | {"repeats": 1, "intervals": intervals, "max_inflight": 350}
        | changes
    )


def comparison(model="wd_dcn", candidate="dnn", **changes):
    values = {
        "host": HOST,
        "model": model,
        "case": "usual",
        "target_qps": 120.0,
        "baseline": "baseline",
        "candidate": candidate,
        "metric": "cpu_per_record",
        "headline": True,
        "pairs": 5,
        "margin_pct": 5.0,
        "ratio": 0.877,
        "low": 0.85,
        "high": 0.906,
        "verdict": "better",
    }
    return e.Comparison(**values | changes)


def bound(model="wd_dcn", mode="baseline", **changes):
    values = {
        "target_qps": 120.0,
        "p99_ms": 20.0,
        "source": "--slo-p99-ms",
        "requests": 1200,
        "over": 2,
        "verdict": "passed",
        "reason": "Few enough were over it.",
    }
    return e.SloJudged(**served(model, mode) | values | changes)


def vetted(model="wd_dcn", mode="baseline", **changes):
    values = {
        "active": True,
        "evidence": "The timeline has _MklMatMul.",
        "scores": "match",
        "remark": "",
        "reference": "reference.py",
        "records_checked": 256,
        "largest_difference": 2.4e-7,
    }
    return e.ModeChecked(**served(model, mode) | values | changes)


def capacity(model="wd_dcn", mode="baseline", **changes):
    values = {
        "cpu_target_pct": 30.0,
        "slo_p99_ms": None,
        "verdict": "passed",
        "reason": "CPU was 30.5% against a target of 30%",
        "search": "bracketed",
        "limit": "cpu",
        "probes": 2,
        "qps": 120.0,
        "cpu_pct": 30.5,
        "p99_us": 14_260.0,
        "p99_interval_us": Interval(low=13_100, high=16_000),
        "requests": 1200,
        "outputs_checked": True,
        "qps_interval": Interval(low=112, high=126),
    }
    return e.Capacity(**served(model, mode) | values | changes)


def resumed():
    return e.Resumed(time="2026-03-03T08:00:00+00:00", command="pytest --resume runs/ab12")


def settings(**options):
    """For `write_run`'s `start`."""
    return {"settings": {k: e.Setting(value=v, source="option") for k, v in options.items()}}


def op_change(op, baseline_us, candidate_us, verdict):
    change = candidate_us - baseline_us
    return e.OpChange(
        op=op,
        baseline_us=baseline_us,
        candidate_us=candidate_us,
        low_us=change - 200,
        high_us=change + 200,
        verdict=verdict,
    )


def timelines_compared(model="wd_dcn", candidate="dnn", **changes):
    values = {
        "host": HOST,
        "model": model,
        "case": "usual",
        "baseline": "baseline",
        "candidate": candidate,
        "batch": 40,
        "traces": 8,
        "changes": [
            op_change("SparseTensorDenseMatMul", 2500, 9500, "slower"),
            op_change("MatMul", 1000, 400, "faster"),
            op_change("StringSplitV2", 500, 520, "unclear"),
        ],
        "fusions": [
            e.Fusion(op="_MklFusedMatMul", count=4, replaces={"MatMul": 4, "Relu": 4}, fused=True),
            e.Fusion(op="_MklMatMul", count=3, replaces={"MatMul": 3}, fused=False),
        ],
    }
    return e.TimelinesCompared(**values | changes)


def timeline(model="wd_dcn", mode="baseline", **changes):
    times = {"MatMul": 1000.0, "SparseTensorDenseMatMul": 2500.0, "StringSplitV2": 500.0}
    values = {
        "host": HOST,
        "model": model,
        "case": "usual",
        "mode": mode,
        "batch": 40,
        "counts": {"t": 49, "w": 41},
        "warmup_requests": 20,
        "wall_us": 3400.0,
        "ops": [e.OpTime(op=op, count=2, total_us=time) for op, time in times.items()],
        "runmeta": "timeline/1.runmeta.pb",
        "chrome_trace": "timeline/1.trace.json",
    }
    return e.TimelineTaken(**values | changes)


def command(**changes):
    values = {
        "host": HOST,
        "purpose": "serve wd_dcn",
        "command": "recqual-server --model_path=/srv/qualify/modelzoo/wd_dcn/result/saved_model/1",
        "log": "logs/server.log",
        "exit_code": 0,
    }
    return e.Command(**values | changes)


def note(text, model=None):
    return e.Note(host=HOST, model=model, text=text)


def qualification(models=("wd_dcn",), modes=("baseline",)):
    """What lies between the start and the end of a run in which all went well."""
    entries = [machine(), *map(mode, modes), command()]
    for name in models:
        entries += [model(name), data(name), check(model=name)]
        for each in modes:
            loaded = {"marker": "serving", "claim": "No request fails or is dropped under load."}
            traced = {"marker": "timeline", "claim": "A traced request shows time by op."}
            entries += [vetted(name, each), measurement(name, each), point(name, each)]
            entries += [check("test_load", "passed", name, each, **loaded)]
            entries += [timeline(name, each), check("test_trace", "passed", name, each, **traced)]
        for each in modes[1:]:
            entries += [comparison(name, each, baseline=modes[0])]
            entries += [timelines_compared(name, each, baseline=modes[0])]
    return entries


def write_run(folder, entries, *, lost=(), interruption=None, killed=False, start=None):
    """Write a record that planned its checks and those `lost`, and read it back."""
    checks = [entry.id for entry in entries if isinstance(entry, e.Check) and entry.host == HOST]
    plan = e.Planned(host=HOST, checks=[*checks, *lost])
    folder.mkdir(parents=True, exist_ok=True)
    end = [] if killed else [ended(interruption)]
    append(folder, [started(**start or {}), plan, *entries, *end])
    return Record.read(folder)


def daily_run(folder, day, cost=1.0, ratio=None, env=None, host_cpu="Example CPU", **changes):
    """One of a team's runs. With `ratio`, dnn took turns with the baseline."""
    entries = [machine().model_copy(update={"cpu_model": host_cpu}), mode(env=env or {})]
    entries += [model(**{"work": "w"} | changes), data(work="d"), check()]
    for name, factor in {"baseline": cost, **({"dnn": cost * ratio} if ratio else {})}.items():
        cpu = figures("", "")["cpu"].model_copy(update={"us_per_record": 100 * factor})
        span = {"cpu_per_record": Interval(100 * factor, 97 * factor, 103 * factor)}
        entries += [measurement(mode=name, cpu=cpu), point(mode=name, cpu=cpu, intervals=span)]
    if ratio:
        entries += [mode("dnn"), comparison(ratio=ratio, low=ratio * 0.99, high=ratio * 1.01)]
    time = (datetime.fromisoformat(STARTED) + timedelta(days=day)).isoformat()
    return write_run(folder / f"run-{day}", entries, start={"run_id": f"run-{day}", "time": time})
