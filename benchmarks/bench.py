"""What every benchmark needs: a workspace with wd_dcn built, and ways to start programs."""

import contextlib
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).parents[1]
_PATIENCE_S = 300

Command = Sequence[object]


class WorkNotDone(Exception):
    """A side did not do the work that it was timed for, so its figure means nothing."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise WorkNotDone(otherwise)


def installed(name: str, *arguments: object) -> Command:
    return [Path(sys.executable).with_name(name), *arguments]


def program(name: str, *arguments: object) -> Command:
    return [sys.executable, "-m", f"benchmarks.programs.{name}", *arguments]


def run(command: Command, folder: Path = REPOSITORY, seconds: float | None = _PATIENCE_S) -> str:
    """Its standard output."""
    words = list(map(str, command))
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=seconds)
    said = (done.stdout + done.stderr)[-2000:]
    require(done.returncode == 0, f"{' '.join(words)} exited with {done.returncode}:\n{said}")
    return done.stdout


def answer(command: Command) -> Any:
    return json.loads(run(command))


def ask(bare: subprocess.Popen[str], *words: object) -> Any:
    """A line to a program that `Bench.started` gave, and its answer."""
    assert bare.stdin
    assert bare.stdout
    print(*words, file=bare.stdin, flush=True)
    line = bare.stdout.readline()
    require(line, "the bare runtime ended: see errors.log in the benchmarks' folder")
    return json.loads(line)


@dataclass(frozen=True)
class Bench:
    folder: Path
    repeats: int

    @property
    def model(self) -> Path:
        return self.folder / "out/saved_model/1"

    @property
    def tsv(self) -> Path:
        return self.folder / "out/wd_dcn.tsv"

    def prepare(self) -> None:
        """The build is cached, as a user's is."""
        self.folder.mkdir(parents=True, exist_ok=True)
        run(installed("recqual", "init"), self.folder)
        # Locks of its own, or waiting for another run's turn would be timed.
        locks = json.dumps(str(self.folder / "locks"), ensure_ascii=False)
        (self.folder / "recqual.toml").write_text(f"format = 1\nlock_dir = {locks}\n")
        run(installed("recqual", "build", "--model=wd_dcn", "--out=out", "--force"), self.folder)

    @contextlib.contextmanager
    def started(self, command: Command) -> Iterator[subprocess.Popen[str]]:
        """A program with pipes to and from it. Its errors go to `errors.log`."""
        words, pipe = list(map(str, command)), subprocess.PIPE
        with (
            (self.folder / "errors.log").open("a") as log,
            subprocess.Popen(
                words, cwd=REPOSITORY, stdin=pipe, stdout=pipe, stderr=log, text=True
            ) as process,
        ):
            try:
                yield process
            finally:
                process.kill()

    @contextlib.contextmanager
    def serving(self, command: Command) -> Iterator[int]:
        """The port of a server, once it has logged one."""
        log = self.folder / "errors.log"
        log.write_text("")
        with self.started(command) as process:
            deadline = time.monotonic() + _PATIENCE_S
            while not (found := re.search(r"serving on port=(\d+)\.", log.read_text())):
                is_starting = process.poll() is None and time.monotonic() < deadline
                require(is_starting, f"the server did not start: see {log}")
                time.sleep(0.05)
            yield int(found[1])
