"""What a run's record holds. Each entry is one line of `record.jsonl`.

Stored runs must go on opening: give every new field a default, and never rename one.
A value that was not measured is None. Paths to evidence are relative to the run folder.
"""

from recqual.core.results.entries.base import Data as Data
from recqual.core.results.entries.base import Entry as Entry
from recqual.core.results.entries.measuring import BaselineJudged as BaselineJudged
from recqual.core.results.entries.measuring import BaselineUsed as BaselineUsed
from recqual.core.results.entries.measuring import Capacity as Capacity
from recqual.core.results.entries.measuring import Comparison as Comparison
from recqual.core.results.entries.measuring import Cpu as Cpu
from recqual.core.results.entries.measuring import Figures as Figures
from recqual.core.results.entries.measuring import InstanceFigures as InstanceFigures
from recqual.core.results.entries.measuring import Latency as Latency
from recqual.core.results.entries.measuring import Measurement as Measurement
from recqual.core.results.entries.measuring import ModeChecked as ModeChecked
from recqual.core.results.entries.measuring import Point as Point
from recqual.core.results.entries.measuring import Served as Served
from recqual.core.results.entries.measuring import SetUp as SetUp
from recqual.core.results.entries.measuring import SloJudged as SloJudged
from recqual.core.results.entries.profile import Profiled as Profiled
from recqual.core.results.entries.profile import VariantCompared as VariantCompared
from recqual.core.results.entries.run import FORMAT as FORMAT
from recqual.core.results.entries.run import Check as Check
from recqual.core.results.entries.run import CheckSelection as CheckSelection
from recqual.core.results.entries.run import CheckVerdict as CheckVerdict
from recqual.core.results.entries.run import Command as Command
from recqual.core.results.entries.run import Note as Note
from recqual.core.results.entries.run import Planned as Planned
from recqual.core.results.entries.run import Readiness as Readiness
from recqual.core.results.entries.run import RemoteHost as RemoteHost
from recqual.core.results.entries.run import Resumed as Resumed
from recqual.core.results.entries.run import RunEnded as RunEnded
from recqual.core.results.entries.run import RunStarted as RunStarted
from recqual.core.results.entries.run import Setting as Setting
from recqual.core.results.entries.run import StepEnded as StepEnded
from recqual.core.results.entries.subjects import ContainerUsed as ContainerUsed
from recqual.core.results.entries.subjects import DataUsed as DataUsed
from recqual.core.results.entries.subjects import InputFile as InputFile
from recqual.core.results.entries.subjects import Interpreter as Interpreter
from recqual.core.results.entries.subjects import InventoryRow as InventoryRow
from recqual.core.results.entries.subjects import Machine as Machine
from recqual.core.results.entries.subjects import ModelUsed as ModelUsed
from recqual.core.results.entries.subjects import ModeUsed as ModeUsed
from recqual.core.results.entries.subjects import OpRow as OpRow
from recqual.core.results.entries.subjects import ReferenceCompared as ReferenceCompared
from recqual.core.results.entries.subjects import ReferenceRow as ReferenceRow
from recqual.core.results.entries.subjects import Runtime as Runtime
from recqual.core.results.entries.subjects import Shown as Shown
from recqual.core.results.entries.subjects import StorageRow as StorageRow
from recqual.core.results.entries.subjects import VariantUsed as VariantUsed
from recqual.core.results.entries.timelines import Fusion as Fusion
from recqual.core.results.entries.timelines import OpChange as OpChange
from recqual.core.results.entries.timelines import OpTime as OpTime
from recqual.core.results.entries.timelines import TimelinesCompared as TimelinesCompared
from recqual.core.results.entries.timelines import TimelineTaken as TimelineTaken
from recqual.core.results.entries.timelines import Traced as Traced
