"""recqual's own server, under the mode's Python and TensorFlow."""

from collections.abc import Sequence
from pathlib import Path

from recqual.core.config.modes import Mode
from recqual.core.results.entries import Runtime
from recqual.serving.engines.base import ServerProcess, stated_runtime


class Embedded(ServerProcess):
    name, run_by = "embedded", "recqual's embedded server"

    @staticmethod
    def runs(mode: Mode) -> bool:
        return not (mode.server or mode.url)

    @property
    def why_no_worker(self) -> str | None:
        if self.mode.flags:
            return f"{self.mode.label} has server flags, which do not apply to a node timed alone"
        return None

    def commands(self, count: int) -> list[Sequence[str | Path]]:
        mode = self.mode
        return [
            self.host.worker(mode.python, "server", "--port=0", container=mode.container)
        ] * count

    def identify(self, log: str, model: str, saved_model: Path) -> Runtime | None:
        return stated_runtime(log, self.host.python(self.mode.python, self.mode.container))
