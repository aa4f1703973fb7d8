"""What a run's record holds. Each entry is one line of `record.jsonl`.

Stored runs must go on opening: give every new field a default, and never rename one.
A value that was not measured is None. Paths to evidence are relative to the run folder.
"""

# ruff: noqa: F403
from recqual.core.results.entries.measuring import *
from recqual.core.results.entries.ops import *
from recqual.core.results.entries.parity import *
from recqual.core.results.entries.profile import *
from recqual.core.results.entries.run import *
from recqual.core.results.entries.subjects import *
from recqual.core.results.entries.timelines import *
from recqual.core.results.entries.tuning import *
from recqual.core.results.entry import *
