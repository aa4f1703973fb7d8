"""Thread counts that a mode asks for and would not get, which are refused."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from google.protobuf import message_factory, text_format

from recqual.analysis.protos import POOL
from recqual.core.config.modes import THREAD_VARIABLES, Mode
from recqual.core.config.workspace import shown
from recqual.core.errors import InputError


def check_threads(modes: Sequence[Mode], place: str) -> None:
    """`modes` is one mode at each setting of its threads. What `-m tune` would try counts too."""
    first = modes[0]
    for variable in first.vary.keys() & THREAD_VARIABLES:
        if first.threads or "threads" in first.vary:
            raise InputError(f"{place}.vary: `threads` overrules {variable}. Vary `threads` alone.")
    tried = [*modes]
    for key, values in first.vary.items():
        tried += [first.model_copy(update=first.with_switches({key: value})) for value in values]
    for path in dict.fromkeys(path for mode in tried for path in _configs(mode)):
        with contextlib.suppress(OSError):  # it may lie on another machine
            text = path.read_text("utf-8-sig", errors="replace")
            check_session_config(text, shown(path), tried, place)


def _configs(mode: Mode) -> Iterator[Path]:
    """A path in a container's terms is checked when its server starts."""
    if mode.session_config:
        yield mode.session_config
    if mode.config_by_name and not mode.container:
        yield Path(mode.config_by_name)


def check_session_config(text: str, file: str, modes: Sequence[Mode], place: str) -> None:
    """TensorFlow reads its thread variables only where the ConfigProto leaves a count at 0."""
    kind = message_factory.GetMessageClass(POOL.FindMessageTypeByName("tensorflow.ConfigProto"))
    config: Any = kind()
    # The server says what is wrong with a config, and may know more fields and values.
    with contextlib.suppress(text_format.ParseError):
        text_format.Parse(
            re.sub(r":\s*[A-Z][A-Z_\d]*\b", ": 0", text), config, allow_unknown_field=True
        )
    intra, inter = THREAD_VARIABLES
    pools = config.session_inter_op_thread_pool
    counts = [
        ("intra_op_parallelism_threads", config.intra_op_parallelism_threads, intra),
        ("inter_op_parallelism_threads", config.inter_op_parallelism_threads, inter),
        *(("session_inter_op_thread_pool", pool.num_threads, inter) for pool in pools),
    ]
    for mode, (field, count, variable) in itertools.product(modes, counts):
        if count and (asked := mode.environment.get(variable, str(count))) != str(count):
            overruled = f"threads {mode.threads}" if mode.threads else f"{variable}={asked}"
            raise InputError(
                f"{place}: {file} sets {field} to {count}, which would overrule {overruled}. "
                "Remove that count from the session config, or set the threads there alone."
            )
