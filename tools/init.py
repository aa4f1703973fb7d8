"""`recqual init`"""

from pathlib import Path

from recqual.core.config.workspace import SETTINGS_FILE
from recqual.core.files import write_text

_FILES = {
    SETTINGS_FILE: """\
# This file makes the folder a recqual workspace.
# Each option that `pytest --help` lists under recqual can also stand here.
format = 1

# qps = [100, 350]
# duration = 30

# [modes.other]
# python = "/opt/other-tensorflow/bin/python"
# base = "baseline"
""",
    "pytest.ini": "[pytest]\n",
    ".gitignore": "/tmp/\n/reports/runs/\n/modelzoo/*/result/\n/models/\n/dataset/\n",
}
# A pytest.ini would take over from these.
_OTHER_PYTEST_SETTINGS = ("pyproject.toml", "pytest.toml", "tox.ini", "setup.cfg")


def init() -> None:
    """Make this folder a workspace, where plain `pytest -m contract` works."""
    for name, text in _FILES.items():
        if Path(name).exists():
            print(f"kept   {name}")
        elif name != "pytest.ini" or not any(map(Path.exists, map(Path, _OTHER_PYTEST_SETTINGS))):
            write_text(Path(name), text)
            print(f"wrote  {name}")
    print("Next: pytest -m contract --model wd_dcn")
