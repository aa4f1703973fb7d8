"""What a run's record holds. Each entry is one line of `record.jsonl`.

Stored runs must go on opening: give every new field a default, and never rename one.
A value that was not measured is None. Paths to evidence are relative to the run folder.
"""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

FORMAT = 1

CheckVerdict = Literal["passed", "failed", "inconclusive", "skipped", "error"]


class Data(BaseModel):
    model_config = ConfigDict(defer_build=True, protected_namespaces=())


class Entry(Data):
    # Of two entries that agree in these fields, the later one stands. Empty: all stand.
    identity: ClassVar[tuple[str, ...]] = ()


class Setting(Data):
    value: Any
    source: str  # "default", "option", or the settings file


class RunStarted(Entry):
    kind: Literal["started"] = "started"
    format: int = FORMAT
    run_id: str
    time: str
    recqual_version: str
    command: str
    workspace: str
    settings: dict[str, Setting]


class Planned(Entry):
    """The checks that the run means to make, so that a lost one is noticed."""

    identity = ("host",)
    kind: Literal["planned"] = "planned"
    host: str
    checks: list[str]


class RunEnded(Entry):
    kind: Literal["ended"] = "ended"
    time: str
    duration_s: float
    interruption: str | None = None


class Machine(Entry):
    identity = ("host",)
    kind: Literal["machine"] = "machine"
    host: str
    system: str
    architecture: str
    cpu_model: str | None
    cpus: int
    quota_cores: float
    memory_bytes: int


class Runtime(Data):
    """An interpreter and the TensorFlow that it imported."""

    python: str
    python_version: str
    tensorflow: str
    tensorflow_path: str


class ModeUsed(Entry):
    identity = ("host", "mode")
    kind: Literal["mode"] = "mode"
    host: str
    mode: str
    server: Literal["embedded", "binary", "endpoint"]
    runtime: Runtime | None  # None where recqual cannot see the server's TensorFlow
    env: dict[str, str] = {}
    flags: list[str] = []


class InventoryRow(Data):
    key: str
    role: str
    type: str
    count: str
    buckets: int | None
    dim: int | None
    encoding: str
    branch: str


class OpRow(Data):
    op: str
    expected: int | None  # None: the contract does not name this op
    live: int
    dead: int


class StorageRow(Data):
    name: str
    shape: list[int]
    bytes: int
    is_table: bool


class ModelUsed(Entry):
    identity = ("host", "model")
    kind: Literal["model"] = "model"
    host: str
    model: str
    description: str = ""
    path: str
    origin: Literal["built", "supplied"]
    overrides: list[str] = []  # --set values; with any, this is not the declared full-size model
    built_with: str | None = None  # the TensorFlow version
    build_command: str | None = None
    # Of a trained build, on synthetic labels: auc, auc_standard_error, held_out_records and more.
    training: dict[str, Any] | None = None
    inventory: list[InventoryRow] = []
    ops: list[OpRow] = []
    storage: list[StorageRow] = []
    variable_file_bytes: int | None = None


class DataUsed(Entry):
    identity = ("host", "model", "case")
    kind: Literal["data"] = "data"
    host: str
    model: str
    case: str
    path: str
    origin: Literal["built", "supplied"]
    rows: int
    counts: dict[str, int]  # values of each feature in the first record
    command: str | None = None


class Command(Entry):
    """A process that the run started, as a line that a shell can run."""

    kind: Literal["command"] = "command"
    host: str
    purpose: str
    command: str
    log: str | None = None
    exit_code: int | None = None


class Note(Entry):
    """Something that the reader must know before signing. It stands on the first screen."""

    identity = ("host", "model", "text")
    kind: Literal["note"] = "note"
    host: str
    model: str | None = None
    text: str


class Check(Entry):
    identity = ("host", "id")
    kind: Literal["check"] = "check"
    id: str  # the test's id, which names its model, case and mode
    host: str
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


class Latency(Data):
    """Microseconds from when a request was due. A failed request ranks above every other, so a
    percentile that falls on one is None. The mean is over the successes."""

    mean: float | None = None
    p50: float | None = None
    p95: float | None = None
    p99: float | None = None


class Measurement(Entry):
    kind: Literal["measurement"] = "measurement"
    host: str
    model: str
    case: str
    mode: str
    threads: str | None = None  # intra x inter; None is TensorFlow's own choice
    repeat: int = 1
    attempt: int = 1
    target_qps: float  # 0 is a closed loop
    load_source: str  # where target_qps came from
    batch: str
    duration_s: float
    actual_qps: float  # successes a second
    records_per_s: float | None
    total: int
    success: int
    failure: int  # drops included
    dropped: int
    causes: dict[str, int] = {}
    latency_us: Latency
    send_lateness_p99_us: float | None = None
    tsv_wraps: int | None = None
    requests_file: str | None = None


class OpTime(Data):
    op: str
    count: int
    total_us: float


class TimelineTaken(Entry):
    identity = ("host", "model", "case", "mode")
    kind: Literal["timeline"] = "timeline"
    host: str
    model: str
    case: str
    mode: str
    batch: int
    counts: dict[str, int]  # values of each feature in the first traced record
    warmup_requests: int
    wall_us: float
    ops: list[OpTime]
    runmeta: str
    chrome_trace: str


AnyEntry = Annotated[
    RunStarted
    | Planned
    | RunEnded
    | Machine
    | ModeUsed
    | ModelUsed
    | DataUsed
    | Command
    | Note
    | Check
    | Measurement
    | TimelineTaken,
    Field(discriminator="kind"),
]
