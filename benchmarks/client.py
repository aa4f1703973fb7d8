"""The load client beside a bare asyncio loop and beside MLPerf LoadGen."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.bench import Bench, answer, installed, program, require, run
from benchmarks.comparing import Comparison, Goal, Line, alternate
from recqual.serving.client.result import LoadResult, Outcome

BATCH = 44  # wd_dcn records in 30 KB
RATES = (1_000, 10_000)
USUAL_MS, SLOW_MS, SLOW_EVERY = 20, 50, 25  # the median is the usual delay, and p99 the slow one
_INFLIGHT = 16
_TOP_RATE_S, _LATENESS_S, _DELAY_S = 1.0, 1.5, 2.0
_DELAY_QPS = 500


def top_rate(bench: Bench) -> Iterator[Line]:
    with bench.serving(program("echo_server")) as port:

        def ours() -> float:
            result = _load(bench, port, _TOP_RATE_S, f"--max_inflight={_INFLIGHT}")
            return len(result.outcome) / result.elapsed_s

        def theirs() -> float:
            bare = program("bare_client", port, bench.tsv, BATCH, _INFLIGHT, _TOP_RATE_S)
            return float(answer(bare)["rate"])

        rates = alternate(bench.repeats + bench.repeats // 2, ours, theirs)
    what = "Client's top rate, 30 KB"
    yield Comparison(what, "bare asyncio", "RPC/s", rates[0], rates[1], Goal(least=0.85))


def lateness(bench: Bench) -> Iterator[Line]:
    def ours(qps: int) -> float:
        return float(np.percentile(_offer(bench, port, qps, _LATENESS_S).lateness_us, 99))

    def theirs(qps: int, due_s: list[float]) -> float:
        sent_s = answer(_loadgen(bench, port, qps, _LATENESS_S))["sent_s"]
        require(len(sent_s) == len(due_s), "LoadGen did not repeat its schedule")
        # LoadGen does not tell when it began, so its most punctual request counts as on time.
        late_s = np.subtract(sent_s, due_s)
        return float(np.percentile(late_s - late_s.min(), 99)) * 1e6

    for qps in RATES:
        with bench.serving(program("echo_server")) as port:
            # Tracing slows LoadGen, so only this unmeasured run is traced, for its seeded schedule.
            due_s = answer([*_loadgen(bench, port, qps, _LATENESS_S), "trace"])["due_s"]
            late = alternate(2 * bench.repeats, partial(ours, qps), partial(theirs, qps, due_s))
        what = f"Client's p99 send lateness, {qps:,} RPC/s"
        yield Comparison(what, "LoadGen", "µs", late[0], late[1], Goal(most=1))


def known_delay(bench: Bench) -> Iterator[Line]:
    def ours() -> dict[str, float]:
        latency_ms = _offer(bench, port, _DELAY_QPS, _DELAY_S).latency_us / 1000
        return {f"p{p}": float(np.percentile(latency_ms, p)) for p in (50, 99)}

    def theirs() -> dict[str, float]:
        return dict(answer(_loadgen(bench, port, _DELAY_QPS, _DELAY_S))["latency_ms"])

    with bench.serving(program("echo_server", USUAL_MS, SLOW_MS, SLOW_EVERY)) as port:
        readings = alternate(bench.repeats, ours, theirs)
    for name, known_ms in (("p50", USUAL_MS), ("p99", SLOW_MS)):
        read, loadgen = ([reading[name] for reading in side] for side in readings)
        for peer, values in (("the delay", [known_ms] * len(read)), ("LoadGen", loadgen)):
            yield Comparison(f"{name} of a known delay", peer, "ms", read, values, Goal(0.95, 1.05))


def _offer(bench: Bench, port: int, qps: int, seconds: float) -> LoadResult:
    result = _load(bench, port, seconds, f"--max_qps={qps}", "--arrivals=poisson")
    require(len(result.outcome) == qps * seconds, "the client did not offer the whole load")
    return result


def _load(bench: Bench, port: int, seconds: float, *flags: str) -> LoadResult:
    path = bench.folder / "requests.npz"
    settings = {
        "server": f"127.0.0.1:{port}",
        "input_data_path": bench.tsv,
        "request_min_batch_size": BATCH,
        "request_max_batch_size": BATCH,
        "test_duration_s": seconds,
        "warmup_duration_s": 0,
        "result_path": path,
    }
    run(installed("recqual-client", *(f"--{k}={v}" for k, v in settings.items()), *flags))
    result = LoadResult.load(path)
    all_answered = (result.outcome == Outcome.SUCCESS).all() and not result.unconfirmed
    require(all_answered, f"not every request of the client succeeded: {result.causes}")
    return result


def _loadgen(bench: Bench, port: int, qps: int, seconds: float) -> list[object]:
    return [*program("loadgen", port, bench.tsv, BATCH, qps, seconds, bench.folder / "loadgen")]
