"""Sizes written as arithmetic, such as `t.slots * t.dim`, so that a contract follows `--set`."""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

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
            f"cannot work out `{size}`. A size is made of whole numbers, a feature's values "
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
