"""Starting all instances of a mode."""

from contextlib import AbstractContextManager
from pathlib import Path

from recqual.core.config.modes import Mode
from recqual.serving.instances.placing import place
from recqual.serving.server import Server
from recqual.serving.starting import serve_each
from recqual.serving.subject import Subject


def serve_instances(
    subject: Subject, mode: Mode, folder: Path
) -> AbstractContextManager[list[Server]]:
    placed = place(subject.host, mode)
    by_folder = {
        folder / f"instance-{number}" if len(placed) > 1 else folder: own
        for number, own in enumerate(placed, 1)
    }
    return serve_each(subject.host, subject.family.name, subject.saved_model, mode, by_folder)
