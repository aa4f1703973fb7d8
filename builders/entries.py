"""The requests that a family's benchmark.py makes of folders of files."""

from pathlib import Path

from recqual.core.family import Family
from recqual.hosts.host import Host


def validation_tsv(host: Host, family: Family) -> Path | None:
    """The validation requests, or None if the family reads no files."""
    return None
