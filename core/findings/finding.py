"""Define `Finding`, with its codes and severities."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any


class Code(str, Enum):
    """A code identifies a kind of finding. The values are public, and `docs/findings.md` explains each."""

    OLD_API = "old-api"
    UNSUPPORTED_SPACE = "unsupported-space"
    BAD_OBSERVATION = "bad-observation"
    REUSED_BUFFER = "reused-buffer"
    ACTION_RANGE = "action-range"
    ENDLESS_EPISODE = "endless-episode"
    NO_SIGNAL = "no-signal"
    BUDGET_ROUNDED = "budget-rounded"
    NO_UPDATES = "no-updates"
    NO_EXPLORATION = "no-exploration"
    MEMORY = "memory"
    STALLED = "stalled"
    EXCEPTION = "exception"
    BACKGROUND_EXCEPTION = "background-exception"
    CLOSE_HUNG = "close-hung"
    CRASHED = "crashed"
    NON_FINITE = "non-finite"
    CONSTANT_ACTION = "constant-action"
    DIVERGING = "diverging"
    EVAL_CAPPED = "eval-capped"
    EVAL_GAP = "eval-gap"
    RENDER = "render"
    CANNOT_SAVE = "cannot-save"
    DISK = "disk"
    BAD_INPUT = "bad-input"
    FORCE_STOPPED = "force-stopped"
    LEARNING_RATE_ZERO = "learning-rate-zero"
    INEXACT_RESUME = "inexact-resume"
    LOG_DAMAGE = "log-damage"
    INTERNAL_ERROR = "internal-error"
    CODE_CHANGED = "code-changed"
    OBSERVATION_SCALE = "observation-scale"
    REWARD_SCALE = "reward-scale"
    SAME_EPISODE = "same-episode"
    TRUNCATION = "truncation"
    ENDS_EARLY = "ends-early"
    SHORT_HORIZON = "short-horizon"
    REWARD_MISMATCH = "reward-mismatch"
    NOT_IMPROVING = "not-improving"
    FORGETTING = "forgetting"
    COUNTER_RESTART = "counter-restart"
    EMPTY_BUFFER = "empty-buffer"
    SETTING_IGNORED = "setting-ignored"
    MISSING_STATISTICS = "missing-statistics"
    MISSING_MASKS = "missing-masks"
    SHARED_EVAL_ENV = "shared-eval-env"
    CONTROLLER = "controller"
    UNUSABLE_GPU = "unusable-gpu"
    SLOW_PART = "slow-part"
    USUAL_SETTINGS = "usual-settings"


class Severity(str, Enum):
    """A severity grades a finding. The members are in order, from the mildest to the most serious."""

    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


@dataclass(frozen=True)
class Finding:
    """A finding tells the user of one problem, with evidence and advice. `status.json` stores these fields."""

    code: str
    """A value of `Code`, or a code that a newer Reins has written."""
    severity: str
    """A value of `Severity`."""
    step: int
    message: str
    detail: str = ""
    cleared: bool = False
    advice: str = ""
    fix: dict[str, Any] = field(default_factory=dict)
    """The changes of settings that carry out the advice."""

    def __post_init__(self) -> None:
        # Unlike enum members, plain strings print the same in every version of Python, and Qt accepts them.
        for name in ("code", "severity"):
            if isinstance(member := getattr(self, name), Enum):
                object.__setattr__(self, name, member.value)

    @property
    def is_error(self) -> bool:
        return self.severity == Severity.ERROR

    @property
    def needs_attention(self) -> bool:
        return not self.cleared and self.severity != Severity.INFO


class ProbeFinding(Finding):
    """A probe finding comes from the probe's random actions. The run's own finding of that code replaces it."""
