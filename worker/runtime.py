"""Which TensorFlow this interpreter has."""

from __future__ import annotations

import gc
import importlib.util
import platform
import sys
from pathlib import Path
from typing import Any

# Variables that say how a worker or server loads its model.
OP_LIBRARIES, SESSION_CONFIG = "RECQUAL_OP_LIBRARIES", "RECQUAL_SESSION_CONFIG"
NAME_ITS_LIBRARY = (
    "If it is a custom op, name its library in the mode's `op_libraries` in recqual.toml, "
    f"or for recqual-server alone in {OP_LIBRARIES}"
)


def import_tensorflow() -> Any:
    """Import TensorFlow without Keras and SciPy, which it would load if it saw them.

    They take over a third of its start-up, and no model needs them. Both can still be used later.
    """
    hidden = [name for name in ("keras", "scipy") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()  # its collections find nothing, and take a fifth of the rest
    try:
        return importlib.import_module("tensorflow")
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]


def describe_runtime() -> dict[str, str]:
    """The TensorFlow that has been imported."""
    tensorflow = sys.modules["tensorflow"]
    return {
        "python": sys.executable,
        "python_version": platform.python_version(),
        "architecture": platform.machine(),
        "tensorflow": tensorflow.__version__,
        "tensorflow_path": str(Path(str(tensorflow.__file__)).parent),
    }


def try_tensorflow(job: dict[str, Any]) -> dict[str, Any]:
    """Prove that this TensorFlow starts, and can compute on this CPU."""
    tf = import_tensorflow().compat.v1
    with tf.Graph().as_default(), tf.Session() as session:
        ones = tf.placeholder(tf.float32, [1, 2])
        session.run(tf.matmul(ones, ones, transpose_b=True), {ones: [[1, 1]]})
    return {}


def identify(job: dict[str, Any]) -> dict[str, Any]:
    """Identify TensorFlow without the seconds that importing it takes.

    A patched build keeps its version number, so the sizes of its libraries count too.
    """
    spec = importlib.util.find_spec("tensorflow")
    if spec is None or spec.origin is None:
        raise ImportError(f"{sys.executable} has no TensorFlow. Install it, or name another Python")
    site = Path(spec.origin).parent.parent
    libraries = [*site.glob("tensorflow*/*.so*"), *site.glob("tensorflow*/python/*tensorflow*.so")]
    packages = [*site.glob("tensorflow*-info"), *site.glob("tf_*-info"), *site.glob("numpy-*-info")]
    installed = [p.stem.partition("-") for folder in sys.path for p in Path(folder).glob("*-info")]
    return {
        "tensorflow": {
            "machine": platform.machine(),
            "packages": sorted(path.stem for path in packages),
            "libraries": sorted([path.name, path.stat().st_size] for path in libraries),
        },
        "python_version": platform.python_version(),
        "packages": {name: version for name, _, version in sorted(installed)},
    }
