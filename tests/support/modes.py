"""Modes whose server is the fake one, for runs that need no TensorFlow."""

import json
import shutil

from support import fake_server
from support.workspace import REPOSITORY

_OWN = ("toml", "is_excused")
_MATCHING_REFERENCE = """
import numpy as np
def scores(weights, records, family):
    return {"score": np.array([[0.5 + sum(record["g"]) / 4] for record in records])}
"""


def modes(**flags_by_mode):
    """TOML for a mode each. The flag `toml` holds more lines for its table.

    A server that is given no scores may pass gates all the same, unless `is_excused` is false.
    """
    text = ""
    for name, flags in flags_by_mode.items():
        server = fake_server.command(**{k: v for k, v in flags.items() if k not in _OWN})
        text += f"[modes.{json.dumps(name)}]\nserver = {json.dumps(server)}\n"
        if flags.get("scores") is False and flags.get("is_excused", True):
            text += "unchecked_scores = true\n"
        text += flags.get("toml", "") + "\n"
    return text


def own_wd_dcn(workspace, reference=_MATCHING_REFERENCE):
    """wd_dcn with a reference that the fake server's `scores_from_g` matches. It is not rebuilt."""
    for name in ("model.toml", "network.py"):
        shutil.copy(REPOSITORY / "modelzoo/wd_dcn" / name, workspace.root / "modelzoo/wd_dcn")
    workspace.write("modelzoo/wd_dcn/reference.py", reference)
