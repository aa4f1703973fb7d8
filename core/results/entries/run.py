"""Entries about the run itself: its start and end, its hosts, its checks and its processes."""

from typing import Any, Literal

from recqual.core.results.entry import Data, Entry

FORMAT = 2  # migration.py says how the one before differs

CheckVerdict = Literal["passed", "failed", "inconclusive", "skipped", "error"]


class OnHost(Entry):
    host: str


class OfModel(OnHost):
    model: str


class Setting(Data):
    value: Any
    source: str  # "default", "option", or the settings file


class CheckSelection(Data):
    """What selected the checks besides the settings, so that a resumed run selects the same."""

    markers: str = ""
    keywords: str = ""
    paths: list[str] = []
    suite_only: bool = False
    settings_file: str | None = None
    modes: dict[str, dict[str, Any]] = {}  # the selected ones, as they were declared
    hosts: dict[str, str] = {}  # each --tx of a run on several machines, by the host's name


class RunStarted(Entry):
    kind: Literal["started"] = "started"
    format: int = FORMAT
    run_id: str
    time: str
    recqual_version: str
    command: str
    workspace: str
    settings: dict[str, Setting]
    revision: str | None = None  # the workspace's git commit
    dirty: bool | None = None
    asked: CheckSelection = CheckSelection()


class Resumed(Entry):
    """The run goes on from here. Checks that were errors until now are made again."""

    kind: Literal["resumed"] = "resumed"
    time: str
    command: str


class Planned(OnHost):
    """The checks that the run means to make, so that a lost one is noticed. Plans add up."""

    kind: Literal["planned"] = "planned"
    checks: list[str]
    judges: dict[str, list[str]] | None = None  # the targets of each check that has any
    experiments: int = 1  # of those checks, how many make comparisons of their own
    offers_load: bool = False  # a check needs the modes measured under load


class StepEnded(OfModel):
    """A step that several checks need. Its results are entries of their own, before this one."""

    identity = ("host", "model", "case", "step", "mode", "threads")
    kind: Literal["step"] = "step"
    case: str
    step: str
    mode: str | None = None
    threads: str | None = None
    # "failed" is a finding about the mode. A resumed run tries the last two again.
    outcome: Literal["done", "failed", "error", "cut short"] = "done"
    reason: str = ""

    @property
    def outlasts_resume(self) -> bool:
        return self.outcome in ("done", "failed")


class RunEnded(Entry):
    kind: Literal["ended"] = "ended"
    time: str
    duration_s: float
    interruption: str | None = None
    prepared_only: bool = False
    load_average: float | None = None


class Command(OnHost):
    """A process that the run started, as a line that a shell can run."""

    kind: Literal["command"] = "command"
    purpose: str
    command: str
    log: str | None = None
    exit_code: int | None = None


class Note(OnHost):
    """Something that the reader must know before signing. It stands on the first screen."""

    identity = ("host", "model", "text")
    kind: Literal["note"] = "note"
    model: str | None = None
    text: str
    about: str | None = None  # the mode and load with which `text` begins, if it does


class Check(OnHost):
    identity = ("host", "id")
    kind: Literal["check"] = "check"
    id: str  # the test's id, which names its model, case and mode
    model: str | None
    case: str | None
    mode: str | None
    marker: str | None
    claim: str  # the first line of the test's docstring
    verdict: CheckVerdict
    reason: str  # may have several lines; empty for most passes
    reproduce: str
    duration_s: float
    log: str = ""
    cut_short: bool = False  # an error from a timeout or a full disk, which is no finding
    variant: str | None = None

    @property
    def outlasts_resume(self) -> bool:
        return self.verdict != "error"

    @classmethod
    def error(cls, check_id: str, host: str, reason: str, reproduce: str) -> "Check":
        """For what went wrong outside any test."""
        nothing = dict.fromkeys(["model", "case", "mode", "marker"])
        known = {"id": check_id, "host": host, "reason": reason, "reproduce": reproduce}
        return cls.model_validate(
            {"claim": "", "verdict": "error", "duration_s": 0, **nothing, **known}
        )


HOSTS_FOLDER = "hosts"  # in a run's folder; it has each host's evidence under its name


class RemoteHost(OnHost):
    identity = ("host",)
    kind: Literal["remote_host"] = "remote_host"
    state: Literal["started", "finished", "lost"] = "started"
    reason: str = ""  # how it was lost
    hostname: str | None = None  # what it calls itself
    folder: str | None = None  # its working folder
    settings: dict[str, Any] = {}  # those that its own table set
    modes: dict[str, dict[str, Any]] = {}  # the selected ones, as they are declared there


State = Literal["blocked", "skipped", "warning", "ready", "not checked"]


class ReadinessItem(Data):
    item: str  # such as "interpreter" or "free disk"
    state: State
    found: str
    remedy: str | None = None


class Readiness(OnHost):
    identity = ("host", "subject")
    kind: Literal["readiness"] = "readiness"
    subject: str  # "machine", "build", "validation", "legacy" or "mode NAME"
    # A warning does not block, and stays with its item.
    state: Literal["ready", "blocked", "skipped"] = "ready"
    items: list[ReadinessItem] = []
