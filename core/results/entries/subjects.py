"""Entries about what was qualified: the machine, containers, modes, models and data."""

from typing import Any, Literal

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries.run import OfModel, OnHost
from recqual.core.results.entry import Data


class Machine(OnHost):
    identity = ("host",)
    kind: Literal["machine"] = "machine"
    system: str
    architecture: str
    cpu_model: str | None
    cpus: int
    quota_cores: float
    memory_bytes: int
    numa_nodes: list[str] = []  # each node's CPUs
    governor: str | None = None
    cpuset: str | None = None  # the CPUs that the run may use
    cfs_quota_cores: float | None = None
    load_average: float | None = None  # over the minute before the run
    # The inherited variables that steer a server. None: the run did not record them.
    environment: dict[str, str] | None = None


class Interpreter(OnHost):
    """A Python that the run used, and all that is installed in it."""

    identity = ("host", "container", "python", "runtime")
    kind: Literal["interpreter"] = "interpreter"
    python: str
    runtime: str = "TensorFlow"  # whose build that is
    python_version: str
    packages: dict[str, str]
    tensorflow_build: str  # a digest that tells a patched build from a stock one
    container: str | None = None
    image_id: str | None = None


class InputFile(OnHost):
    """A file that the results depend on. A relative path is the run's own link or copy."""

    identity = ("host", "path")
    kind: Literal["input"] = "input"
    model: str | None
    role: Literal["family", "model", "data", "server"]
    path: str
    bytes: int
    modified_ns: int
    sha256: str | None = None  # with --hash
    # Of a file that a mode or its commands name: which modes, and its bytes' digest.
    modes: list[str] = []
    digest: str | None = None
    is_loaded: bool = False  # part of a mode's own export, its session config or a library


class Runtime(Data):
    """An interpreter, and the TensorFlow or the ONNX Runtime that it imported."""

    python: str
    python_version: str
    tensorflow: str | None = None
    tensorflow_path: str | None = None
    onnxruntime: str | None = None
    providers: list[str] = []  # of ONNX Runtime
    architecture: str | None = None  # under an emulator, not the machine's

    @property
    def name(self) -> str:
        return "ONNX Runtime" if self.onnxruntime else "TensorFlow"

    @property
    def title(self) -> str:
        providers = f" ({', '.join(self.providers)})" if self.providers else ""
        return f"{self.name} {self.onnxruntime or self.tensorflow}{providers}"


class ModeUsed(OnHost):
    identity = ("host", "mode")
    kind: Literal["mode"] = "mode"
    mode: str
    server: str  # the engine's name: "embedded", "onnx", "binary" or "endpoint"
    run_by: str | None = None  # what ran the model, in words
    runtime: Runtime | None  # None where recqual cannot see the server's TensorFlow
    description: str | None = None  # None: the release did not record this or the next
    saved_model: str | None = None  # what it served in place of the run's model
    env: dict[str, str] = {}
    onnx_options: dict[str, Any] = {}
    flags: list[str] = []
    added_flags: list[str] = []  # the first of those, which recqual added for the mode's switches
    cpus: str | None = None
    container: str | None = None
    image: str | None = None
    client: list[str] | None = None  # a real brpc_client; None is recqual's own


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


class Artefact(OfModel):
    """An export or a TSV, and where it came from."""

    path: str
    origin: Literal["built", "supplied", "fetched"]
    source: str | None = None  # where in a store it was fetched from
    # Equal in two runs if they did the same work: a digest of the settings and code, or of a
    # supplied export's bytes. None for a supplied one without --hash.
    work: str | None = None


class ModelUsed(Artefact):
    identity = ("host", "model")
    kind: Literal["model"] = "model"
    description: str = ""
    # What release 0.1.0 gave as `work`, where that differs: it went by the text of a family.
    work_by_text: str | None = None
    takes_tensors: bool = False  # or else text records, which its graph parses
    overrides: list[str] = []  # --set values; with any, this is not the declared full-size model
    # Set if a variant was qualified in place of the original: its name, and what it is.
    variant: str | None = None
    variant_description: str | None = None
    built_with: str | None = None  # the TensorFlow version
    build_command: str | None = None
    # Of a trained build, on synthetic labels: auc, auc_standard_error, held_out_records and more.
    training: dict[str, Any] | None = None
    deviations: list[str] = []  # of a twin, from its reference
    parser_share: Interval | None = None  # of a twin's call, as its build timed it on one thread
    inventory: list[InventoryRow] = []
    ops: list[OpRow] = []
    storage: list[StorageRow] = []
    variable_file_bytes: int | None = None


class DataUsed(Artefact):
    identity = ("host", "model", "case")
    kind: Literal["data"] = "data"
    case: str
    rows: int
    counts: dict[str, int]  # values of each feature in the first record
    command: str | None = None


class DataExtended(OfModel):
    """One step's loads drew on more generated records. They begin with those of `DataUsed`."""

    identity = ("host", "model", "case", "step")
    kind: Literal["data_extended"] = "data_extended"
    case: str
    step: str  # serving, capacity, tune or flame
    rows: int


class Mount(Data):
    source: str | None  # None for one that is no folder of the machine, such as a tmpfs
    target: str
    writable: bool = True


class ContainerUsed(OnHost):
    """The limits and mounts are those that the engine really applied."""

    identity = ("host", "name")
    kind: Literal["container"] = "container"
    name: str
    origin: Literal["reused", "temporary", "absent"] = "reused"
    reason: str = ""  # why an optional one is absent
    image: str | None = None
    image_id: str | None = None
    image_checked: bool = False
    cpus: str | None = None
    memory_nodes: str | None = None
    quota_cores: float | None = None  # None: it has no CFS quota
    mounts: list[Mount] = []


class VariantUsed(OfModel):
    identity = ("host", "model", "name")
    kind: Literal["variant"] = "variant"
    name: str = ""
    description: str = ""
    origin: Literal["built", "supplied"] = "built"
    path: str = ""
    work: str | None = None  # as for a model
    bytes: int | None = None  # all of its files
    prune_pct: float | None = None
    changed: list[str] = []  # the variables that were rewritten
    left: dict[str, str] = {}  # tables and weights that could not be, each with the reason
    build_command: str | None = None


class ReferenceRow(Data):
    section: str
    item: str
    reference: str
    model: str
    status: Literal["same", "differs", "by rule", "deviation", "not judged"]
    note: str = ""


class ReferenceCompared(OfModel):
    identity = ("host", "model")
    kind: Literal["reference"] = "reference"
    path: str
    outputs: list[str]  # those that decided what is live in the reference
    outputs_proposed: bool = False
    rows: list[ReferenceRow]


class ReachRow(Data):
    what: Literal["feature", "vocabulary", "table"]
    name: str
    # Records whose outputs moved, of those in which the feature changed. Values that were found,
    # of those looked up. Rows that were looked up, of those that even draws would reach.
    count: int
    of: int
    rate: Interval
    is_short: bool


class Reach(OfModel):
    """How far generated records get into the graph."""

    identity = ("host", "model")
    kind: Literal["reach"] = "reach"
    rows: list[ReachRow]
    unseen: list[str] = []  # tables and vocabularies whose lookups cannot be watched


class Piece(Data):
    text: str | None = None
    jpeg: str | None = None  # in base64


class Exhibit(Data):
    name: str  # of the file
    pieces: list[Piece]


class Shown(OfModel):
    identity = ("host", "model", "case", "what", "mode")
    kind: Literal["shown"] = "shown"
    case: str = ""
    what: Literal["data", "responses"] = "data"
    mode: str | None = None  # the label of the one that responded
    entries: int = 0  # how many there are, shown or not
    exhibits: list[Exhibit] = []
    responses: str | None = None  # the file that holds all of them
