"""Why predictor_server could not serve a graph. It hides most of these behind a healthy reply."""

from collections.abc import Iterator

from recqual.analysis.graph import Graph
from recqual.analysis.graph.nodes import is_stock, node_name
from recqual.analysis.inspection.features import FoundFeature
from recqual.analysis.storage import Storage
from recqual.analysis.wording import some

_KEY = "model_input"
_INIT_OP = "__saved_model_init_op"


def obstacles(graph: Graph, features: list[FoundFeature], stored: Storage) -> list[str]:
    found = [*_in_the_export(graph, stored), *_in_the_inputs(graph, features)]
    if custom := custom_ops(graph, dead_too=True):
        found.append(
            f"Stock TensorFlow lacks {some(custom)}: the graph loads only in a server that "
            "was built with its custom ops, be they live or dead."
        )
    return found


def _in_the_export(graph: Graph, stored: Storage) -> Iterator[str]:
    if not graph.path.is_dir():
        yield "It is a bare GraphDef, and the server loads only a SavedModel."
        return
    if ["serve"] not in graph.tags:
        yield f"No graph has just the tag `serve`: the tags are {graph.tags}."
    if graph.signature is None:
        yield "It has no signature, so the server has nothing to run."
    if _INIT_OP in graph.signatures:
        yield f"The server runs every signature, and `{_INIT_OP}` cannot be fetched."
    if len(names := [key for key in graph.signatures if key != _INIT_OP]) > 1:
        yield f"The server would run its {len(names)} signatures on every request: {some(names)}."
    if stored.problems and stored.file_bytes is None:
        yield "Its weights are missing: there is no variables/variables.data-* file."
    elif stored.problems:
        yield f"Its variable files do not fit the graph: {stored.problems[0]}."


def _in_the_inputs(graph: Graph, features: list[FoundFeature]) -> Iterator[str]:
    others = [key for key in graph.inputs if key != _KEY]
    records = next((each for each in features if each.name == _KEY), None)
    if records is None:
        yield f"No input has the key `{_KEY}`, the only one that the server feeds records to."
    elif records.dtype != "string" or records.shape not in (None, (-1,)):
        shape = list(records.shape or ())
        yield f"`{_KEY}` is {records.dtype} {shape}, but the server feeds string [-1]."
    if others:
        count = "1 input" if len(others) == 1 else f"{len(others)} inputs"
        yield f"{count} would silently get filler values at batch 1: {some(others)}."
    if binary := [each.name for each in features if each.encoding == "tf.Example"]:
        yield (
            f"`{binary[0]}` takes binary tf.Example records, but the server splits a request "
            "at every line feed."
        )
    if graph.signature:
        fed = {node_name(t) for i in graph.inputs.values() for t in i.components or [i.tensor]}
        if unfed := [node.name for node in graph.live("Placeholder") if node.name not in fed]:
            yield f"The outputs need placeholders that the signature lacks: {some(unfed)}."


def custom_ops(graph: Graph, *, dead_too: bool = False) -> dict[str, list[str]]:
    """The names of the live nodes of each op that stock TensorFlow lacks."""
    found: dict[str, list[str]] = {}
    for node in graph.nodes.values() if dead_too else graph.live():
        if not is_stock(node.op) and node.op not in graph.functions:
            found.setdefault(node.op, []).append(node.name)
    return dict(sorted(found.items()))
