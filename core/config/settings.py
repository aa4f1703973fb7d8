"""Every setting of a run. Each is both a pytest option and a key of recqual.toml."""

import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from recqual.analysis.batches import Batches
from recqual.core.config.declaration import Name
from recqual.core.config.modes import BASELINE, ModeDeclaration
from recqual.core.config.tables import BinariesBuild, ContainerDeclaration, HostDeclaration
from recqual.core.config.toml_files import Strict
from recqual.core.config.values import (
    Batch,
    CommaList,
    Command,
    Cpus,
    Distinct,
    Endpoint,
    ExistingPath,
    Instances,
    Names,
    Repository,
    StoreAddress,
    Threads,
)
from recqual.core.config.workspace import shown

FORMAT = 1
_GATE_MARGIN = 5.0
INHERITED = "baseline run"  # as the source of a setting

Percent = Annotated[float, Field(gt=0, lt=100)]


def option(default: Any, metavar: str, description: str) -> Any:
    return Field(default, title=metavar, description=description)


class Settings(Strict):
    model: Names | None = option(
        None, "A,B", "families, or `all` (default: all for `-m contract`, else wd_dcn)"
    )
    case: Names | None = option(None, "A,B", "data cases, or `all` (default: a family's first)")
    set: Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = option(
        [], "KEY=VALUE", "change a value of model.toml; may be repeated"
    )
    saved_model: ExistingPath | None = option(
        None,
        "DIR",
        "the export or .onnx file to qualify; without --model, only general rules apply",
    )
    tsv: ExistingPath | None = option(None, "FILE", "records to use in place of generated ones")
    requests: ExistingPath | None = option(
        None, "FILE", "traffic for named inputs: a CSV, a TFRecord, warm-up records or .npz"
    )
    benchmark_data: ExistingPath | None = option(
        None, "DIR", "files that a family's benchmark.py turns into the load's requests"
    )
    validation_data: ExistingPath | None = option(
        None, "DIR", "other files, on which responses are checked and shown"
    )
    reference: ExistingPath | None = option(
        None, "GRAPH", "compare the model's heavy ops, shapes and outputs with this graph's"
    )
    reference_outputs: Names | None = option(
        None, "A,B", "the reference's outputs (default: its signature's, or else proposed ones)"
    )
    build_python: str | None = option(None, "PYTHON", "the interpreter that builds models")
    build_container: str | None = option(None, "NAME", "the container in which models are built")
    validate_container: str | None = option(
        None, "NAME", "the container of the contract's worker (default: the mode's own)"
    )
    legacy_python: str | None = option(
        None, "PYTHON", "an old TensorFlow, such as 1.15, in which exports must load too"
    )
    legacy_container: str | None = option(None, "NAME", "the container of that TensorFlow")

    mode: Names = option([BASELINE], "A,B", "ways to run the model; the first is the baseline")
    threads: Annotated[list[Threads], CommaList, Distinct] | None = option(
        None, "1x16,16x16", "intra × inter threads to try in each mode"
    )
    client_cpus: Cpus | None = option(
        None, "LIST", "the load client's CPUs (default: those that no mode is pinned to)"
    )
    client: Command | None = option(
        None, "COMMAND", "a real brpc_client and its own flags (default: recqual's client)"
    )
    client_processes: Annotated[int, Field(ge=1, le=256)] = option(
        1, "N", "processes over which recqual's client spreads one load"
    )
    instances: Instances = option(
        1, "N|per-numa", "pinned servers that run at once, each with its own client"
    )
    endpoint: Endpoint | None = option(
        None, "URL,URL", "running servers that share the load: brpc://, http:// or grpc://HOST:PORT"
    )
    served_name: str | None = option(
        None, "NAME", "the model's name in TensorFlow Serving (default: the family's)"
    )
    served_version: Annotated[int, Field(ge=0, lt=2**63)] | None = option(
        None, "N", "the model's version there (default: the latest)"
    )

    qps: Annotated[list[NonNegativeFloat], CommaList, Distinct] | None = option(
        None, "A,B", "requests a second; 0 is a closed loop (default: shares of saturation)"
    )
    batch: Batch = option("1-100", "SIZES", "records in a request: N, MIN-MAX, or SIZE:WEIGHT,...")
    duration: PositiveFloat = option(
        10.0, "S", "seconds of measured load for each mode and repeat (default: about 10)"
    )
    warmup: NonNegativeFloat = option(2.0, "S", "seconds of load before measuring")
    timeout_ms: PositiveInt = option(1000, "MS", "a slower request fails")
    max_inflight: PositiveInt | None = option(
        None, "N", "open requests above which one is dropped (default: those due within a timeout)"
    )
    arrivals: Literal["even", "poisson"] = option("even", "KIND", "`even` or `poisson`")
    prewarm: NonNegativeFloat = option(0.0, "S", "seconds at a tenth of the load, before warm-up")
    compile_time: PositiveFloat = option(
        60.0, "S", "seconds that a fresh server may spend compiling for all batch sizes"
    )
    repeat: PositiveInt | None = option(
        None,
        "N",
        "fresh processes for each mode (default: until a comparison is precise)",
    )
    retries: Annotated[int, Field(ge=0, le=1)] = option(1, "0|1", "reruns of an unstable repeat")
    load_seed: Annotated[int, Field(ge=0)] = option(2026, "N", "seeds arrivals and batch sizes")
    timeline_batch: PositiveInt = option(
        40, "N", "records in a request that is traced, or cut into ops"
    )
    traces: PositiveInt = option(8, "N", "requests to trace in each mode")
    flame: bool = option(False, "", "also sample each server with perf, for a flame graph")
    save_op: Names | None = option(
        None, "NODE,NODE", "save these nodes of `-m ops` as SavedModels, with random inputs"
    )
    save_real_data: bool = option(False, "", "save their real inputs and weights instead")

    profile_batches: Annotated[list[PositiveInt], CommaList, Distinct] = option(
        [1, 8, 40, 100], "A,B", "batch sizes at which the model alone is timed"
    )
    profile_warmup: Annotated[int, Field(ge=0)] = option(
        10, "N", "untimed calls at each batch size"
    )
    profile_repeats: PositiveInt = option(100, "N", "the fewest timed calls at each batch size")
    profile_duration: PositiveFloat = option(5.0, "S", "seconds of sustained throughput")
    labelled: ExistingPath | None = option(
        None, "FILE", "labelled records for accuracy (default: synthetic held-out ones)"
    )
    variants: Names | None = option(
        None, "A,B", "the variants that `-m compression` compares with the original (default: all)"
    )
    prune: Percent = option(
        30.0, "PCT", "the share of weights that the variant `pruned` sets to zero"
    )
    variant: str | None = option(None, "NAME", "qualify this variant in place of the original")

    slo_p99_ms: PositiveFloat | None = option(None, "X", "the SLO that p99 latency must meet")
    cpu_target: Percent | None = option(
        None, "PCT", "percent of the CPU quota for `-m capacity` (default: 60, if no SLO is set)"
    )
    confirm_duration: PositiveFloat | None = option(
        None, "S", "seconds that confirm a capacity (default: 3 × duration; up to 12 × for an SLO)"
    )
    metric: str = option(
        "cpu_per_record",
        "NAME",
        "a comparison's primary metric: `cpu_per_record`, `mean_latency`, `p99_latency` or "
        "`records_per_s` (default: cpu_per_record; in a closed loop records_per_s)",
    )
    margin: Percent = option(
        1.0, "PCT", "the smallest difference that matters, in percent (default: 1; for a gate 5)"
    )
    precision: Percent = option(
        0.5, "PCT", "stop when the confidence interval is within ± this percent"
    )
    budget: PositiveFloat = option(
        300.0, "S", "seconds for each comparison; under load, models share what is left"
    )
    schedule: Literal["interleaved", "windows"] = option(
        "interleaved", "KIND", "`interleaved` short turns, or whole `windows`"
    )
    control: bool = option(False, "", "also compare the first mode with a copy of itself")
    gate: Literal["not_worse", "better"] | None = option(
        None, "RULE", "make each comparison a check: `not_worse` or `better` than the first"
    )
    baseline_run: ExistingPath | None = option(
        None, "DIR", "fail on a regression against this run, and reuse its load"
    )
    allow_unlike: bool = option(
        False, "", "compare with that run even if model, data or load differ"
    )

    fetch: bool = option(False, "", "take published models and TSVs before building any")
    store: StoreAddress | None = option(None, "DIR_OR_URL", "the folder or hub that has them")
    store_models: Repository = option(
        "codesheepchen/benchmark", "OWNER/NAME", "the hub's repository of models"
    )
    store_datasets: Repository = option(
        "codesheepchen/benchmark_dataset", "OWNER/NAME", "the hub's repository of TSVs"
    )
    store_part_mb: Annotated[float, Field(ge=0.001)] = option(
        1000.0, "MB", "an upload splits files that are larger"
    )

    plan: bool = option(False, "", "list what would run and about how long it takes")
    prepare_only: bool = option(False, "", "stop after environments, builds and data")
    resume: ExistingPath | None = option(None, "DIR", "continue this run")
    hash: bool = option(False, "", "record the SHA-256 of models, TSVs and servers")
    run_timeout: PositiveFloat | None = option(None, "S", "seconds after which the run is stopped")
    run_dir: Path | None = option(None, "DIR", "the run's folder (default: reports/runs/<id>)")
    host_name: str | None = option(
        None, "NAME", "what the report calls this machine (default: its hostname)"
    )
    lock_dir: Path = option(
        Path("/tmp/recqual-locks"), "DIR", "runs that share it take turns to measure"
    )
    step_timeout: PositiveFloat = option(
        1800.0, "S", "seconds that a build, a server's start or one inference may take"
    )

    modes: dict[str, ModeDeclaration] = {}
    containers: dict[str, ContainerDeclaration] = {}
    binaries: BinariesBuild | None = None
    own_variants: dict[Name, ExistingPath] = {}  # SavedModels, by the name that the report gives
    hosts: dict[str, HostDeclaration] = {}

    def is_given(self, name: str) -> bool:
        return name in self.model_fields_set

    @property
    def batches(self) -> Batches:
        return Batches.read(self.batch)

    @property
    def traffic(self) -> Path | None:
        """The user's own, in either form."""
        return self.tsv or self.requests

    @property
    def has_candidates(self) -> bool:
        """Whether there is a mode for a gate to hold to the first."""
        return len(self.mode) > 1 and not self.endpoint

    @property
    def gate_margin(self) -> float:
        return self.margin if self.is_given("margin") else _GATE_MARGIN


OPTIONS = {name: field for name, field in Settings.model_fields.items() if field.description}
# Each job has the options from the one that is named here to the next job's.
_JOBS = {
    "model": "Choose a model and its data",
    "build_python": "Say where it is built",
    "mode": "Choose how it is served",
    "qps": "Shape the load",
    "timeline_batch": "Find what to optimise",
    "profile_batches": "Time the model alone, and compress it",
    "slo_p99_ms": "Set a target",
    "metric": "Compare and gate",
    "fetch": "Use a store",
    "plan": "Plan, stop and resume a run",
}


def options_by_job() -> dict[str, list[str]]:
    jobs: dict[str, list[str]] = {}
    for name in OPTIONS:
        jobs.setdefault(_JOBS.get(name) or list(jobs)[-1], []).append(name)
    return jobs


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def meaning_and_default(name: str) -> tuple[str, str]:
    """An option in words. The default is empty where there is none."""
    field = OPTIONS[name]
    meaning, _, in_words = str(field.description).partition(" (default: ")
    values = field.default if isinstance(field.default, list) else [field.default]
    plain = ",".join(
        f"{v:g}" if type(v) is float else str(v) for v in values if v not in (None, False)
    )
    return meaning, in_words.removesuffix(")") or plain


def option_words(name: str, value: object) -> list[str]:
    """Words that pytest reads as this setting."""
    if name == "fetch" and value is False:
        return ["--no-fetch"]
    if value is None or isinstance(value, bool):
        return [flag(name)] * bool(value)
    texts = list(map(_text, value if isinstance(value, list) else [value]))
    if name != "set":  # which is repeated, since its values hold commas
        texts = [shlex.join(texts) if name == "client" else ",".join(texts)]
    pairs = ([f"{flag(name)}={t}"] if t.startswith("-") else [flag(name), t] for t in texts)
    return [word for pair in pairs for word in pair]


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return shown(value) if isinstance(value, Path) else str(value)
