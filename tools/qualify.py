"""`recqual qualify`"""

import os
import sys
from pathlib import Path

from recqual.core.config.workspace import Workspace


def qualify() -> None:
    """Run the packaged suite from any folder. It takes pytest's arguments."""


def run_suite(arguments: list[str]) -> int:
    # pytest would cache its rewrite of each plugin beside it, in site-packages.
    sys.dont_write_bytecode = True
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"  # for xdist's workers
    import pytest

    # The folder may belong to another project, whose pytest settings are not meant for us.
    root = Workspace.around(Path.cwd()).root
    apart = ["-c", os.devnull, f"--rootdir={root}", "--noconftest"]
    plugin = ["-p", "recqual.fixtures.anywhere", "--suite-only"]
    return int(pytest.main([*apart, *plugin, *arguments]))
