"""Servers that already run: `--endpoint`."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from recqual.core.config.modes import Mode, endpoint_modes
from recqual.serving.engines.base import Engine, Starting
from recqual.serving.engines.server import Server

_REQUEST_S = 5.0


class Endpoint(Engine):
    name, run_by = "endpoint", "a server that was already running"
    is_started = False

    @staticmethod
    def runs(mode: Mode) -> bool:
        return bool(mode.url)

    def instances(self) -> list[Mode]:
        return endpoint_modes(self.host.settings.endpoint or str(self.mode.url))

    @contextlib.contextmanager
    def launch(
        self,
        model: str,
        saved_model: Callable[[], Path],
        instances: Mapping[Path, Mode],
        flags: Sequence[str] = (),
    ) -> Iterator[Starting]:
        settings = self.host.settings
        self.record(None)
        self.host.note(
            f"The server is {str(settings.endpoint).replace(',', ' and ')}, whose machine, "
            "software and threads recqual cannot see. The machine shown is the load client's."
        )
        timeout_s = max(_REQUEST_S, settings.timeout_ms / 1000)
        name, version = settings.served_name or model, settings.served_version
        yield lambda: [
            Server(str(own.address), own, None, timeout_s, name, version)
            for own in instances.values()
        ]
