"""What a graph's variables should take on disk, against what they do take."""

from dataclasses import dataclass

from recqual.analysis.errors import InputError
from recqual.analysis.graph import Graph, Variable
from recqual.analysis.variables import StoredVariable, read_index, shard_problems

_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"


@dataclass(frozen=True)
class StorageItem:
    name: str
    shape: tuple[int, ...] | None
    bytes: int
    is_table: bool


@dataclass(frozen=True)
class Storage:
    items: list[StorageItem]
    # The data shards on disk; None if there are none.
    file_bytes: int | None
    # What a checkpoint rightly holds besides variables: a TF2 object graph, saved hash tables.
    overhead_bytes: int
    # Empty when the items and the overhead add up to the files.
    problems: list[str]

    @property
    def expected_bytes(self) -> int:
        return sum(item.bytes for item in self.items)


def storage(graph: Graph) -> Storage:
    shards = [path for path in graph.path.glob("variables/variables.data-*") if path.is_file()]
    file_bytes = sum(shard.stat().st_size for shard in shards) if shards else None
    # A variable that is neither used nor restored, such as a metric's, is rightly not saved.
    variables = [variable for variable in graph.variables if variable.live or variable.stored_as]
    index, problems = _read_index(graph) if variables or shards else ({}, [])
    has_index = not problems

    in_tables = {name for table in graph.tables for name in table.nodes}
    items = []
    for variable in variables:
        stored = index.get(_key(variable))
        size = variable.bytes or (stored.bytes if stored else 0)
        items.append(
            StorageItem(variable.name, variable.shape, size, variable.nodes[0] in in_tables)
        )
        if has_index and (problem := _mismatch(variable, stored)):
            problems.append(problem)

    overhead = 0
    for key in sorted(index.keys() - set(map(_key, variables))):
        if key == _OBJECT_GRAPH or key in graph.restored_keys:
            overhead += index[key].bytes
        else:
            size = index[key].bytes
            problems.append(f"variables.index holds {key} ({size:,} bytes), which the graph lacks")
    problems += shard_problems(index)

    result = Storage(items, file_bytes, overhead, problems)
    if not problems and (file_bytes or 0) != result.expected_bytes + overhead:
        problems.append(
            f"the variables add up to {result.expected_bytes + overhead:,} bytes, but the files in "
            f"{graph.path / 'variables'} have {file_bytes or 0:,}"
        )
    return result


def _read_index(graph: Graph) -> tuple[dict[str, StoredVariable], list[str]]:
    if not graph.path.is_dir():
        return {}, [f"{graph.path} is a bare GraphDef, without the values of its variables"]
    try:
        return read_index(graph.path), []
    except InputError as error:
        return {}, [str(error)]


def _key(variable: Variable) -> str:
    return variable.stored_as or variable.name


def _mismatch(variable: Variable, stored: StoredVariable | None) -> str | None:
    if stored is None:
        return f"the graph has the variable {variable.name}, which variables.index lacks"
    if variable.bytes and (variable.dtype, variable.shape) != (stored.dtype, stored.shape):
        return (
            f"{variable.name} is {variable.dtype} {list(variable.shape or ())} in the graph, "
            f"but {stored.dtype} {list(stored.shape)} in variables.index"
        )
    return None
