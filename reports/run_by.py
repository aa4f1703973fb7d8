"""What ran a mode's model, in words."""

import re

from recqual.core.results.entries import Command, Measurement, ModeChecked, ModeUsed, TimelineTaken
from recqual.core.results.record import Record

_SERVERS = {
    "embedded": "recqual's embedded server",
    "binary": "a real server binary",
    "endpoint": "a server that was already running",
}


def run_by(record: Record, mode: ModeUsed) -> str:
    """The contract, a profile and the variants run an embedded mode without starting its server."""
    if mode.server == "embedded" and not _was_served(record, mode):
        return "recqual's worker, with no server"
    return _SERVERS[mode.server]


def _was_served(record: Record, mode: ModeUsed) -> bool:
    served = [*record.all(ModeChecked), *record.all(Measurement), *record.all(TimelineTaken)]
    its_server = re.compile(rf" server \({re.escape(mode.mode)}[@,)]")
    return any((each.host, each.mode) == (mode.host, mode.mode) for each in served) or any(
        each.host == mode.host and its_server.search(each.purpose) for each in record.all(Command)
    )
