"""Where a mode's instances run on this host, or which endpoints stand for them."""

from recqual.core.config.modes import Mode, endpoint_modes
from recqual.core.config.placing import place_instances
from recqual.hosts.host import Host


def place(host: Host, mode: Mode) -> list[Mode]:
    if mode.address and host.settings.endpoint:
        return endpoint_modes(host.settings.endpoint)
    return place_instances(host.configuration, mode, host.usable_cpus(mode.container))
