"""Reads values such as RL Zoo's `dict(net_arch=[64, 64], activation_fn=nn.ReLU)` without running them."""

import ast
import datetime
import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ..errors import did_you_mean

_WORDS = {"true": True, "false": False, "null": None, "none": None}

Parser = Callable[[Any], Any]

LINEAR_PREFIX = "lin_"
_LARGEST_COUNT = 10**15
_COUNT = re.compile(r"(?P<number>[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?)\s*(?P<unit>[km]?)")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([,_'\s]\d{3})+")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")
_UNITS = {"": 1, "k": 1_000, "m": 1_000_000}
_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def read_literal(text: str) -> Any:
    """Read numbers, text, dates, lists and mappings. A bare name, dotted or not, reads as text."""
    try:
        return _value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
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
        case ast.Call(func=ast.Attribute(value=ast.Name(id="datetime"), attr="date" | "datetime" as kind), keywords=[]):
            return getattr(datetime, kind)(*map(_value, node.args))  # as `to_text` shows a date from a YAML file
    raise ValueError("not a plain value")


@dataclass(frozen=True)
class Setting:
    key: str
    default: Any
    parse: Parser
    help: str
    choices: tuple[str, ...] = ()
    """Values worth offering in a drop-down list."""


def to_text(value: Any) -> str:
    """A value as a person would type it; its parser reads it back."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value)


def _word(value: Any) -> str:
    return to_text(value).strip().lower().replace("−", "-")


def count(minimum: int = 1, maximum: int = _LARGEST_COUNT) -> Parser:
    def parse(value: Any) -> int:
        word = _word(value)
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
    def parse(value: Any) -> float:
        word = _word(value)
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
    """Also accepts the value behind a prefix, as in `lin_1e-3` or `auto_0.1`."""

    def parse(value: Any) -> Any:
        word = _word(value)
        return f"{prefix}{parser(word.removeprefix(prefix))!r}" if word.startswith(prefix) else parser(value)

    return parse


def flag(value: Any) -> bool:
    if _word(value) not in _FLAGS:
        raise ValueError(f"expected true or false, not {to_text(value)!r}")
    return _FLAGS[_word(value)]


def choice(*options: str) -> Parser:
    def parse(value: Any) -> str:
        for option in options:
            if option.lower() == _word(value):
                return option
        raise ValueError(f"{to_text(value)!r} is not one of {', '.join(options)}.{did_you_mean(_word(value), options)}")

    return parse


def or_none(parser: Parser) -> Parser:
    return lambda value: None if _word(value) in ("", "none", "null") else parser(value)


def or_auto(parser: Parser) -> Parser:
    return lambda value: "auto" if _word(value) == "auto" else parser(value)


def name(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("expected a name, such as CartPole-v1")
    return value.strip()


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"expected a name or a path, not {to_text(value)!r}")
    return value.strip()


def words(value: Any) -> list[str]:
    result = read_literal(value) if isinstance(value, str) else value
    if not isinstance(result, list | tuple):
        raise ValueError(f"expected a list, not {to_text(value)!r}")
    return [str(each) for each in result]


def mapping(keys: Collection[str] | None = None) -> Parser:
    """A mapping, or text that spells one. With `keys`, only those are allowed."""

    def parse(value: Any) -> dict[str, Any]:
        result = read_literal(value) if isinstance(value, str) else value
        if not isinstance(result, dict) or not all(isinstance(key, str) for key in result):
            raise ValueError(f"expected names with values, as in dict(name=value), not {to_text(value)!r}")
        for key in result:
            if keys is not None and key not in keys:
                raise ValueError(f"{key} is unknown.{did_you_mean(key, keys) or ' Known: ' + ', '.join(keys)}")
        return dict(result)

    return parse
