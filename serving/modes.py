"""What the record says of a mode."""

from recqual.core.config.modes import Mode
from recqual.core.results.entries import ModeUsed, Runtime
from recqual.hosts.host import Host


def record_mode(host: Host, mode: Mode, runtime: Runtime | None) -> None:
    host.record(
        ModeUsed(
            host=host.name,
            mode=mode.name,
            server="endpoint" if mode.address else "binary" if mode.server else "embedded",
            runtime=runtime,
            env=mode.env,
            flags=mode.flags,
            cpus=mode.cpus,
            container=mode.container,
            image=host.container(mode.container).image if mode.container else None,
            client=host.settings.client,
        )
    )
