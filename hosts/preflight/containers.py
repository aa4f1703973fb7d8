"""Whether a container is there, and sees what a run hands to it."""

from recqual.core.config.tables import short_id
from recqual.core.errors import InputError, ProcessError, Unavailable
from recqual.core.results.entries.run import ReadinessItem as Item
from recqual.hosts.host import Host
from recqual.hosts.preflight.items import blocked, ready, refused, skipped, warning


def container_items(host: Host, name: str | None) -> list[Item]:
    """Nothing for work on the machine itself."""
    if name is None:
        return []
    image = _image(host, name)
    return [image] if image.state in ("blocked", "skipped") else [image, _mounts(host, name)]


def _image(host: Host, name: str) -> Item:
    try:
        container = host.container(name)
    except Unavailable as absent:
        return skipped("image", str(absent))
    except (InputError, ProcessError) as error:
        return refused("image", error)
    found = f"{container.image} ({short_id(container.image_id)}), in "
    found += "a temporary container" if container.is_temporary else f"the running container {name}"
    if container.declared.image is None:
        return warning("image", f"{found}, is taken on trust.", f"Set `containers.{name}.image`.")
    return ready("image", found)


def _mounts(host: Host, name: str) -> Item:
    container, workspace = host.container(name), host.workspace
    host.folder.mkdir(parents=True, exist_ok=True)  # a remote host has none before its first log
    folders = {"the workspace": workspace.root, "the run folder": host.folder}
    if model := host.settings.saved_model:
        folders["the model"] = model
    try:
        seen = {purpose: container.inside(path) for purpose, path in folders.items()}
        seen["scratch files"] = container.tmp
    except InputError as error:
        found, stop, remedy = str(error).rpartition(". Move it")
        return (
            blocked("mounts", f"{found}.", stop[2:] + remedy) if stop else refused("mounts", error)
        )
    # Each job's answer goes there. `test -w` would tell root yes, even on a read-only mount.
    write = ': >"$1/.writable" && rm -f "$1/.writable"'
    if not container.succeeds(["sh", "-c", write, "sh", seen["the run folder"]]):
        found = f"Container {name} cannot write to the run folder, {seen['the run folder']}."
        return blocked("mounts", found, "Mount it without `ro`, or name another `--run-dir`.")
    workspace_inside = seen.pop("the workspace")
    return ready("mounts", f"sees the workspace as {workspace_inside}, {', '.join(seen)}")
