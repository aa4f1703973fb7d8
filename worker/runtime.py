"""Which TensorFlow, or other runtime, this interpreter has."""

from __future__ import annotations

import gc
import importlib.util
import platform
import sys
from pathlib import Path
from typing import Any

# Variables that say how a worker or server loads its model.
OP_LIBRARIES, SESSION_CONFIG = "RECQUAL_OP_LIBRARIES", "RECQUAL_SESSION_CONFIG"
NAMED_INPUTS, ONNX_OPTIONS = "RECQUAL_NAMED_INPUTS", "RECQUAL_ONNX_OPTIONS"
NAME_ITS_LIBRARY = (
    "If it is a custom op, name its library in the mode's `op_libraries` in recqual.toml, "
    f"or for recqual-server alone in {OP_LIBRARIES}"
)


def is_onnx(model: object) -> bool:
    return str(model).lower().endswith((".onnx", ".ort"))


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


def describe_python() -> dict[str, str]:
    return {
        "python": sys.executable,
        "python_version": platform.python_version(),
        "architecture": platform.machine(),
    }


def describe_runtime() -> dict[str, str]:
    """The TensorFlow that has been imported."""
    tensorflow = sys.modules["tensorflow"]
    folder = str(Path(str(tensorflow.__file__)).parent)
    return {**describe_python(), "tensorflow": tensorflow.__version__, "tensorflow_path": folder}


def try_tensorflow(job: dict[str, Any]) -> dict[str, Any]:
    """Prove that this TensorFlow starts, and can compute on this CPU."""
    tf = import_tensorflow().compat.v1
    with tf.Graph().as_default(), tf.Session() as session:
        ones = tf.placeholder(tf.float32, [1, 2])
        session.run(tf.matmul(ones, ones, transpose_b=True), {ones: [[1, 1]]})
    return {}


def identify(job: dict[str, Any]) -> dict[str, Any]:
    """Identify the runtime without the seconds that importing it takes.

    A patched build keeps its version number, so the sizes of its libraries count too.
    """
    name = job.get("runtime", "TensorFlow")
    module = name.lower().replace(" ", "")
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        raise ImportError(f"{sys.executable} has no {name}. Install it, or name another Python")
    site = Path(spec.origin).parent.parent
    libraries = [*site.glob(f"{module}*/*.so*"), *site.glob(f"{module}*/python/*{module}*.so")]
    libraries += site.glob(f"{module}*/capi/*.so*")
    packages = [*site.glob(f"{module}*-info"), *site.glob("tf_*-info"), *site.glob("numpy-*-info")]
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
