"""Servers that already run: `--endpoint`."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from recqual.core.config.modes import Mode, endpoint_modes
from recqual.core.config.settings import Settings
from recqual.core.errors import InputError
from recqual.serving.client.replies import RequestError
from recqual.serving.client.target import target_of, tfserving_caller
from recqual.serving.client.tfserving.signature import Signature, served_signature
from recqual.serving.engines.base import Engine, Starting
from recqual.serving.engines.server import Server
from recqual.worker.named_inputs import INPUT_KEY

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
            Server(
                str(own.address), own, None, timeout_s, name, version, self.host.inputs.get(model)
            )
            for own in instances.values()
        ]


def named_signature(settings: Settings, model: str) -> Signature | None:
    """What TensorFlow Serving says that the model takes. None if that is whole records."""
    url = str(settings.endpoint).split(",")[0]
    target = target_of(url, settings.served_name or model, settings.served_version)
    if target.scheme == "brpc":
        return None
    try:
        with contextlib.closing(tfserving_caller(target, _REQUEST_S)) as caller:
            found = served_signature(caller, target)
    except RequestError as error:
        raise InputError(f"--endpoint: {error}") from None
    return None if list(found.inputs) == [INPUT_KEY] else found
