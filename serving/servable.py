"""What predictor_server gets wrong about a model without saying so."""

from functools import cache
from pathlib import Path

from recqual.analysis.graph import read_graph

_INPUT = "model_input"
_INIT_OP = "__saved_model_init_op"


@cache
def silent_fault(saved_model: Path) -> str | None:
    """Why that server's replies to this export would mean nothing, with the remedy."""
    signatures = read_graph(saved_model).signatures
    if _INIT_OP in signatures:
        return (
            f"it runs every signature on every request, and this export has `{_INIT_OP}`, which "
            "cannot be fetched. Export it with tf.compat.v1's SavedModelBuilder and one signature"
        )
    if len(signatures) != 1:
        names = ", ".join(f"`{name}`" for name in signatures) or "none"
        return (
            f"it runs every signature on every request, and this export has {len(signatures)} "
            f"({names}). Export it with one"
        )
    (signature,) = signatures.values()
    if others := [f"`{key}`" for key in signature.inputs if key != _INPUT]:
        return (
            f"it feeds records to `{_INPUT}` alone, and would give {', '.join(others)} filler "
            f"values at batch 1. Export the model with `{_INPUT}` as its only input"
        )
    return None
