"""Parse and validate the value of a single setting.

A parser takes text or a value from YAML, and returns the typed value or raises `ValueError`. Expressions such as RL
Zoo's `dict(net_arch=[64, 64], activation_fn=nn.ReLU)` are read from their syntax tree, and never run.
"""

import ast
import datetime
import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ..errors import did_you_mean

_NAMED_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "float": float,
}

Parser = Callable[[Any], Any]

LINEAR_PREFIX = "lin_"
_LARGEST_COUNT = 10**15
_COUNT = re.compile(r"(?P<number>[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?)\s*(?P<unit>[km]?)")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([,_'\s]\d{3})+")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")
_UNITS = {"": 1, "k": 1_000, "m": 1_000_000}
_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def read_literal(text: str) -> Any:
    """Read numbers, text, dates, lists, tuples, sets and mappings. A bare name, dotted or not, reads as text."""
    try:
        return _literal_value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
        raise ValueError(
            f"cannot read {text!r}: write plain values, lists and mappings, as in dict(net_arch=[64, 64])"
        ) from None


def read_literal_or_text(text: str) -> Any:
    """Read a literal, or keep free-form text such as `8x8` or `data/train.csv` as it is.

    Text that starts like a list or a mapping must be a valid literal.
    """
    try:
        return read_literal(text)
    except ValueError:
        if text.lstrip().startswith(("[", "{", "(", "dict(")):
            raise
        return text


def _literal_value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=str() | bytes() | int() | float() | None as constant):
            return constant
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.Name(id=name):
            return _NAMED_CONSTANTS.get(name.lower(), name)
        case ast.Attribute(value=ast.Name() | ast.Attribute() as owner, attr=name):
            return f"{_literal_value(owner)}.{name}"
        case ast.List(elts=items):
            return [_literal_value(item) for item in items]
        case ast.Tuple(elts=items):
            return tuple(map(_literal_value, items))
        case ast.Dict(keys=keys, values=values):
            return {_literal_value(key): _literal_value(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords) if all(each.arg for each in keywords):
            return {each.arg: _literal_value(each.value) for each in keywords}
        case ast.Set(elts=items):
            return {_literal_value(item) for item in items}
        case ast.Call(func=ast.Name(id=kind), args=[ast.Constant(value=str(text))], keywords=[]) if kind in _FROM_TEXT:
            return _FROM_TEXT[kind](text)
        case ast.Call(func=ast.Name(id="set"), args=[], keywords=[]):
            return set()
    raise ValueError("not a plain value")


@dataclass(frozen=True)
class Setting:
    """A setting has a key, a default, a parser and a line of help."""

    key: str
    default: Any
    parse: Parser
    help: str
    choices: tuple[str, ...] = ()
    """Values worth offering in a drop-down list."""


def to_text(value: Any) -> str:
    """Format a value as a user would type it, so that its parser can read it back."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return _literal_text(value) if isinstance(value, dict | list | tuple) else str(value)


def _literal_text(value: Any) -> str:
    """Write any value that YAML can hold so that `read_literal` gives it back."""
    match value:
        case dict():
            return "{" + ", ".join(f"{_literal_text(key)}: {_literal_text(item)}" for key, item in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(_literal_text, value)) + "]"
        case tuple():
            return "(" + ", ".join(map(_literal_text, value)) + ("," if len(value) == 1 else "") + ")"
        case set() if value:
            return "{" + ", ".join(sorted(map(_literal_text, value))) + "}"
        case datetime.date():
            return f"{type(value).__name__}('{value.isoformat()}')"
        case float() if not math.isfinite(value):
            return f"float('{value}')"
    return repr(value)


def _normalised(value: Any) -> str:
    return to_text(value).strip().lower().replace("−", "-")


def count(minimum: int = 1, maximum: int = _LARGEST_COUNT) -> Parser:
    """Make a parser for a whole number within bounds, written like 100000, 100,000, 1e5 or 100k."""

    def parse(value: Any) -> int:
        word = _normalised(value)
        if _THOUSANDS_OR_DECIMALS.fullmatch(word):
            raise ValueError(f"{word} is ambiguous: for thousands, write {word.replace('.', ',')}")
        if _THOUSANDS.fullmatch(word):
            word = re.sub(r"[,_'\s]", "", word)
        match = _COUNT.fullmatch(word)
        exact = Decimal(match["number"]) * _UNITS[match["unit"]] if match else None
        if exact is None or exact != exact.to_integral_value():
            raise ValueError(f"expected a whole number such as 100000, 100,000, 1e5 or 100k, not {to_text(value)!r}")
        if exact < minimum:
            raise ValueError(f"must be at least {minimum:,}, not {to_text(value)}")
        if exact > maximum:
            raise ValueError(f"must be at most {maximum:,}, not {to_text(value)}")
        return int(exact)

    return parse


def number(minimum: float = -math.inf, maximum: float = math.inf, *, positive: bool = False) -> Parser:
    """Make a parser for a finite number within bounds. With `positive`, it must also be above 0."""

    def parse(value: Any) -> float:
        word = _normalised(value)
        try:
            result = float(word)
        except ValueError:
            hint = " (use a point for decimals)" if re.fullmatch(r"-?\d+,\d+(e-?\d+)?", word) else ""
            raise ValueError(f"expected a number, not {to_text(value)!r}{hint}") from None
        if not math.isfinite(result):
            raise ValueError(f"expected a finite number, not {word}")
        if positive and result <= 0:
            raise ValueError(f"must be above 0, not {word}")
        if result < minimum:
            raise ValueError(f"must be at least {minimum:g}, not {word}")
        if result > maximum:
            raise ValueError(f"must be at most {maximum:g}, not {word}")
        return result

    return parse


def prefixed(prefix: str, parser: Parser) -> Parser:
    """Extend a parser to accept its value after a prefix too, as in `lin_1e-3` or `auto_0.1`."""

    def parse(value: Any) -> Any:
        word = _normalised(value)
        return f"{prefix}{parser(word.removeprefix(prefix))!r}" if word.startswith(prefix) else parser(value)

    return parse


def flag(value: Any) -> bool:
    """Parse a Boolean, written as true or false, yes or no, on or off, or 1 or 0."""
    if _normalised(value) not in _FLAGS:
        raise ValueError(f"expected true or false, not {to_text(value)!r}")
    return _FLAGS[_normalised(value)]


def choice(*options: str) -> Parser:
    """Make a parser that accepts one of `options`, ignoring case."""

    def parse(value: Any) -> str:
        for option in options:
            if option.lower() == _normalised(value):
                return option
        raise ValueError(
            f"{to_text(value)!r} is not one of {', '.join(options)}.{did_you_mean(_normalised(value), options)}"
        )

    return parse


def or_none(parser: Parser) -> Parser:
    return lambda value: None if _normalised(value) in ("", "none", "null") else parser(value)


def or_auto(parser: Parser) -> Parser:
    return lambda value: "auto" if _normalised(value) == "auto" else parser(value)


def name(value: Any) -> str:
    """Parse the name of an environment."""
    if not isinstance(value, str) or not value.strip():
        raise ValueError("expected a name, such as CartPole-v1")
    return value.strip()


def text(value: Any) -> str:
    """Parse non-empty text, such as a name or a path."""
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"expected a name or a path, not {to_text(value)!r}")
    return value.strip()


def words(value: Any) -> list[str]:
    """Parse a list, or a list literal in text, into a list of strings."""
    result = read_literal(value) if isinstance(value, str) else value
    if not isinstance(result, list | tuple):
        raise ValueError(f"expected a list, not {to_text(value)!r}")
    return [str(each) for each in result]


def mapping(keys: Collection[str] | None = None) -> Parser:
    """Make a parser for a mapping, or a mapping literal in text. With `keys`, only those keys are allowed."""

    def parse(value: Any) -> dict[str, Any]:
        result = read_literal(value) if isinstance(value, str) else value
        if not isinstance(result, dict) or not all(isinstance(key, str) for key in result):
            raise ValueError(f"expected names with values, as in dict(name=value), not {to_text(value)!r}")
        for key in result:
            if keys is not None and key not in keys:
                raise ValueError(f"{key} is unknown.{did_you_mean(key, keys) or ' Known: ' + ', '.join(keys)}")
        return dict(result)

    return parse
