"""Where requests go: the protocol, the address, the model's name there, and a connection to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from recqual.serving.client.blocking import Connection
from recqual.serving.client.result import Outputs
from recqual.worker.brpc.flags import split_address
from recqual.worker.named_inputs import NamedInputs

if TYPE_CHECKING:
    from recqual.serving.client.tfserving.grpc_calls import GrpcCaller
    from recqual.serving.client.tfserving.rest import RestCaller

SCHEMES = ("brpc", "http", "grpc")


@dataclass(frozen=True)
class Target:
    scheme: str
    address: str  # HOST:PORT
    # baidu_std has neither of these.
    name: str = ""
    version: int | None = None  # None is the latest
    options: str = "--served-name and --served-version"  # how the user sets the two
    inputs: NamedInputs | None = None  # with these, records are sent as their tensors

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.address}"


def target_of(server: str, name: str = "", version: int | None = None) -> Target:
    """From a URL, or from HOST:PORT, which speaks baidu_std. Raises ValueError."""
    scheme, has_scheme, address = server.partition("://")
    if not has_scheme:
        scheme, address = "brpc", server
    if scheme not in SCHEMES:
        raise ValueError(f"'{server}' is not an address: use brpc://, http:// or grpc://HOST:PORT")
    address = address.removesuffix("/")
    split_address(address)
    return Target(scheme, address, name, version)


class Caller(Protocol):
    """Sends one request at a time on one connection, and raises RequestError."""

    def predict(self, records: Sequence[bytes]) -> Outputs | None: ...

    def prepare(self, records: Sequence[bytes]) -> Any:
        """The first half of `predict`, which a timed call leaves out."""

    def send(self, request: Any, /) -> Outputs | None: ...

    def close(self) -> None: ...


def connect(target: Target, timeout_s: float) -> Caller:
    if target.scheme == "brpc":
        return Connection(target.address, timeout_s, target.inputs)
    return tfserving_caller(target, timeout_s)


def tfserving_caller(target: Target, timeout_s: float) -> "RestCaller | GrpcCaller":
    """Only the protocol that is asked for is imported."""
    if target.scheme == "http":
        from recqual.serving.client.tfserving.rest import RestCaller

        return RestCaller(target, timeout_s)
    from recqual.serving.client.tfserving.grpc_calls import GrpcCaller

    return GrpcCaller(target, timeout_s)
