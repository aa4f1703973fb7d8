"""Arms whose samples are made up, for the judge and the loop that asks it."""

import math
from pathlib import Path
from types import SimpleNamespace

from recqual.core.config.settings import Settings
from recqual.core.results.record import Record
from recqual.core.results.sample import Sample, Side


def made_up_subject(**settings):
    host = SimpleNamespace(settings=Settings(**settings), recorded=lambda: Record(Path(), []))
    return SimpleNamespace(host=host)


class MadeUpArm:
    def __init__(self, mode):
        self._key, self._samples = {"host": "h", "model": "m", "case": "c", "mode": mode}, []

    def add(self, repeat, spent_s=0.0, **values):
        fields = {"purpose": "serving", "repeat": repeat, "spent_s": spent_s, "values": values}
        self._samples.append(Sample(**self._key, **fields))

    def samples(self):
        return self._samples

    def side(self, repeats=math.inf):
        return Side(self._samples[0], 0, [each for each in self._samples if each.repeat <= repeats])
