"""A mode is a way to run a model, with the evidence that it was really run that way."""

import difflib
import itertools
import json
import re
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    NonNegativeInt,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from recqual.core.config.tolerances import Accept
from recqual.core.config.toml_files import Strict
from recqual.core.config.values import Cpus, Threads
from recqual.core.results.entries.tuning import Value
from recqual.worker.brpc.flags import BOOLEANS
from recqual.worker.runtime import ONNX_OPTIONS, SESSION_CONFIG

BASELINE = "baseline"
ONEDNN_SWITCH, ONEDNN_OPS = "TF_ENABLE_ONEDNN_OPTS", "_Mkl*"
# TensorFlow takes KDNN from the variable, and predictor_server from the flag.
KDNN_SWITCH, KDNN_FLAG = "TF_ENABLE_KDNN_OPTS", "enable_kdnn"
# TensorFlow for Kunpeng has KDNN on by default, as that for x86 has oneDNN.
SWITCHES_OFF = {ONEDNN_SWITCH: "0", KDNN_SWITCH: "0"}
CONFIG_FLAG = "session_config_pbtxt"
THREAD_VARIABLES = ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}. Escape it.") from None
    return text


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value] if value not in ("", None) else []


def _patterns(value: object) -> object:
    for each in _listed(value):
        if not isinstance(each, str):
            raise ValueError(f"must be a regular expression or a list of them, not {each!r}.")
        _pattern(each)
    return value


Pattern = Annotated[str, AfterValidator(_pattern)]
Patterns = Annotated[str | list[str] | None, BeforeValidator(_patterns)]


class Evidence(Strict):
    """What shows that a mode took effect. All must hold. Ops are shell patterns, as in `_Mkl*`."""

    ops: list[str] = []
    no_ops: list[str] = []
    counts: dict[str, NonNegativeInt] = {}  # how often the matching ops run for each request
    log: Patterns = None
    no_log: Patterns = None

    @property
    def logs(self) -> list[str]:
        return list(map(str, _listed(self.log)))

    @property
    def no_logs(self) -> list[str]:
        return list(map(str, _listed(self.no_log)))

    @property
    def needs_trace(self) -> bool:
        return bool(self.ops or self.no_ops or self.counts)

    def added_to(self, base: "Evidence") -> "Evidence":
        """A base's clause is lifted by its opposite, by an empty one, or by an empty table."""
        stated = self.model_fields_set
        if not stated:
            return self

        def joined(clause: str, inherited: list[str]) -> list[str]:
            own = list(map(str, _listed(getattr(self, clause))))
            return [] if clause in stated and not own else list(dict.fromkeys(inherited + own))

        wanted = self.ops + [op for op, count in self.counts.items() if count]
        unwanted = self.no_ops + [op for op, count in self.counts.items() if not count]
        return Evidence(
            ops=joined("ops", [b for b in base.ops if not any(fnmatch(b, o) for o in unwanted)]),
            no_ops=joined(
                "no_ops", [b for b in base.no_ops if not any(fnmatch(o, b) for o in wanted)]
            ),
            counts=base.counts | self.counts,
            log=joined("log", [b for b in base.logs if b not in self.no_logs]),
            no_log=joined("no_log", [b for b in base.no_logs if b not in self.logs]),
        )


def _text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _dotted(table: Any) -> Any:
    """TOML makes tables of a key with dots, unless it is quoted."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        inner = _dotted(value) if isinstance(value, dict) else {"": value}
        flat |= {f"{key}.{more}".rstrip("."): each for more, each in inner.items()}
    return flat


def _switches(table: Any) -> Any:
    table = _dotted(table)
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


class ModeDeclaration(Strict):
    """One `[modes.NAME]` table of recqual.toml."""

    # A built-in mode that this one adds to.
    base: str | None = None
    description: str = ""
    saved_model: Path | None = None  # in place of the family's build
    onnx: Path | None = None  # the same for ONNX Runtime, which then serves it
    onnx_options: Annotated[dict[str, Value | list[str]], BeforeValidator(_dotted)] = {}
    session_config: Path | None = None  # a ConfigProto, as text
    op_libraries: list[Path] = []
    exact: bool = False  # its scores must be the first mode's, bit for bit
    accept: Accept | None = None  # in place of equal scores
    unchecked_scores: bool = False  # a gate may pass although its server gives no scores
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

    @model_validator(mode="after")
    def _asks_for_one_thing(self) -> Self:
        if self.exact and (self.accept or self.unchecked_scores):
            other = "accept" if self.accept else "unchecked_scores"
            raise ValueError(f"`exact` and `{other}` contradict each other. Remove one.")
        return self

    @property
    def runtime(self) -> str:
        return "ONNX Runtime" if self.onnx else "TensorFlow"

    @property
    def kdnn_flag(self) -> bool | None:
        """What its own `--enable_kdnn` says, if it gives that flag."""
        return is_on(self.flag(KDNN_FLAG))

    def flag(self, name: str) -> str | None:
        return flag_value([*self.server[1:], *self.flags], name)

    def added_to(self, base: "ModeDeclaration") -> "ModeDeclaration":
        own = {name: getattr(self, name) for name in self.model_fields_set}
        if "evidence" in own:
            own["evidence"] = self.evidence.added_to(base.evidence)
        # The variable follows the server's flag, which it might otherwise overrule.
        flagged = {} if self.kdnn_flag is None else {KDNN_SWITCH: str(int(self.kdnn_flag))}
        return base.model_copy(update=own | {"env": base.env | flagged | self.env})

    def with_switches(self, values: Mapping[str, Value]) -> dict[str, Any]:
        """The fields that these values of `vary` give it."""
        env, flags, fields = dict(self.env), self.flags, dict[str, Any]()
        for key, value in values.items():
            if key == "threads":
                fields["threads"] = value
            elif key.startswith("-"):
                text = str(value).lower() if isinstance(value, bool) else value
                flags = [*_without(flags, key), f"{key}={text}"]
                if _is_flag(key, KDNN_FLAG) and KDNN_SWITCH not in values:
                    env[KDNN_SWITCH] = "1" if is_on(str(text)) else "0"
            elif self.onnx and not key.isupper():
                options = fields.get("onnx_options", self.onnx_options)
                fields["onnx_options"] = options | {key.removeprefix("onnx_options."): value}
            else:
                env[key] = str(int(value) if isinstance(value, bool) else value)
        return fields | {"env": env, "flags": flags, "vary": {}}


def is_on(value: str | None) -> bool | None:
    """What a switch's variable or flag says. None if it is not given, or says neither."""
    return BOOLEANS.get((value or "").lower())


def flag_value(words: list[str], name: str) -> str | None:
    """A flag's last value, in any of gflags' spellings."""
    value = None
    for word, following in itertools.pairwise([*words, "-"]):
        key, equals, given = word.partition("=")
        if _is_flag(key, name):
            value = given if equals else "true" if following.startswith("-") else following
        elif _is_flag(key, f"no{name}"):
            value = "false"
    return value


def _is_flag(word: str, name: str) -> bool:
    return word.startswith("-") and word.lstrip("-").replace("-", "_") == name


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

    @property
    def export(self) -> Path | None:
        """What it serves in place of the run's model. `flags` may name it too."""
        named = self.flag("model_path")
        return Path(named).absolute() if named else self.saved_model

    @property
    def config_by_name(self) -> str | None:
        """The session config that `flags` or `env` name, as its server sees it."""
        return self.flag(CONFIG_FLAG) or self.env.get(SESSION_CONFIG)

    @property
    def computation(self) -> tuple[object, ...]:
        """All that decides what it computes."""
        files = (self.saved_model, self.session_config, self.op_libraries, self.onnx_options)
        return (self.python, self.server, self.flags, self.env, self.container, self.url, *files)

    @property
    def set_up(self) -> tuple[object, ...]:
        """All that decides how it runs."""
        program = self.model_copy(update={"env": self.environment})
        return (*program.computation, self.cpus, self.memory_nodes)

    @property
    def environment(self) -> dict[str, str]:
        threads = (
            zip(THREAD_VARIABLES, self.threads.split("x"), strict=True) if self.threads else ()
        )
        options = {ONNX_OPTIONS: json.dumps(self.onnx_options)} if self.onnx_options else {}
        return self.env | dict(threads) | options

    @property
    def plainly(self) -> "Mode":
        """ONNX Runtime on one thread, with none of its rewrites."""
        options = {"graph_optimization_level": "disable"}
        plain = {"onnx_options": options, "env": REPEATABLE, "threads": None, "cpus": None}
        return self.model_copy(update=plain | {"memory_nodes": None})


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

# Each names only the switch that it turns on, and takes the others from the baseline.
BUILT_IN = {
    BASELINE: ModeDeclaration(evidence=Evidence(no_ops=[ONEDNN_OPS, "_XlaRun"])),
    "dnn": ModeDeclaration(env={ONEDNN_SWITCH: "1"}, evidence=Evidence(ops=[ONEDNN_OPS])),
    # It has no op of its own, so only the log can show it.
    "kdnn": ModeDeclaration(
        env={KDNN_SWITCH: "1", "TF_CPP_MIN_LOG_LEVEL": "0"},
        evidence=Evidence(log="KDNN custom operations are on"),
    ),
    "xla": ModeDeclaration(
        env={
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
    **SWITCHES_OFF,
    **dict.fromkeys(THREAD_VARIABLES, "1"),
    "TF_XLA_FLAGS": "",
    "CUDA_VISIBLE_DEVICES": "",
    "PYTHONHASHSEED": "0",
}
