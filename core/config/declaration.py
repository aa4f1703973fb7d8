"""What a `model.toml` may say."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from recqual.core.config.tolerances import Accept, Parity
from recqual.core.config.toml_files import Strict
from recqual.worker.features import Feature, Fill

FORMAT = 1


def _key(key: str) -> str:
    if not key or not key.isprintable() or set(key) & set(";=, "):
        raise ValueError("a feature's key cannot be empty or hold a space or any of ; = ,")
    return key


def fits_a_record(word: str, kind: str) -> bool:
    """Whether a record can hold this as one value of a feature of this type."""
    if kind == "id":
        return bool(re.fullmatch(r"[0-9]{1,10}", word)) and int(word) < 2**31 - 1
    if kind == "float":
        return bool(re.fullmatch(r"-?[0-9]{1,9}(\.[0-9]{1,12})?(e[+-]?[0-2]?[0-9])?", word))
    return kind == "string" and bool(re.fullmatch(r"[^;,\0\t\r\n\ufffd]+", word))


def _count(value: Any) -> int | list[int]:
    pair = value if isinstance(value, list) else [value, value]
    if len(pair) != 2 or any(type(each) is not int for each in pair) or not 0 <= pair[0] <= pair[1]:
        raise ValueError(f"must be a count such as 8 or a range such as [1, 50], not {value!r}.")
    return pair if isinstance(value, list) else pair[0]


def _size(value: Any) -> int | str:
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise ValueError(f'must be a whole number or a sum such as "t.dim * 2", not {value!r}.')
    return value


Counts = dict[str, Annotated[int | list[int], PlainValidator(_count)]]
Size = Annotated[int | str, PlainValidator(_size)]
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class FeatureDeclaration(Strict):
    type: Literal["float", "id", "string", "bytes"]
    layout: Literal["single", "slots", "pooled", "sequence"] = "single"
    slots: PositiveInt | None = None
    buckets: Annotated[int, Field(gt=0, lt=2**31)] | None = None
    dim: PositiveInt | None = None
    table: str | None = None
    # Further tables with the same rows, such as [1] for a linear term.
    more_dims: list[PositiveInt] = []
    role: str = ""
    branch: str = ""
    # If there are any, generated records take their values from these.
    vocabulary: tuple[str, ...] = ()
    least: NonNegativeInt = 0
    length_of: str | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.type == "id" and self.buckets is None:
            raise ValueError("an id needs `buckets`. Add it.")
        if self.type in ("float", "bytes") and (self.buckets or self.dim):
            raise ValueError(f"a {self.type} has no table. Remove `buckets` and `dim`.")
        if (self.dim or self.more_dims) and not self.buckets:
            raise ValueError("`dim` needs `buckets`, the rows of the table. Add it.")
        if self.layout in ("slots", "sequence") and self.slots is None:
            raise ValueError(f'layout "{self.layout}" needs `slots`. Add it.')
        if self.layout == "single" and self.slots not in (None, 1):
            raise ValueError('several slots need a `layout`: "slots", "pooled" or "sequence".')
        if self.least > (1 if self.layout == "single" else self.slots or self.least):
            raise ValueError("`least` is more than its `slots`. Lower it.")
        for word in self.vocabulary:
            too_high = self.type == "id" and word.isdecimal() and int(word) >= (self.buckets or 0)
            if not fits_a_record(word, self.type) or too_high:
                raise ValueError(f"no record can hold {word!r} here. Remove it from `vocabulary`.")
        return self


class Traffic(Strict):
    """One feature of a sample of real records, as `recqual fit` describes it."""

    # Each count of values, and the records that have it. Each count of occurrences, and the ids.
    lengths: list[tuple[NonNegativeInt, PositiveInt]] = Field(min_length=1)
    reuse: list[tuple[PositiveInt, PositiveInt]] = []
    characters: Annotated[int, Field(ge=0, le=4096)] = 0  # of a string, on average
    quantiles: list[float] = []  # of floats, from the least to the greatest

    @property
    def empty_share(self) -> float:
        return dict(self.lengths).get(0, 0) / sum(records for _, records in self.lengths)


class Case(Strict):
    """A named kind of data. A feature that `fill` leaves out has every slot filled."""

    fill: Counts = {}
    ids: Literal["uniform", "zipf"] = "uniform"
    zipf_exponent: PositiveFloat = 1.1
    rows: PositiveInt = 50_000
    traffic: dict[str, Traffic] = {}


class Training(Strict):
    steps: NonNegativeInt = 200
    batch: PositiveInt = 128
    learning_rate: PositiveFloat = 0.001
    table_learning_rate: PositiveFloat = 0.05
    fill: Counts = {}


class Contract(Strict):
    batch: PositiveInt = 40
    outputs: dict[str, list[Size]] = {"score": [-1, 1]}
    # The graph normalises over the batch, so a record's score depends on the others in it.
    batch_statistics: bool = False
    unused_features: list[str] = []  # whose values need not move an output
    ops: dict[str, NonNegativeInt] = {}
    weights: dict[str, list[list[Size]]] = {}
    # Tables that belong to no one feature, as [rows, dimension].
    more_tables: list[list[Size]] = []

    @model_validator(mode="before")
    @classmethod
    def _without_reach(cls, table: Any) -> Any:
        """Stored families have the key `reach`, which decides nothing: every family must reach."""
        is_table = isinstance(table, dict)
        return {key: value for key, value in table.items() if key != "reach"} if is_table else table


class Stability(Strict):
    """The ten-sample rule: the halves' medians agree, and most samples lie near the median."""

    drift_pct: PositiveFloat = 5.0
    spread_pct: PositiveFloat = 5.0
    within: Annotated[int, Field(ge=1, le=10)] = 8


class Compression(Strict):
    """How much a variant may lose against the original."""

    accuracy_loss: NonNegativeFloat = 0.01
    score_change: NonNegativeFloat | None = None
    accept: Accept | None = None


class Declaration(Strict):
    description: str = ""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 2026
    features: dict[Annotated[str, AfterValidator(_key)], FeatureDeclaration] = Field(min_length=1)
    network: dict[str, Any] = {}
    # Of a twin: how it differs from its reference, and what stands in for each custom op.
    deviations: list[str] = []
    custom_ops: dict[str, Annotated[str, Field(pattern=r"^\w+$")]] = {}
    training: Training | None = None
    cases: dict[Name, Case] = Field(min_length=1)
    contract: Contract = Contract()
    parity: Parity = Parity()
    stability: Stability = Stability()
    compression: Compression = Compression()

    def feature_list(self) -> list[Feature]:
        return [
            Feature(
                **declared.model_dump(exclude={"slots", "table", "more_dims"}),
                key=key,
                slots=1 if declared.layout == "single" else declared.slots,
                table=(declared.table or key) if declared.dim else None,
            )
            for key, declared in self.features.items()
        ]

    def all_deviations(self) -> list[str]:
        mapped = self.custom_ops.items()
        return [*self.deviations, *(f"{to} stands in for the custom op {op}." for op, to in mapped)]

    def table_shapes(self) -> list[tuple[int, ...]]:
        """Rows and dimension of every table that the graph must look up."""
        owners = {each.table or key: each for key, each in self.features.items()}
        return [
            (each.buckets, dim)
            for each in owners.values()
            for dim in (each.dim, *each.more_dims)
            if dim and each.buckets
        ] + list(map(self.shape, self.contract.more_tables))

    def fill(self, counts: Counts) -> Fill:
        """The least and most values of every feature."""
        fill = {}
        for feature in self.feature_list():
            count = counts.get(feature.length_of or feature.key, feature.slots or 0)
            fill[feature.key] = (count, count) if isinstance(count, int) else (count[0], count[1])
        return fill

    def shape(self, written: list[Size]) -> tuple[int, ...]:
        """A shape of the contract, with its arithmetic done."""
        names = {key: dict(feature) for key, feature in self.features.items()} | self.network
        return tuple(evaluate(size, names) for size in written)

    @field_validator("features", mode="before")
    @classmethod
    def _expand_ranges(cls, features: Any) -> Any:
        """`[features."C{1..26}"]` declares C1 to C26 alike."""
        if not isinstance(features, dict):
            return features
        expanded = {}
        for written, feature in features.items():
            found = re.fullmatch(r"(.*)\{(\d{1,4})\.\.(\d{1,4})\}", written)
            numbers = range(int(found[2]), int(found[3]) + 1) if found else []
            for key in [f"{found[1]}{n}" for n in numbers] if found else [written]:
                if key in expanded:
                    raise ValueError(f"`{key}` is declared twice. Keep one.")
                expanded[key] = feature
        return expanded

    @model_validator(mode="after")
    def _named_features_exist(self) -> Self:
        for key, feature in self.features.items():
            other = self.features.get(feature.length_of or key)
            if (
                not other
                or other.length_of
                or (other.slots, other.least) != (feature.slots, feature.least)
            ):
                raise ValueError(
                    f"features.{key}.length_of: name a feature with the same `slots` and `least`, "
                    "which has no `length_of` itself."
                )
        named = {f"cases.{name}.traffic": case.traffic for name, case in self.cases.items()}
        for place, keys in (
            *named.items(),
            ("contract.unused_features", self.contract.unused_features),
        ):
            for key in set(keys) - self.features.keys():
                raise ValueError(f"{place}: no feature `{key}`. Declare it, or remove it here.")
        return self

    @model_validator(mode="after")
    def _fills_fit(self) -> Self:
        fills = {f"cases.{name}.fill": case.fill for name, case in self.cases.items()}
        if self.training:
            fills["training.fill"] = self.training.fill
        for place, counts in fills.items():
            for key in counts.keys() - self.features.keys():
                raise ValueError(f"{place}.{key}: no such feature. Declare it, or remove it here.")
            fill = self.fill(counts)
            for feature in self.feature_list():
                key, most = feature.key, fill[feature.key][1]
                if feature.length_of and key in counts:
                    raise ValueError(f"{place}.{key}: it follows `{feature.length_of}`. Remove it.")
                if fill[key][0] < feature.least and key in counts:
                    raise ValueError(f"{place}.{key}: it needs at least {feature.least}. Raise it.")
                if feature.slots is None and (feature.length_of or key) not in counts:
                    raise ValueError(f"{place}.{key}: `{key}` has no slots, so give its count.")
                if feature.slots is not None and most > feature.slots:
                    raise ValueError(
                        f"{place}.{key}: {most} values do not fit in {feature.slots} slots. "
                        f"Lower it, or raise features.{key}.slots."
                    )
        return self

    @model_validator(mode="after")
    def _shared_tables_agree(self) -> Self:
        owners: dict[str, Feature] = {}
        for feature in self.feature_list():
            owner = owners.setdefault(feature.table, feature) if feature.table else feature
            if (owner.buckets, owner.dim) != (feature.buckets, feature.dim):
                raise ValueError(
                    f"features.{feature.key}: it shares the table `{feature.table}` with "
                    f"`{owner.key}`, so give both the same `buckets` and `dim`."
                )
        return self

    @model_validator(mode="after")
    def _sizes_work_out(self) -> Self:
        shapes = [(f"outputs.{key}", shape) for key, shape in self.contract.outputs.items()]
        shapes += [(f"weights.{op}", s) for op, each in self.contract.weights.items() for s in each]
        shapes += [("more_tables", shape) for shape in self.contract.more_tables]
        for place, shape in shapes:
            try:
                self.shape(shape)
            except ValueError as error:
                raise ValueError(f"contract.{place}: {error}") from None
        return self


_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


def evaluate(size: int | str, names: Mapping[str, Any]) -> int:
    """The whole number that `size` stands for. Raises ValueError if there is none."""
    if isinstance(size, int):
        return size
    try:
        return _number(ast.parse(size.strip(), mode="eval").body, names)
    except (SyntaxError, LookupError, TypeError, ZeroDivisionError):
        raise ValueError(
            f"cannot evaluate `{size}`. A size is made of whole numbers, a feature's values "
            "(t.slots), values of [network] (widths[0]), + - * // and len()."
        ) from None


def _number(node: ast.expr, names: Mapping[str, Any]) -> int:
    value = _value(node, names)
    if type(value) is not int:
        raise TypeError(value)
    return value


def _value(node: ast.expr, names: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id=name):
            return names[name]
        case ast.Attribute(value=owner, attr=key):
            return _value(owner, names)[key]
        case ast.Subscript(value=owner, slice=index):
            return _value(owner, names)[_number(index, names)]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_number(operand, names)
        case ast.BinOp(left=left, op=op, right=right):
            return _OPERATORS[type(op)](_number(left, names), _number(right, names))
        case ast.Call(func=ast.Name(id="len"), args=[argument]):
            return len(_value(argument, names))
    raise TypeError(node)
