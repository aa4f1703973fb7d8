"""A window of its own under Linux perf: where a server's CPU time goes, in native functions."""

import contextlib
import shutil
import signal
import time
from collections.abc import Sequence
from pathlib import Path

from recqual.analysis import perf
from recqual.core.config.modes import Mode
from recqual.core.errors import Inconclusive, ProcessError
from recqual.core.files import write_text
from recqual.core.results.entries import Flame
from recqual.hosts.process import Launch, Process
from recqual.serving.load.clients import run_load
from recqual.serving.load.measuring import loads_of, objection_to
from recqual.serving.load.plan import Load
from recqual.serving.load.traffic import with_enough_records
from recqual.serving.mode_check import check_mode, listed_causes
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.priming import prime

_SAMPLE_NS = 1_003_000  # out of step with any timer
_MOST_FUNCTIONS, _LEAST_FRAME = 300, 0.004
_INSTALL = (
    "--flame needs Linux perf on the PATH. Install `linux-perf` on Debian, "
    "`linux-tools-$(uname -r)` on Ubuntu, or `perf` on openEuler and Red Hat"
)
_ALLOW = (
    "Allow it with `sysctl kernel.perf_event_paranoid=1`, or run as the server's user with "
    "CAP_PERFMON. In a container, add `--cap-add PERFMON`"
)


def flame_of(subject: ModelUnderTest, mode: Mode, modes: Sequence[Mode]) -> Flame:
    """All modes get the same requests at the same load."""
    if not shutil.which("perf"):
        raise Inconclusive(_INSTALL)

    def run() -> None:
        loads, _ = loads_of(subject, [each for each in modes if not objection_to(subject, each)])
        fed = with_enough_records(subject, "flame", [(loads[-1], subject.host.settings.duration)])
        subject.host.record(_window(fed, mode, loads[-1]))

    subject.once("flame", mode, run)
    return subject.recorded(Flame, mode)[0]


def _window(subject: ModelUnderTest, mode: Mode, qps: float) -> Flame:
    settings = subject.host.settings
    subject.say(mode.label, f"sampling its stacks for {settings.duration:g} s")
    folder = subject.new_folder(mode.label, "flame")
    with subject.serve(mode, folder) as servers, contextlib.ExitStack() as sampling:
        prime(subject, servers, check_mode(subject, mode).primed_by_size)
        if settings.warmup:
            warm_up = Load(qps, settings.warmup, 0, settings.timeout_ms, seed=1)
            run_load(subject, servers, warm_up, folder / "warm-up")
        processes = [each.process for each in servers if each.process]
        pids = [pid for each in processes for pid in (each.pid, *each.tree.descendants())]
        watched, data = ["-p", ",".join(map(str, set(pids)))], folder / "perf.data"
        events = ["-e", "cpu-clock", "-c", str(_SAMPLE_NS), "-g", "--no-buildid-cache"]
        counters = ["-x,", "-e", ",".join(perf.COUNTERS)]
        recorder = sampling.enter_context(
            _perf(subject, folder, "record", *events, *watched, "-o", data)
        )
        counter = sampling.enter_context(_perf(subject, folder, "stat", *counters, *watched))
        _await_sampling(recorder, data, settings.step_timeout)
        load = Load(qps, settings.duration, 0, settings.timeout_ms)
        result, _ = run_load(subject, servers, load, folder / f"qps-{qps:g}")
        if result.causes:
            raise ProcessError(f"requests failed while perf sampled:{listed_causes(result)}")
        for each in recorder, counter:
            each.popen.send_signal(signal.SIGINT)
            each.wait(settings.step_timeout)
        # While the servers live, since perf finds a container's libraries through them.
        fields = ["-F", perf.SCRIPT_FIELDS, "--no-inline"]
        with _perf(subject, folder, "script", "-i", data, *fields) as script:
            script.wait(settings.step_timeout)
            if not (stacks := perf.read_stacks(script.output())):
                raise Inconclusive(str(script.failure("found no sample. Use a longer --duration")))
    for large in data, script.launch.log:
        large.unlink()
    file, samples = folder / "stacks.folded", stacks.total()
    write_text(file, "".join(f"{';'.join(stack)} {count}\n" for stack, count in stacks.items()))
    return Flame(
        **subject.key(mode),
        target_qps=qps,
        records=int(result.batch_size.sum()),
        samples=samples,
        sample_us=_SAMPLE_NS / 1000,
        functions=dict(perf.own_samples(stacks).most_common(_MOST_FUNCTIONS)),
        frames=list(perf.frames(stacks, _LEAST_FRAME * samples)),
        stacks_file=subject.host.evidence(file),
        counters=perf.read_counters(counter.output()),
    )


def _perf(subject: ModelUnderTest, folder: Path, verb: str, *words: str | Path) -> Process:
    # The locale could put a comma in a count, and debuginfod would ask a server for symbols.
    env = {"LC_ALL": "C", "DEBUGINFOD_URLS": ""}
    output = "stacks.txt" if verb == "script" else f"perf-{verb}.log"
    launch = Launch(f"perf {verb}", ["perf", verb, *words], folder / output, env)
    return subject.host.launcher.start(launch)


def _await_sampling(recorder: Process, data: Path, timeout_s: float) -> None:
    """It writes the map of each process once its events are open."""
    deadline = time.monotonic() + timeout_s
    while not (data.is_file() and data.stat().st_size):
        if recorder.has_ended(within_s=0.05) or time.monotonic() > deadline:
            said = recorder.failure("could not sample the server", recorder.output())
            raise Inconclusive(f"{said}\n{_ALLOW}")
