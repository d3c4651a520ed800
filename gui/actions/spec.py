"""Define the types that declare an action.

`gui/action_table.py` has an `ActionSpec` for each action, and `menus.py` builds the widgets from them.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Flag, auto

from .disable_rules import ActionContext, Rule


class Place(Flag):
    """A place is somewhere that an action appears besides its menu."""

    MENU_ONLY = 0
    TOOLBAR = auto()
    TOOLBAR_END = auto()
    CHART_TOOLS = auto()
    TICK_BUTTON = auto()
    """A button below the run list, which shows while runs are ticked."""
    PRESENTER = auto()
    """The action's shortcut works in the presenter and in the key pad."""
    RUN_LIST = auto()
    """The context menu of a listed run."""
    CHECKPOINT_BUTTON = auto()
    """A button of the checkpoint list."""
    CHECKPOINT_MORE = auto()
    """The More menu of the checkpoint list."""
    TEACHING_PANEL = auto()
    FINDINGS_PANEL = auto()
    TIME_PANEL = auto()
    ENV_PANEL = auto()
    """A button on the environment's view, which shows while that is idle."""
    EXPORT_MENU = auto()
    """The Export menu of the comparison page."""


@dataclass(frozen=True)
class Alternative:
    """An alternative replaces an action's title and icon while `applies` is true, as when Pause becomes Resume."""

    applies: Callable[[ActionContext], object]
    title: str
    """A format string in which `context` is the `ActionContext`, as in `{context.ticked}`."""
    icon: str = ""
    extra_key: str = ""
    """A second shortcut, which works only while the alternative applies."""
    help: str = ""
    """The help text, if the action's own does not fit."""


@dataclass(frozen=True)
class ActionSpec:
    """A spec declares one action: its text, its shortcut, its handler, when it is enabled, and where it appears."""

    name: str
    title: str
    key: str
    """The shortcut, as text for `QKeySequence`."""
    help: str
    handler: Callable[[], object]
    _: KW_ONLY
    rule: Rule = lambda _: None
    icon: str = ""
    icon_only: bool = False
    """Whether the action's buttons leave out its title."""
    checked: Callable[[], bool] | None = None
    """If given, the action is checkable, and this returns whether it is checked."""
    alternatives: Sequence[Alternative] = ()
    """The first of them that applies is shown."""
    is_primary: bool = False
    """Whether its button stands out in the toolbar."""
    places: Place = Place.MENU_ONLY
    order: int = 0
    """The sort key within each of `places`. Actions with equal keys keep the order of the menus."""
    repeats: bool = False
    """Whether holding the shortcut down repeats the action (`QAction.setAutoRepeat`)."""


Menus = dict[str, list[list[ActionSpec]]]
"""Each menu's title, with its sections of actions. Separators divide the sections."""
