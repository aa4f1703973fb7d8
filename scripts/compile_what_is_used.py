"""Has Python compile the modules that a run uses, which `make install` told pip to leave.

`recqual qualify` and containers write no bytecode, so they would compile them at every start.
"""

import compileall
import importlib
from pathlib import Path

import recqual
from recqual.worker.runtime import import_tensorflow

USED = (
    "docker",
    "hypothesis.strategies",
    "recqual.fixtures.plugin",
    "recqual.reports.draw",
    "recqual.tools.main",
    "scipy.special",
    "xdist.dsession",
)

for folder in Path(recqual.__file__).parent.glob("*/"):
    compileall.compile_dir(folder, quiet=2)
for name in USED:
    importlib.import_module(name)
import_tensorflow()
