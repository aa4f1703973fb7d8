"""What every engine is, and what those share whose servers recqual starts."""

import contextlib
import re
import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from recqual.core.config.feasibility import check_session_config
from recqual.core.config.modes import CONFIG_FLAG, THREAD_VARIABLES, Mode
from recqual.core.config.placing import place_instances
from recqual.core.errors import ProcessError
from recqual.core.results.entries import ModeUsed, Runtime
from recqual.hosts.host import Host, progress
from recqual.hosts.process import Launch, Process
from recqual.serving.engines.server import Server

_READY = r"is serving on port=(\d+)\."
_NOT_LOADED = r"load from SavedModel fail.*\n"
_PYTHON = r"recqual-server: Python (\S+)"
_ARCHITECTURE = r"recqual-server: architecture (\S+)"
_TENSORFLOW = r"recqual-server: TensorFlow (\S+) from (.+)"
_ONNX_RUNTIME = r"recqual-server: ONNX Runtime (\S+) with (.+)"
# A fresh server's first request may have to optimise and compile the graph.
_FIRST_REQUEST_S = 120.0


Starting = Callable[[], list[Server]]  # waits until they are ready, so that others can start too


class Engine(ABC):
    """How one mode is started and reached, and what can be seen of it."""

    name: str  # in the record
    run_by: str  # in a report
    # recqual starts it on the run's own export, and so has its CPU time, log and traces.
    is_started = True
    # If its replies hold no scores, these make it log them.
    flags_for_scores: Sequence[str] = ()

    def __init__(self, host: Host, mode: Mode) -> None:
        self.host, self.mode = host, mode
        self.added_flags: list[str] = []  # known once its server is ready

    @staticmethod
    @abstractmethod
    def runs(mode: Mode) -> bool: ...

    @property
    def why_no_worker(self) -> str | None:
        """None if the model alone, in a worker of TensorFlow, runs just as it would here."""
        label = self.mode.label
        return f"{label}'s TensorFlow is inside its server. Name a `python` with the same build"

    @property
    def worker_can_stand_in(self) -> bool:
        return self.why_no_worker is None

    def instances(self) -> list[Mode]:
        """The mode once for each server that shares a load."""
        usable = self.host.usable_cpus(self.mode.container)
        return place_instances(self.host.configuration, self.mode, usable)

    @abstractmethod
    def launch(
        self,
        model: str,
        saved_model: Callable[[], Path],
        instances: Mapping[Path, Mode],
        flags: Sequence[str] = (),
    ) -> contextlib.AbstractContextManager[Starting]:
        """Servers, each with the folder for its log. They are gone after the block."""

    def record(self, runtime: Runtime | None, run_by: str | None = None) -> None:
        host, mode, added = self.host, self.mode, self.added_flags
        host.record(
            ModeUsed(
                host=host.name,
                mode=mode.name,
                server=self.name,
                run_by=run_by or self.run_by,
                runtime=runtime,
                description=mode.description,
                saved_model=mode.export and str(mode.export),
                env=mode.env,
                onnx_options=mode.onnx_options,
                flags=[*added, *mode.flags],
                added_flags=added,
                cpus=mode.cpus,
                container=mode.container,
                image=host.container(mode.container).image if mode.container else None,
                client=host.settings.client,
            )
        )


class ServerProcess(Engine):
    """A program with predictor_server's flags and log."""

    @abstractmethod
    def commands(self, count: int) -> list[Sequence[str | Path]]:
        """One for each instance, with a port of its own."""

    def optional_flags(self) -> list[str]:
        """Flags that the server gets only if it takes them."""
        return []

    @abstractmethod
    def identify(self, log: str, model: str, saved_model: Path) -> Runtime | None:
        """Its TensorFlow, if known. Raises ProcessError if its replies would mean nothing."""

    @contextlib.contextmanager
    def launch(
        self,
        model: str,
        saved_model: Callable[[], Path],
        instances: Mapping[Path, Mode],
        flags: Sequence[str] = (),
    ) -> Iterator[Starting]:
        host, mode, settings = self.host, self.mode, self.host.settings
        self._check_config_in_container(model)
        served = mode.saved_model or saved_model()
        files = {"model_path": served, CONFIG_FLAG: mode.session_config}
        named = [f"--{k}={host.inside(mode.container, path)}" for k, path in files.items() if path]
        offered = self.optional_flags()
        known_as = repr((mode.set_up, offered))
        with contextlib.ExitStack() as running:

            def start(optional: list[str]) -> list[Process]:
                running.close()  # those of the last try
                words = [*named, *optional, *mode.flags, *flags]
                launches = self._launches(model, instances, words)
                return [running.enter_context(host.launcher.start(each)) for each in launches]

            started = start(host.flags_taken.get(known_as, offered))

            def ready() -> list[Server]:
                processes = started
                if offered and known_as not in host.flags_taken:
                    processes, host.flags_taken[known_as] = self._negotiate(started, offered, start)
                self.added_flags = host.flags_taken.get(known_as, [])
                addresses = [_await_ready(each, settings.step_timeout) for each in processes]
                self.record(self.identify(processes[0].output(), model, served))
                is_given = settings.is_given("step_timeout")
                first_s = settings.step_timeout if is_given else _FIRST_REQUEST_S
                found = zip(addresses, instances.values(), processes, strict=True)
                timeout_s = max(first_s, settings.timeout_ms / 1000)
                return [Server(*each, timeout_s, inputs=host.inputs.get(model)) for each in found]

            yield ready

    def _launches(
        self, model: str, instances: Mapping[Path, Mode], flags: list[str]
    ) -> Iterator[Launch]:
        mode, commands = self.mode, self.commands(len(instances))
        for number, (folder, own) in enumerate(instances.items(), 1):
            which = f", instance {number}" if len(instances) > 1 else ""
            yield Launch(
                f"the {model} server ({mode.label}{which})",
                [*commands.pop(), *flags],
                folder / "server.log",
                self.host.environment_of(mode, model, is_server=True),
                own.cpus,
                stop_signal=signal.SIGINT,
                is_server=True,
                container=mode.container,
                memory_nodes=own.memory_nodes,
            )

    def _negotiate(
        self,
        started: list[Process],
        offered: list[str],
        start: Callable[[list[str]], list[Process]],
    ) -> tuple[list[Process], list[str]]:
        """The servers to use, and the optional flags that they run with.

        Only a start can tell, since a wrapper hides the program and its --help may say nothing.
        """
        timeout_s = self.host.settings.step_timeout
        if not (refusal := _refusal(started[0], offered, timeout_s)):
            return started, offered
        # A server that only happened to crash must not go on to run without the flags.
        if not _refusal(start(offered)[0], offered, timeout_s):
            raise refusal
        started = start([])
        _await_ready(started[0], timeout_s)
        progress.info("%s: its server does not take %s", self.mode.label, " ".join(offered))
        return started, []

    def _check_config_in_container(self, model: str) -> None:
        """Only the container can read a session config that is named in its own terms."""
        host, mode = self.host, self.mode
        has_threads = mode.environment.keys() & THREAD_VARIABLES
        if mode.container and has_threads and (file := mode.config_by_name):
            log = host.new_folder(model, f"session-config-{mode.label}") / "config.pbtxt"
            launch = Launch(f"reading {file}", ["cat", file], log, container=mode.container)
            with host.launcher.start(launch) as process:
                process.wait(host.settings.step_timeout)
                place = f"{host.configuration.place('modes')}.{mode.name}"
                check_session_config(process.output(), file, [mode], place)


def _refusal(process: Process, flags: list[str], timeout_s: float) -> ProcessError | None:
    """The error of a server that exits before it is ready, or says that it ignores a flag."""
    ignored = "|".join(f"{re.escape(flag)} cannot take effect" for flag in flags)
    try:
        found = process.wait_for_line(f"{_READY}|{_NOT_LOADED}|(?P<ignored>{ignored})", timeout_s)
    except ProcessError as error:
        return error
    return ProcessError(f"{process.launch.purpose}: {found[0]}") if found["ignored"] else None


def stated_runtime(log: str, python: str) -> Runtime | None:
    """recqual-server names its Python and its runtime as it starts."""
    tensorflow, onnx = re.search(_TENSORFLOW, log), re.search(_ONNX_RUNTIME, log)
    version, architecture = re.search(_PYTHON, log), re.search(_ARCHITECTURE, log)
    if not (tensorflow or onnx):
        return None
    return Runtime(
        python=python,
        python_version=version[1] if version else "unknown",
        tensorflow=tensorflow and tensorflow[1],
        tensorflow_path=tensorflow and tensorflow[2],
        onnxruntime=onnx and onnx[1],
        providers=onnx[2].split(",") if onnx else [],
        architecture=architecture[1] if architecture else None,
    )


def _await_ready(process: Process, timeout_s: float) -> str:
    found = process.wait_for_line(f"{_READY}|{_NOT_LOADED}", timeout_s)
    if found[1] is None:
        # predictor_server would go on, and answer "success" to everything.
        above = found.string[: found.start()].split("\n")[-2:-1]  # TensorFlow's own reason
        is_ours = "ERROR: load from" in found.string  # which gives the reason in the same line
        raise process.failure(
            "did not load its model:", "\n".join([*above * (not is_ours), found[0]])
        )
    return f"127.0.0.1:{found[1]}"
