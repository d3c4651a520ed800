"""The declaration of an action. `gui/action_table.py` has one for each, and `menus.py` builds widgets from them."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import Flag, auto

from .rules import ActionContext, Rule


class Place(Flag):
    """These are the places where an action can appear, besides its menu."""

    MENU_ONLY = 0
    TOOLBAR = auto()
    PRESENTER = auto()
    """Its shortcut works in the presenter and in the key pad."""
    RUN_LIST = auto()
    """In the context menu of a listed run."""
    CHECKPOINT_BUTTON = auto()
    CHECKPOINT_MORE = auto()
    TEACHING_PANEL = auto()
    FINDINGS_PANEL = auto()
    EXPORT_MENU = auto()


@dataclass(frozen=True)
class Alternative:
    """An action looks like this while `applies` is true, as Pause becomes Resume."""

    applies: Callable[[ActionContext], object]
    title: str
    """It may have fields of the context, such as `{now.ticked}`."""
    icon: str = ""
    extra_key: str = ""


@dataclass(frozen=True)
class ActionSpec:
    """This says all about one action: its words, its shortcut, what it does, when it can, and where it appears."""

    name: str
    title: str
    key: str
    help: str
    handler: Callable[[], object]
    _: KW_ONLY
    rule: Rule = lambda _: None
    icon: str = ""
    checked: Callable[[], bool] | None = None
    """An action that has this is a switch."""
    alternative: Alternative | None = None
    places: Place = Place.MENU_ONLY
    order: int = 0
    """In its places, it stands by this number, and then in the order of the menus."""
    repeats: bool = False
    """Holding its key down triggers it again and again."""


Menus = dict[str, list[list[ActionSpec]]]
"""For each menu's title, its sections, which separators divide."""
