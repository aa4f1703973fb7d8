"""Where requests go: the protocol, the address, and the model's name there."""

from dataclasses import dataclass

from recqual.worker.brpc.flags import split_address

SCHEMES = ("brpc", "http", "grpc")


@dataclass(frozen=True)
class Target:
    scheme: str
    address: str  # HOST:PORT
    # baidu_std has neither of these.
    name: str = ""
    version: int | None = None  # None is the latest
    options: str = "--served-name and --served-version"  # how the user sets the two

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
