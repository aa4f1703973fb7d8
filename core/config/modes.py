"""A mode is a way to run a model, with the evidence that it was really run that way."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from recqual.core.config.toml_files import Strict
from recqual.core.config.values import Cpus, Threads


def _text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"is no regular expression: {error}. Escape it.") from None
    return text


Pattern = Annotated[str, AfterValidator(_pattern)]
Environment = dict[str, Annotated[str, BeforeValidator(_text)]]


class Evidence(Strict):
    """All that is stated must hold. Ops are shell patterns, such as `_Mkl*`."""

    ops: list[str] = []
    no_ops: list[str] = []
    log: Pattern | None = None


class ModeDeclaration(Strict):
    """One `[modes.NAME]` table of recqual.toml."""

    # A built-in mode that this one adds to.
    base: str | None = None
    python: str | None = None
    # A program with predictor_server's flags, in place of the embedded server.
    server: list[str] = []
    container: str | None = None
    env: Environment = {}
    flags: list[str] = []
    threads: Threads | None = None
    cpus: Cpus | None = None
    memory_nodes: Cpus | None = None
    evidence: Evidence = Evidence()
    # What the server logs each time that it compiles.
    compile_log: Pattern | None = None

    def added_to(self, base: "ModeDeclaration") -> "ModeDeclaration":
        own = {name: getattr(self, name) for name in self.model_fields_set}
        return base.model_copy(
            update=own | {"env": base.env | self.env, "flags": base.flags + self.flags}
        )


class Mode(ModeDeclaration):
    """A selected mode, at one setting of its threads."""

    name: str
    # The name, with the threads if several settings are tried.
    label: str
    # HOST:PORT of a server that already runs.
    address: str | None = None
    # The same, with its protocol.
    url: str | None = None
    # The copy of the first mode that `--control` adds.
    is_control: bool = False

    @property
    def set_up(self) -> tuple[object, ...]:
        """All that decides how it runs."""
        where = (self.container, self.cpus, self.memory_nodes, self.url)
        return (self.python, self.server, self.flags, self.environment, *where)

    @property
    def environment(self) -> dict[str, str]:
        if self.threads is None:
            return self.env
        intra, inter = self.threads.split("x")
        return self.env | {"TF_NUM_INTRAOP_THREADS": intra, "TF_NUM_INTEROP_THREADS": inter}


def endpoint_modes(endpoint: str) -> list[Mode]:
    """One for each URL of the setting. The first stands for them all in a run's checks."""
    return [
        Mode(name="endpoint", label="endpoint", address=url.partition("://")[2], url=url)
        for url in endpoint.split(",")
    ]


_XLA_FLAGS = (
    "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"
    # A lazy XLA gives up on changing shapes and silently runs plain TensorFlow.
    " --tf_xla_enable_lazy_compilation=false"
    # The dense layers alone: the parser's shapes change with every record.
    " --tf_xla_ops_to_cluster=MatMul,BatchMatMulV2,AddV2,BiasAdd,Relu,Sigmoid,Tanh,Softmax"
)

BASELINE = "baseline"
BUILT_IN = {
    BASELINE: ModeDeclaration(
        env={"TF_ENABLE_ONEDNN_OPTS": "0"}, evidence=Evidence(no_ops=["_Mkl*", "_XlaRun"])
    ),
    "dnn": ModeDeclaration(env={"TF_ENABLE_ONEDNN_OPTS": "1"}, evidence=Evidence(ops=["_Mkl*"])),
    "xla": ModeDeclaration(
        env={
            "TF_ENABLE_ONEDNN_OPTS": "0",
            "TF_XLA_FLAGS": _XLA_FLAGS,
            "TF_CPP_MIN_LOG_LEVEL": "0",
            "TF_CPP_VMODULE": "device_compilation_profiler=1",
        },
        evidence=Evidence(ops=["_XlaRun"], log=r"Compiled \S+ \d+ times"),
        compile_log=r"Compiled \S+ \d+ times",
    ),
}

# The plainest way to run TensorFlow. oneDNN and the order of threads change a result's last bits.
REPEATABLE = {
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_XLA_FLAGS": "",
    "CUDA_VISIBLE_DEVICES": "",
    "PYTHONHASHSEED": "0",
}
