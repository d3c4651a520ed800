"""Read `families.json`, the table of what Reins knows of each family of environments, such as Atari.

An id is matched by its text, so that no package is imported for it, and so that it may be another machine's.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ...resources import RESOURCES
from .code_references import is_id
from .run_config import Settings, flatten


@dataclass(frozen=True)
class Family:
    """A family is a set of environments that one package provides."""

    name: str
    ids: str
    """A pattern for the start of its ids."""
    module: str
    """The module that registers the ids, or that Gymnasium's own environments need."""
    packages: Sequence[str]
    examples: Sequence[str] = ()
    """Ids that the form lists though the package is not imported."""
    suggestions: Sequence[Mapping[str, Any]] = ()
    """The first whose `ids` match applies. Its `settings` suit every algorithm, and those under a name that one."""
    action_names: str = ""
    """The dotted attribute of an environment that names its actions, as an enum or as a mapping from numbers."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """By the name of an action, its key in the package's own program for playing by hand."""
    turn_based: bool = False
    steps_per_second: float | None = None
    """The real-time rate, where `render_fps` is not that."""

    @property
    def is_gymnasium_extra(self) -> bool:
        return self.packages[0].startswith("gymnasium[")


@dataclass(frozen=True)
class Suggestion:
    """A suggestion holds the settings with which an environment is usually trained. The first matters most."""

    algo: str
    source: str
    reason: str
    """Why the first setting matters, as a sentence."""
    settings: Settings

    @property
    def main_key(self) -> str:
        return next(iter(self.settings))


@cache
def families() -> tuple[Family, ...]:
    return tuple(Family(**each) for each in json.loads((RESOURCES / "families.json").read_text(encoding="utf-8")))


def family_of(env: str) -> Family | None:
    """Return the family of an id, or None for an unknown one and for the user's own file or module."""
    return next((each for each in families() if re.match(each.ids, env)), None) if is_id(env) else None


def suggestion_for(env: str, algo: str) -> Suggestion | None:
    """Return the settings that suit an environment and an algorithm, if any are known."""
    family = family_of(env)
    for entry in family.suggestions if family else ():
        if re.match(entry.get("ids", ""), env):
            settings = flatten(entry.get("settings", {}) | entry.get(algo, {}))
            return Suggestion(algo, entry["source"], entry["reason"], settings) if settings else None
    return None
