"""Which arm runs when. A schedule measures one repeat: each load's arms, in fresh processes.

To add one, write it in a file here, and name it below and in `ScheduleName`.
"""

from recqual.serving.schedules.interleaved import run_interleaved
from recqual.serving.schedules.windows import run_windows

SCHEDULES = {"interleaved": run_interleaved, "windows": run_windows}
