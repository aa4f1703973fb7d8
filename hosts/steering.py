"""The inherited variables that steer a server. A secret is never among them."""

import os
import re
from collections.abc import Mapping

WITHHELD = "(withheld: it looks like a secret)"

_STEERS = re.compile(
    r"(TF|TF2|XLA|ITEX|TFLITE|OMP|GOMP|KMP|LIBOMP|TBB|MKL|MKLDNN|ONEDNN|DNNL|ZENDNN|OPENBLAS|BLIS"
    r"|GOTO|EIGEN|ACL|ARM_COMPUTE|ARMPL|ANNC|KDNN|KML|KP|ENABLE_(ANNC|KDNN|KP)|NPY|GRPC|FLAGS"
    r"|MALLOC|TCMALLOC|JEMALLOC|JE_MALLOC|MIMALLOC|HUGETLB|LD|GLIBC)(_.*)?"
    r"|CUDA_VISIBLE_DEVICES|PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION|PYTHON(MALLOC|OPTIMIZE|DEVMODE)"
)
# The linker's and Terraform's, and two that scikit-learn sets when a test imports it.
_STEERS_NOTHING = re.compile(r"LD|TF_(VAR|CLI|CLOUD)_.*|KMP_(DUPLICATE_LIB_OK|INIT_AT_FORK)")
_SECRET_WORD = (
    r"(token|secret|passw(or)?d|passphrase|credential|authorization|bearer|cookie"
    r"|(api|access|private)key|(?<![a-z])(key|auth|pass|pwd|pat|sig|creds?))s?(?![a-z])"
)
_SECRET_NAME = re.compile(_SECRET_WORD, re.IGNORECASE)
_SECRET_VALUE = re.compile(
    rf"://[^/\s]*@|{_SECRET_WORD}[\w-]*[\"']?[=: ]|-----BEGIN"
    r"|(?<!\w)(hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox.-|AKIA|eyJ)[\w-]{16}",
    re.IGNORECASE,
)
_SHORTEST_SECRET = 8  # a shorter value would be found in other variables by chance


def steering_variables(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    secrets = [
        value
        for name, value in environment.items()
        # PWD is the shell's folder, and other paths only say where a secret is kept.
        if _SECRET_NAME.search(name)
        and len(value) >= _SHORTEST_SECRET
        and not os.path.exists(value)
    ]
    return {
        _printable(name): WITHHELD
        if _SECRET_VALUE.search(value) or any(secret in value for secret in secrets)
        else _printable(value)
        for name, value in sorted(environment.items())
        if _STEERS.fullmatch(name)
        and not (_STEERS_NOTHING.fullmatch(name) or _SECRET_NAME.search(name))
    }


def names_a_secret(text: str) -> bool:
    return bool(_SECRET_NAME.search(text))


def _printable(text: str) -> str:
    return os.fsencode(text).decode(errors="backslashreplace")
