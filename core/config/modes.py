"""A mode is a way to run a model, with the evidence that it was really run that way."""

import difflib
import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, TypeAdapter, ValidationError

from recqual.core.config.evidence import Evidence, Pattern
from recqual.core.config.toml_files import Strict
from recqual.core.config.values import Cpus, Threads
from recqual.core.results.entries.tuning import Value


def _text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _switches(table: Any) -> Any:
    for key, values in table.items() if isinstance(table, dict) else ():
        if not (isinstance(values, list) and values and all(isinstance(v, Value) for v in values)):
            raise ValueError(f"`{key}` must list the values to try, such as [0, 1].")
        if key == "threads":
            try:
                values = TypeAdapter(list[Threads]).validate_python(values)
            except ValidationError:
                raise ValueError(
                    '`threads` must be intra x inter, such as ["1x1", "2x2"].'
                ) from None
        elif key in ModeDeclaration.model_fields or not re.fullmatch(r"-*\w[\w.-]*", key):
            raise ValueError(f"`{key}` cannot vary. Name `threads`, a variable, or a `--flag`.")
        elif difflib.get_close_matches(key, ["threads"], cutoff=0.75):
            raise ValueError(f"`{key}` would be a variable. Did you mean `threads`?")
        by_text = {str(int(v) if isinstance(v, bool) else v): v for v in values}
        table = table | {key: list(by_text.values())}
    return table


Environment = dict[str, Annotated[str, BeforeValidator(_text)]]
_NEWER_THAN_FORMAT_1 = {
    *("description", "saved_model", "session_config", "op_libraries", "exact", "vary"),
    *("counts", "no_log"),
}


class ModeDeclaration(Strict):
    """One `[modes.NAME]` table of recqual.toml."""

    # A built-in mode that this one adds to.
    base: str | None = None
    description: str = ""
    saved_model: Path | None = None  # in place of the family's build
    session_config: Path | None = None  # a ConfigProto, as text
    op_libraries: list[Path] = []
    exact: bool = False  # its scores must be the first mode's, bit for bit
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
    # What `-m tune` tries: values of `threads`, of variables and of flags.
    vary: Annotated[dict[str, list[Value]], BeforeValidator(_switches)] = {}

    def added_to(self, base: "ModeDeclaration") -> "ModeDeclaration":
        own = {name: getattr(self, name) for name in self.model_fields_set}
        if "evidence" in own:
            own["evidence"] = self.evidence.added_to(base.evidence)
        env = dict(base.env)
        may_want_kdnn = re.search(
            r"-enable_kdnn(?![= ][0fFnN])", " ".join([*self.flags, *self.vary])
        )
        if may_want_kdnn and env.get(KDNN_SWITCH) == "0":
            del env[KDNN_SWITCH]  # which would overrule the server's flag
        return base.model_copy(
            update=own | {"env": env | self.env, "flags": base.flags + self.flags}
        )

    def released_evidence(self, name: str) -> Evidence | None:
        """Its own, if release 0.1.0 could read this table. That held it to nothing more."""
        stated = self.model_fields_set | self.evidence.model_fields_set
        is_newer = stated & _NEWER_THAN_FORMAT_1 or isinstance(self.evidence.log, list)
        had_no_base = name == KDNN and not self.base  # that release had no such built-in mode
        is_released = ("evidence" in stated or had_no_base) and not is_newer and self.base != KDNN
        return self.evidence if is_released else None

    def with_switches(self, values: Mapping[str, Value]) -> dict[str, Any]:
        """The fields that these values of `vary` give it."""
        env, flags, fields = dict(self.env), self.flags, dict[str, Any]()
        for key, value in values.items():
            if key == "threads":
                fields["threads"] = value
            elif key.startswith("-"):
                text = str(value).lower() if isinstance(value, bool) else value
                flags = [*_without(flags, key), f"{key}={text}"]
            else:
                env[key] = str(int(value) if isinstance(value, bool) else value)
        return fields | {"env": env, "flags": flags, "vary": {}}


def _without(flags: list[str], name: str) -> list[str]:
    """Its value may stand after `=`, or in the next word."""
    return [
        word
        for before, word in itertools.pairwise(["", *flags])
        if word.partition("=")[0] != name and (before != name or word.startswith("-"))
    ]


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
    # With this alone it is active, and gets a note if its base's evidence is missing.
    sufficient_evidence: Evidence | None = None

    @property
    def export(self) -> Path | None:
        """What it serves in place of the run's model. `flags` may name it too."""
        export = self.saved_model
        for before, word in itertools.pairwise(["", *self.flags]):
            name, _, value = (f"{before}={word}" if word[:1] != "-" else word).partition("=")
            if name.lstrip("-") == "model_path" and value:
                export = Path(value).absolute()
        return export

    @property
    def set_up(self) -> tuple[object, ...]:
        """All that decides how it runs."""
        where = (self.container, self.cpus, self.memory_nodes, self.url)
        files = (self.saved_model, self.session_config, self.op_libraries)
        return (self.python, self.server, self.flags, self.environment, *files, *where)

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
KDNN, KDNN_SWITCH = "kdnn", "TF_ENABLE_KDNN_OPTS"
# TensorFlow for Kunpeng has KDNN on by default, as that for x86 has oneDNN.
_PLAIN = {"TF_ENABLE_ONEDNN_OPTS": "0", KDNN_SWITCH: "0"}
BUILT_IN = {
    BASELINE: ModeDeclaration(env=_PLAIN, evidence=Evidence(no_ops=["_Mkl*", "_XlaRun"])),
    "dnn": ModeDeclaration(
        env=_PLAIN | {"TF_ENABLE_ONEDNN_OPTS": "1"}, evidence=Evidence(ops=["_Mkl*"])
    ),
    # It has no op of its own, so only the log can show it.
    KDNN: ModeDeclaration(
        env=_PLAIN | {KDNN_SWITCH: "1", "TF_CPP_MIN_LOG_LEVEL": "0"},
        evidence=Evidence(log="KDNN custom operations are on"),
    ),
    "xla": ModeDeclaration(
        env={
            **_PLAIN,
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
    **_PLAIN,
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_XLA_FLAGS": "",
    "CUDA_VISIBLE_DEVICES": "",
    "PYTHONHASHSEED": "0",
}
