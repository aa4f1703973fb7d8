"""The machine that a run works on: its launcher, its folders and its journal."""

import hashlib
import itertools
import json
import logging
import re
import shutil
import socket
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from recqual.core.entries import Command, Entry, Note
from recqual.core.settings import Configuration
from recqual.hosts.launcher import LocalLauncher
from recqual.hosts.process import Launch, Process
from recqual.hosts.staging import stage_worker

# Outside logging's tree, where pytest would show each line again under a failure.
progress = logging.Logger("recqual.progress", logging.INFO)


class Host:
    def __init__(
        self, configuration: Configuration, folder: Path, record: Callable[[Entry], None]
    ) -> None:
        self.name = socket.gethostname()
        self.configuration = configuration
        self.settings = configuration.settings
        self.workspace = configuration.workspace
        self.folder = folder  # the run's, which takes logs and other evidence
        self.record = record
        self.launcher = LocalLauncher(self.workspace.tmp, self._record_command)

    def note(self, text: str, model: str | None = None) -> None:
        self.record(Note(host=self.name, model=model, text=text))

    def new_folder(self, *parts: str) -> Path:
        """A folder for one step's evidence. A step that runs again gets a numbered one."""
        *parents, name = map(file_name, parts)
        for attempt in itertools.count(1):
            folder = self.folder.joinpath(*parents, name if attempt == 1 else f"{name}_{attempt}")
            try:
                folder.mkdir(parents=True)
            except FileExistsError:
                continue
            break
        return folder

    def evidence(self, path: Path) -> str:
        """A path as the record holds it: relative, so that the run's folder can be moved."""
        return str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)

    def inside(self, container: str | None, path: Path) -> str:
        """A path of this machine, as a process in `container` must name it."""
        return str(path)

    def find_program(self, container: str | None, program: str) -> str | None:
        """The name by which a process in `container` can run `program`. None if it cannot."""
        return shutil.which(program)

    def worker(
        self, python: str | None, *arguments: str | Path, container: str | None = None
    ) -> list[str | Path]:
        """The command that runs the worker under `python`, or under our own interpreter."""
        return [python or sys.executable, self._staged_worker, *arguments]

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
    ) -> dict[str, Any]:
        """Run one of the worker's jobs to its end, and return its answer."""
        job_file, answer_file = folder / f"{name}.json", folder / f"{name}.answer.json"
        job_file.write_text(json.dumps(job, indent=1))
        argv = self.worker(python, name, job_file, answer_file)
        with self.launcher.start(Launch(purpose, argv, folder / f"{name}.log", env)) as process:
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
