"""What a run's record holds. Each entry is one line of `record.jsonl`.

Stored runs must go on opening: give every new field a default, and never rename one.
A value that was not measured is None. Paths to evidence are relative to the run folder.
"""

from typing import Annotated

from pydantic import Field

from recqual.core.entries.base import Data as Data
from recqual.core.entries.base import Entry as Entry
from recqual.core.entries.baseline import BaselineJudged as BaselineJudged
from recqual.core.entries.baseline import BaselineUsed as BaselineUsed
from recqual.core.entries.baseline import SetUp as SetUp
from recqual.core.entries.capacity import Capacity as Capacity
from recqual.core.entries.containers import ContainerUsed as ContainerUsed
from recqual.core.entries.hosts import RemoteHost as RemoteHost
from recqual.core.entries.measuring import BoundJudged as BoundJudged
from recqual.core.entries.measuring import Comparison as Comparison
from recqual.core.entries.measuring import Cpu as Cpu
from recqual.core.entries.measuring import Figures as Figures
from recqual.core.entries.measuring import InstanceFigures as InstanceFigures
from recqual.core.entries.measuring import Latency as Latency
from recqual.core.entries.measuring import Measurement as Measurement
from recqual.core.entries.measuring import Point as Point
from recqual.core.entries.measuring import Served as Served
from recqual.core.entries.measuring import Span as Span
from recqual.core.entries.measuring import Vetted as Vetted
from recqual.core.entries.preflight import Readiness as Readiness
from recqual.core.entries.profile import Profiled as Profiled
from recqual.core.entries.profile import VariantCompared as VariantCompared
from recqual.core.entries.reference import ReferenceCompared as ReferenceCompared
from recqual.core.entries.reference import ReferenceRow as ReferenceRow
from recqual.core.entries.run import FORMAT as FORMAT
from recqual.core.entries.run import Asked as Asked
from recqual.core.entries.run import Check as Check
from recqual.core.entries.run import CheckVerdict as CheckVerdict
from recqual.core.entries.run import Command as Command
from recqual.core.entries.run import Note as Note
from recqual.core.entries.run import Planned as Planned
from recqual.core.entries.run import Resumed as Resumed
from recqual.core.entries.run import RunEnded as RunEnded
from recqual.core.entries.run import RunStarted as RunStarted
from recqual.core.entries.run import Setting as Setting
from recqual.core.entries.shown import Shown as Shown
from recqual.core.entries.subjects import DataUsed as DataUsed
from recqual.core.entries.subjects import InputFile as InputFile
from recqual.core.entries.subjects import Interpreter as Interpreter
from recqual.core.entries.subjects import InventoryRow as InventoryRow
from recqual.core.entries.subjects import Machine as Machine
from recqual.core.entries.subjects import ModelUsed as ModelUsed
from recqual.core.entries.subjects import ModeUsed as ModeUsed
from recqual.core.entries.subjects import OpRow as OpRow
from recqual.core.entries.subjects import Runtime as Runtime
from recqual.core.entries.subjects import StorageRow as StorageRow
from recqual.core.entries.timelines import Fusion as Fusion
from recqual.core.entries.timelines import OpChange as OpChange
from recqual.core.entries.timelines import OpTime as OpTime
from recqual.core.entries.timelines import TimelinesCompared as TimelinesCompared
from recqual.core.entries.timelines import TimelineTaken as TimelineTaken
from recqual.core.entries.variants import VariantUsed as VariantUsed

AnyEntry = Annotated[
    RunStarted
    | Resumed
    | Interpreter
    | InputFile
    | Planned
    | RunEnded
    | Machine
    | RemoteHost
    | ContainerUsed
    | Readiness
    | ModeUsed
    | ModelUsed
    | DataUsed
    | ReferenceCompared
    | Command
    | Note
    | Check
    | Vetted
    | Measurement
    | Point
    | Comparison
    | BoundJudged
    | BaselineUsed
    | BaselineJudged
    | Capacity
    | Shown
    | VariantUsed
    | VariantCompared
    | Profiled
    | TimelineTaken
    | TimelinesCompared,
    Field(discriminator="kind"),
]
