"""Reads values such as RL Zoo's `dict(net_arch=[64, 64], activation_fn=nn.ReLU)` without running them."""

import ast
from typing import Any

_WORDS = {"true": True, "false": False, "null": None, "none": None}


def read_literal(text: str) -> Any:
    """Numbers, text, lists and mappings. A bare name, dotted or not, reads as text."""
    try:
        return _value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise ValueError(
            f"cannot read {text!r}: write plain values, lists and mappings, as in dict(net_arch=[64, 64])"
        ) from None


def read_literal_or_text(text: str) -> Any:
    """For free-form arguments, where `8x8` or `data/train.csv` is simply text."""
    try:
        return read_literal(text)
    except ValueError:
        if text.lstrip().startswith(("[", "{", "(", "dict(")):
            raise
        return text


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=str() | int() | float() | None as constant):
            return constant
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.Name(id=name):
            return _WORDS.get(name.lower(), name)
        case ast.Attribute(value=ast.Name() | ast.Attribute() as owner, attr=name):
            return f"{_value(owner)}.{name}"
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {_value(key): _value(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords) if all(each.arg for each in keywords):
            return {each.arg: _value(each.value) for each in keywords}
    raise ValueError("not a plain value")
