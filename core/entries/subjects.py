"""Entries about what was qualified: the machine, modes, models and data."""

from typing import Any, Literal

from recqual.core.entries.base import Data, Entry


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
    numa_nodes: list[str] = []  # each node's CPUs
    governor: str | None = None
    cpuset: str | None = None  # the CPUs that the run may use
    cfs_quota_cores: float | None = None
    load_average: float | None = None  # over the minute before the run


class Interpreter(Entry):
    """A Python that the run used, and all that is installed in it."""

    identity = ("host", "container", "python")
    kind: Literal["interpreter"] = "interpreter"
    host: str
    python: str
    python_version: str
    packages: dict[str, str]
    tensorflow_build: str  # a digest that tells a patched build from a stock one
    container: str | None = None
    image_id: str | None = None


class InputFile(Entry):
    """A file that the results depend on. A relative path is the run's own link or copy."""

    identity = ("host", "path")
    kind: Literal["input"] = "input"
    host: str
    model: str | None
    role: Literal["family", "model", "data", "server"]
    path: str
    bytes: int
    modified_ns: int
    sha256: str | None = None  # with --hash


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


class ModelUsed(Entry):
    identity = ("host", "model")
    kind: Literal["model"] = "model"
    host: str
    model: str
    description: str = ""
    path: str
    origin: Literal["built", "supplied", "fetched"]
    source: str | None = None  # where in a store it was fetched from
    # Equal in two runs if they did the same work: a digest of the settings and sources, or of a
    # supplied export's bytes. None for a supplied one without --hash.
    work: str | None = None
    overrides: list[str] = []  # --set values; with any, this is not the declared full-size model
    # Set if a variant was qualified in place of the original: its name, and what it is.
    variant: str | None = None
    variant_description: str | None = None
    built_with: str | None = None  # the TensorFlow version
    build_command: str | None = None
    # Of a trained build, on synthetic labels: auc, auc_standard_error, held_out_records and more.
    training: dict[str, Any] | None = None
    deviations: list[str] = []  # of a twin, from its reference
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
    origin: Literal["built", "supplied", "fetched"]
    source: str | None = None  # where in a store it was fetched from
    work: str | None = None  # as for a model
    rows: int
    counts: dict[str, int]  # values of each feature in the first record
    command: str | None = None
