"""The machine that a run works on: its launcher, its folders and its journal."""

import contextlib
import copy
import hashlib
import itertools
import json
import logging
import os
import re
import shutil
import socket
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from recqual.analysis import quoting
from recqual.core.config.configuration import Configuration
from recqual.core.config.modes import Mode
from recqual.core.config.secrets import Secrets
from recqual.core.config.workspace import RUN_POINTER, use_scratch
from recqual.core.files import write_text
from recqual.core.results.entries import Command, Entry, Note
from recqual.core.results.record import Record
from recqual.hosts import signals
from recqual.hosts.containers.container import Container
from recqual.hosts.containers.finding import Containers
from recqual.hosts.handing_over import Supplied
from recqual.hosts.launcher import LocalLauncher
from recqual.hosts.process import Launch, Process
from recqual.hosts.staging import stage, stage_worker
from recqual.worker.named_inputs import NamedInputs
from recqual.worker.runtime import NAMED_INPUTS, OP_LIBRARIES, SESSION_CONFIG

# Outside logging's tree, where pytest would show each line again under a failure.
progress = logging.Logger("recqual.progress", logging.INFO)


class Host:
    def __init__(
        self,
        configuration: Configuration,
        folder: Path,
        record: Callable[[Entry], None],
        read: Callable[[], list[Entry]] | None = None,
    ) -> None:
        """`read` gives the run's entries so far. Without it, they are those recorded here."""
        self.name = configuration.settings.host_name or socket.gethostname()
        self.configuration = configuration
        self.settings = configuration.settings
        self.workspace = configuration.workspace
        self.run_folder = folder
        self.folder = folder  # takes logs and other evidence; see `keep_apart`
        self._kept = folder
        self.supplied: Supplied | None = None
        self._secrets = Secrets()
        own: list[Entry] = []
        self._read = read or own.copy
        self._scope: str | None = None
        # The flags that a server was found to take, by its set-up and the flags that were offered.
        self.flags_taken: dict[str, list[str]] = {}
        self.inputs: dict[str, NamedInputs] = {}  # of each model whose requests are tensors

        def keep(entry: Entry) -> None:
            own.append(entry)
            record(entry)

        self.record = record if read else keep
        self._containers = Containers(configuration, self.name, lambda entry: self.record(entry))
        self.launcher = LocalLauncher(
            self.workspace.tmp, self._record_command, self.note, self._containers
        )

    def keep_apart(self, run_id: str, supplied: Supplied, secrets: Secrets) -> None:
        """Its inputs are to lie in the workspace. With supplied ones or secrets, so is its work."""
        self._kept = self.workspace.kept / file_name(run_id)
        self._secrets = secrets
        quoting.masks[:] = [lambda text, _: secrets.withhold(text)] if secrets else []
        if supplied.mask.has_records or supplied.has_models:
            quoting.masks.append(supplied.mask)
        if quoting.masks:
            self.folder, self.supplied = self._kept / "work", supplied

    @property
    def kept(self) -> Path:
        """Where the run keeps what it needs to go on. It names the run, for `recqual clean`."""
        pointer, place = self._kept / RUN_POINTER, str(self.run_folder.absolute())
        if self._kept.is_relative_to(self.workspace.tmp):
            use_scratch(self.workspace.tmp)
        if self._kept != self.run_folder and not (
            pointer.exists() and pointer.read_text() == place
        ):
            write_text(pointer, place)
        return self._kept

    def close(self) -> None:
        """End every process, then remove the temporary containers."""
        with signals.held(), contextlib.closing(self._containers):
            self.launcher.stop_all()

    def recorded(self) -> Record:
        return Record.in_scope(self.folder, self._read(), self._scope)

    def within(self, scope: str) -> "Host":
        """It sees the run's entries. What it records is seen only in the same scope."""
        inner = copy.copy(self)
        inner._scope = scope
        inner.record = lambda entry: self.record(entry.model_copy(update={"scope": scope}))
        return inner

    def note(self, text: str, model: str | None = None, about: str | None = None) -> None:
        text = f"{about}: {text}" if about else text
        self.record(Note(host=self.name, model=model, text=text, about=about))

    def new_folder(self, *parts: str) -> Path:
        """A folder for one step's evidence. A step that runs again gets a numbered one."""
        *parents, name = map(file_name, parts)
        _ = self.kept
        for attempt in itertools.count(1):
            folder = self.folder.joinpath(*parents, name if attempt == 1 else f"{name}_{attempt}")
            with contextlib.suppress(FileExistsError):
                folder.mkdir(parents=True)
                break
        return folder

    def evidence(self, path: Path, as_it_is: bool = False) -> str:
        """A path as the record holds it: relative, so that the run's folder can be moved.

        What lies apart from that folder is copied there now, as far as it may be handed over.
        """
        if not path.is_relative_to(self.folder):
            return str(path.relative_to(self._kept) if path.is_relative_to(self._kept) else path)
        if self.supplied and path.exists():
            self.supplied.copy(path, self.run_folder / path.relative_to(self.folder), as_it_is)
        return str(path.relative_to(self.folder))

    def container(self, name: str) -> Container:
        """Found or started on first use. Raises Unavailable if it is optional and absent."""
        return self._containers.get(name)

    def usable_cpus(self, container: str | None) -> set[int]:
        return set(self.container(container).cpus) if container else os.sched_getaffinity(0)

    def inside(self, container: str | None, path: Path) -> str:
        """A path of this machine, as a process in `container` must name it."""
        return self.container(container).inside(path) if container else str(path)

    def environment_of(self, mode: Mode, model: str, is_server: bool = False) -> dict[str, str]:
        """For a process that loads a model in this mode. A server has a flag for its config."""
        config = [] if is_server or not mode.session_config else [mode.session_config]
        named = {OP_LIBRARIES: mode.op_libraries, SESSION_CONFIG: config}
        if inputs := self.inputs.get(model):
            folder = stage(self.workspace, "inputs", {"inputs.json": inputs.to_json().encode()})
            named[NAMED_INPUTS] = [folder / "inputs.json"]
        return mode.environment | {
            name: os.pathsep.join(self.inside(mode.container, path) for path in paths)
            for name, paths in named.items()
            if paths
        }

    def find_program(self, container: str | None, program: str) -> str | None:
        """The name by which a process in `container` can run `program`. None if it cannot."""
        find = self.container(container).find_program if container else shutil.which
        return find(program)

    def python(self, python: str | None, container: str | None = None) -> str:
        """The interpreter that `python` stands for. None is the container's, or else our own."""
        return self.container(container).python(python) if container else python or sys.executable

    def worker(
        self, python: str | None, *arguments: str | Path, container: str | None = None
    ) -> list[str | Path]:
        """The command that runs the worker. Each Path is translated for the container."""
        words = (self._staged_worker, *arguments)
        named = (self.inside(container, w) if isinstance(w, Path) else w for w in words)
        return [self.python(python, container), *named]

    def run_job(
        self,
        name: str,
        job: Mapping[str, Any],
        *,
        purpose: str,
        folder: Path,
        python: str | None,
        env: Mapping[str, str],
        container: str | None = None,
        cpus: str | None = None,
        memory_nodes: str | None = None,
    ) -> dict[str, Any]:
        """Run one of the worker's jobs to its end, and return its answer.

        Each Path among the job's values is translated for the container. The log is NAME.log.
        """
        job_file, answer_file = folder / f"{name}.json", folder / f"{name}.answer.json"
        job = {k: self.inside(container, v) if isinstance(v, Path) else v for k, v in job.items()}
        job_file.write_text(json.dumps(job, indent=1))
        argv = self.worker(python, name, job_file, answer_file, container=container)
        log = folder / f"{name}.log"
        launch = Launch(
            purpose, argv, log, env, cpus, container=container, memory_nodes=memory_nodes
        )
        with self.launcher.start(launch) as process:
            code = process.wait(self.settings.step_timeout, _progress_reader(process))
            answer = json.loads(answer_file.read_text()) if answer_file.is_file() else {}
            if "error" in answer:
                raise process.failure("failed", answer["error"])
            if code or not answer:
                raise process.failure(process.ending())
            return dict(answer)

    @cached_property
    def _staged_worker(self) -> Path:
        return stage_worker(self.workspace)

    def _record_command(self, process: Process) -> None:
        launch = process.launch
        # Where nothing is kept apart, a process can still repeat a secret that it inherited.
        if not self.supplied and launch.log.is_file() and self._secrets.occur_in(process.output()):
            write_text(launch.log, self._secrets.withhold(process.output()))
        self.record(
            Command(
                host=self.name,
                purpose=launch.purpose,
                command=launch.command,
                log=self.evidence(launch.log),
                exit_code=process.exit_code,
            )
        )


def file_name(text: str) -> str:
    """A safe file name for a user's text. Texts that differ get names that differ."""
    plain = re.sub(r"[^\w.-]+", "_", text).lstrip(".")[:80]
    return (
        plain if plain == text != "" else f"{plain}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"
    )


def _progress_reader(process: Process) -> Callable[[], None]:
    seen = 0

    def show_new_lines() -> None:
        nonlocal seen
        lines = re.findall(r"^progress: (.*)\n", process.output(), re.MULTILINE)
        for line in lines[seen:]:
            progress.info("  %s", line)
        seen = len(lines)

    return show_new_lines
