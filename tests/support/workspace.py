"""A scratch workspace in which tests run recqual as a user would: in a process of its own."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

REPOSITORY = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
# wd_dcn with its real slots and op mix, but small enough to build in a moment.
SMALL = ["*.buckets=2000", "*_widths=16,16,16", "steps=5", "*.rows=300", "parity.seconds=0"]
# The whole search for wrong scores, which takes several seconds a mode.
SEARCHING = [f"--set={each}" for each in [*SMALL[:-1], "parity.requests=100"]]


@dataclass
class Run:
    exit_code: int
    output: str
    folder: Path | None

    @property
    def report(self):
        assert self.folder, self.output
        return json.loads((self.folder / "report.json").read_text())

    @property
    def kept(self):
        """Where the workspace keeps its inputs and, if any were supplied, its raw work."""
        run = self.report["run"]
        return Path(run["workspace"], "tmp/recqual-scratch/runs", run["run_id"])

    def checks(self, *verdicts):
        """The checks with one of these verdicts, by test name with its parameters."""
        wanted = (c for c in self.report["checks"] if not verdicts or c["verdict"] in verdicts)
        return {check["id"].partition("::")[2]: check for check in wanted}

    @property
    def notes(self):
        return "\n".join(note["text"] for note in self.report["notes"])


class Workspace:
    def __init__(self, root, builds=None, small=True):
        """`builds` is a folder of finished builds that several workspaces share."""
        self.root = root
        self.root.mkdir(parents=True, exist_ok=True)
        self._small = small
        self.configure("")
        self.write("pytest.ini", "[pytest]\n")
        if builds:
            builds.mkdir(parents=True, exist_ok=True)
            (root / "modelzoo/wd_dcn").mkdir(parents=True)
            (root / "modelzoo/wd_dcn/result").symlink_to(builds)

    def configure(self, toml):
        overrides = f"set = {json.dumps(SMALL)}\n" if self._small else ""
        self.write("recqual.toml", f'format = 1\nlock_dir = "locks"\n{overrides}{toml}')

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def pytest(self, *arguments):
        return self.finish(self.start("pytest", *arguments))

    def recqual(self, *arguments):
        return self.finish(self.start("recqual", *arguments))

    def start(self, program, *arguments, env=None):
        ours = ("PYTEST_", "PYTHONDONTWRITEBYTECODE")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(ours)}
        return subprocess.Popen(
            [BIN / program, *map(str, arguments)],
            cwd=self.root,
            env=inherited | {"COLUMNS": "200"} | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def finish(self, process):
        try:
            output = process.communicate(timeout=400)[0]
        finally:
            process.kill()
        reports = [line[8:] for line in output.splitlines() if line.startswith("Report: ")]
        return Run(process.returncode, output, Path(reports[-1]).parent if reports else None)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
