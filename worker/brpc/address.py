"""`host:port`, as `--server` and `--listen_addr` spell it."""

from __future__ import annotations

LOOPBACK = "127.0.0.1"


def split_address(address: str) -> tuple[str, int]:
    """Raises ValueError. An IPv6 host stands in brackets."""
    host, _, port = address.rpartition(":")
    host = host.strip("[]")
    try:
        usable = bool(host.encode("idna")) and "/" not in host and 0 <= int(port) <= 65535
    except ValueError:
        usable = False
    if not usable:
        raise ValueError(f"'{address}' is not an address: write HOST:PORT, as in {LOOPBACK}:8000")
    return host, int(port)
