"""Parse a search space: the settings that a study varies, each over a range or some choices."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeGuard

from ..analysis.groups import shown_key
from ..batches.parse_seeds_and_grid import split_values
from ..config.algorithms import ALGORITHMS
from ..config.code_references import file_of, split_name
from ..config.parsers import read_literal, read_literal_or_text, to_text
from ..config.run_config import ENV_KWARGS, HYPERPARAM, RunConfig, read_assignment
from ..envs.source_scan import scan_file
from ..errors import BadInput, BadSetting, did_you_mean

Value = bool | int | float | str | None
"""A setting's value as Optuna can store it. A list or a mapping is its text."""

UNKNOWN = "default"
"""Stands for the value of an argument that the settings leave to its owner."""

_RANGE = re.compile(r"([-+−]?\.?\d[^,:/\\]*?)\s*\.\.\s*([-+−]?\.?\d[^,:/\\]*?)\s*(?::\s*(\w*))?")
_ALSO_IN_EVALUATION = ("env_wrapper", "vec_env_wrapper", "monitor_kwargs")


@dataclass(frozen=True)
class Range:
    """A range has the numbers from `low` to `high`, which are whole numbers if those are."""

    key: str
    low: float
    high: float
    is_log: bool = False

    def __str__(self) -> str:
        return f"{shown_key(self.key)}={self.low}..{self.high}" + ":log" * self.is_log

    def __contains__(self, value: Value) -> bool:
        return is_number(value) and self.low <= value <= self.high and not (self.is_whole and value % 1)

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int)

    @property
    def size(self) -> float:
        return self.high - self.low + 1 if self.is_whole else math.inf

    @property
    def examples(self) -> tuple[Value, ...]:
        """Return a value from the middle, and the two ends."""
        return self.rounded((self.low + self.high) / 2), self.low, self.high

    def position(self, value: Value) -> float:
        """Return where a value lies between the ends, from 0 to 1."""
        low, high, number = map(math.log if self.is_log else float, (self.low, self.high, float(value or 0)))
        return (number - low) / (high - low)

    def rounded(self, value: float) -> float:
        """Round to the digits that matter in this range, so that the settings stay readable."""
        if self.is_whole:
            return int(value)
        scale = min(value, self.high - self.low) if self.is_log else self.high - self.low
        return min(max(round(value, 2 - math.floor(math.log10(scale))), self.low), self.high)


@dataclass(frozen=True)
class Choices:
    """Choices are the values that a setting may take. Numbers are in ascending order."""

    key: str
    values: tuple[Value, ...]

    def __str__(self) -> str:
        return f"{shown_key(self.key)}={','.join(map(to_text, self.values))}"

    def __contains__(self, value: Value) -> bool:
        return value in self.values

    @property
    def size(self) -> float:
        return len(self.values)

    @property
    def examples(self) -> tuple[Value, ...]:
        return self.values

    @property
    def is_ordered(self) -> bool:
        return all(map(is_number, self.values))

    def position(self, value: Value) -> float:
        """Return where a value lies between the first and the last, from 0 to 1."""
        return self.values.index(value) / (len(self.values) - 1)


Dimension = Range | Choices
Space = tuple[Dimension, ...]
Point = dict[str, Value]
"""The values of one trial, by their settings' keys."""


def is_number(value: object) -> TypeGuard[float]:
    return type(value) in (int, float)


def read_space(lines: Sequence[str], start: RunConfig) -> Space:
    """Parse lines of the form `KEY=LOW..HIGH[:log]` or `KEY=A,B,C`, and check their values against `start`."""
    dimensions: dict[str, Dimension] = {}
    for line in lines:
        ((key, text),) = read_assignment(line).items()
        _require_searchable(key, start)
        if key in dimensions:
            raise BadSetting(key, "is given twice in the search space")
        match = _RANGE.fullmatch(text)
        if match and "..." in text:  # 0...5 may mean 5 or .5
            raise BadSetting(key, f"a range has two dots, as in 0..0.5, not as in {text}")
        dimensions[key] = _range(key, start, *match.groups()) if match else _choices(key, start, text)
    return tuple(dimensions.values())


def starting_value(start: RunConfig, key: str) -> Value:
    """Return a setting's value in `start`. An environment's argument may be a default that is written in its file."""
    outer, _, inner = key.rpartition(".")
    settings = start.to_settings()
    if key in settings:
        return _storable(settings[key])
    given = settings[outer] if isinstance(settings[outer], dict) else {}
    if inner in given:
        return _storable(given[inner])
    if outer == ENV_KWARGS and (file := file_of(start.env)):
        with suppress(BadInput, ValueError, StopIteration):
            scan = scan_file(file)
            named = (each for each in scan.candidates if each.name == split_name(start.env)[1])
            parameters = next(filter(None, (*named, scan.default_candidate))).parameters
            return _storable(read_literal(next(each.default or "" for each in parameters if each.name == inner)))
    return UNKNOWN


def _require_searchable(key: str, start: RunConfig) -> None:
    if not key.startswith((HYPERPARAM, "repair.rescale_actions")):
        raise BadSetting(key, "is the same in all trials. A study searches hyperparameters and env_kwargs")
    is_ours = any(shown_key(key).partition(".")[0] in each.hyperparams for each in ALGORITHMS.values())
    if key.startswith(HYPERPARAM) and not is_ours:
        name = shown_key(key)
        where = f"An argument of the environment is env_kwargs.{name}, and one of the policy is policy_kwargs.{name}"
        raise BadSetting(key, f"no such setting.{did_you_mean(name, start.hyperparams)} {where}")
    if shown_key(key).partition(".")[0] in _ALSO_IN_EVALUATION:
        raise BadSetting(key, "changes the evaluation too, so the trials' scores could not be compared")
    if key.startswith(ENV_KWARGS) and start.simulator.single_instance:
        raise BadSetting(key, "would change the evaluation too, since that borrows the simulator's one environment")


def _range(key: str, start: RunConfig, first: str, last: str, scale: str | None) -> Range:
    if scale is not None and scale.lower() != "log":
        raise BadSetting(key, f"a range can end in :log, not in :{scale}")
    low, high = (_parsed(key, start, each) for each in (first, last))
    if not (is_number(low) and is_number(high) and math.isfinite(high - low)):
        raise BadSetting(key, f"{first}..{last} is no range of numbers. Write choices as A,B")
    if low >= high:
        raise BadSetting(key, f"the range {first}..{last} must run upwards")
    if scale and low <= 0:
        raise BadSetting(key, "a :log range must start above 0")
    # An argument's type is not known, so `0..1` is of fractions only if its starting value is one.
    if float in (type(low), type(high), type(starting_value(start, key))):
        return Range(key, float(low), float(high), bool(scale))
    return Range(key, low, high, bool(scale))


def _choices(key: str, start: RunConfig, text: str) -> Choices:
    if not all(texts := split_values(text)):
        raise BadSetting(key, f"has an empty value in {text!r}. Write A,B or LOW..HIGH")
    if any(map(_RANGE.fullmatch, texts)):
        raise BadSetting(key, "is either one range or a list of choices, not both")
    try:
        values = list(dict.fromkeys(_parsed(key, start, each) for each in texts))
    except BadSetting as error:
        hint = ". Write choices as A,B and a range as LOW..HIGH" * (len(texts) == 1 and "expected" in error.problem)
        raise BadSetting(error.key, error.problem + hint) from None
    return Choices(key, tuple(sorted(values, key=float) if all(map(is_number, values)) else values))  # type: ignore[arg-type]


def _parsed(key: str, start: RunConfig, text: str) -> Value:
    return starting_value(start.changed({key: text}), key)


def _storable(value: Any) -> Value:
    """Return a number or a flag as it is, and anything else as text that reads back as that value."""
    if value is None or type(value) in (bool, int) or (type(value) is float and math.isfinite(value)):
        return value  # type: ignore[no-any-return]
    with suppress(ValueError):
        if isinstance(value, str) and read_literal_or_text(value) == value and split_values(value) == [value]:
            return value
    return to_text([value])[1:-1]
