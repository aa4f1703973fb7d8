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
