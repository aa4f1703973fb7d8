"""What a model or TSV must pass before it is published."""

import contextlib
import re
import sys
from pathlib import Path

from recqual.core.config.family import family_folders
from recqual.core.config.settings import Configuration
from recqual.core.errors import ProcessError
from recqual.hosts.host import Host, progress
from recqual.hosts.process import Launch

_REMEDY = "Nothing was uploaded. Mend it, or pass --force."


def check_model(configuration: Configuration, name: str, saved_model: Path) -> str:
    """Run its contract. Gives what it passed, in words."""
    is_declared = name in family_folders(configuration.workspace)
    what = f"the contract of {name}" if is_declared else "the general rules"
    arguments = ["qualify", "-m", "contract", "-q", "--no-fetch", f"--saved-model={saved_model}"]
    _run(configuration, what, arguments + [f"--model={name}"] * is_declared)
    return what


def check_dataset(configuration: Configuration, name: str, tsv: Path) -> str:
    if name not in family_folders(configuration.workspace):
        from recqual.analysis.tsv import Records

        return f"reading, with {len(Records(tsv)):,} records"
    what = f"the features of {name}"
    _run(configuration, what, ["check-data", str(tsv), f"--model={name}"])
    return what


def _run(configuration: Configuration, what: str, arguments: list[str]) -> None:
    progress.info("checking it against %s", what)
    settings, workspace = configuration.settings, configuration.workspace
    arguments += [f"--config={configuration.file}"] * bool(configuration.file)
    if "set" in configuration.from_options:
        arguments += [f"--set={each}" for each in settings.set]
    command = [sys.executable, "-P", "-m", "recqual.tools", *arguments]
    with contextlib.closing(Host(configuration, workspace.tmp / "uploads", lambda _: None)) as host:
        log = host.new_folder("check") / "check.log"
        with host.launcher.start(Launch(f"the check against {what}", command, log)) as process:
            code, said = process.wait(2 * settings.step_timeout), process.output()
    report = "".join(re.findall(r"^Report: .*", said, re.MULTILINE)[-1:])
    if code:
        last = "".join(f"\n  {line}" for line in said.strip().splitlines()[-25:])
        raise ProcessError(f"it does not pass {what}. {_REMEDY}{last}")
    progress.info("%s", f"it passes. {report}".strip())
