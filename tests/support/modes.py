"""Modes whose server is the fake one, for runs that need no TensorFlow."""

import json
import shutil

from support import fake_server
from support.workspace import REPOSITORY

_MATCHING_REFERENCE = """
import numpy as np
def scores(weights, records, family):
    return {"score": np.array([[0.5 + record["g"][0] / 4] for record in records])}
"""


def modes(**flags_by_mode):
    """TOML for a mode each. The flag `toml` holds more lines for its table."""
    text = ""
    for name, flags in flags_by_mode.items():
        server = fake_server.command(**{k: v for k, v in flags.items() if k != "toml"})
        text += f"[modes.{json.dumps(name)}]\nserver = {json.dumps(server)}\n"
        text += flags.get("toml", "") + "\n"
    return text


def own_wd_dcn(workspace, reference=_MATCHING_REFERENCE):
    """wd_dcn with a reference that the fake server's `scores_from_g` matches. It is not rebuilt."""
    for name in ("model.toml", "network.py"):
        shutil.copy(REPOSITORY / "modelzoo/wd_dcn" / name, workspace.root / "modelzoo/wd_dcn")
    workspace.write("modelzoo/wd_dcn/reference.py", reference)
