"""Where a mode's instances run on this host."""

from recqual.core.modes import Mode
from recqual.core.placing import place_instances
from recqual.hosts.host import Host


def place(host: Host, mode: Mode) -> list[Mode]:
    return place_instances(host.configuration, mode, host.usable_cpus(mode.container))
