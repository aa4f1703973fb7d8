import json
from types import SimpleNamespace

import numpy as np

from recqual.analysis import quoting
from recqual.core.config.settings import Settings
from recqual.hosts.handing_over import Supplied


def test_causes_that_are_masked_alike_keep_their_count(tmp_path, monkeypatch):
    supplied = Supplied(Settings(), SimpleNamespace(families=[], modes=[]))
    supplied.mask.add_records()
    monkeypatch.setattr(quoting, "masks", [supplied.mask])
    (work := tmp_path / "work").mkdir()
    facts = {"causes": {"no row 17": 2, "no row 23": 3}}
    np.savez(work / "requests.npz", facts=np.array(json.dumps(facts)))
    supplied.copy(work, tmp_path / "run")
    with np.load(tmp_path / "run/requests.npz") as copy:
        assert json.loads(copy["facts"].item())["causes"] == {"no row #": 5}
