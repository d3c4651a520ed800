"""Check a script's calls of `learn()` for counters that restart, settings without effect, and a buffer left behind."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from stable_baselines3.common.base_class import BaseAlgorithm

from ..findings import catalogue
from ..findings.finding import Code, Finding
from ..findings.report_once import FindingReporter
from ..training.sb3_compat import is_untrained
from .infer_config import number_behind
from .script_lines import CallSite

_ZERO_UPDATES = 3
_LARGE_BUFFER = 5000


@dataclass(frozen=True)
class _Rate:
    """A rate holds the three places where a model keeps its learning rate, as they were after an update."""

    attribute: Any
    schedule: Any
    in_effect: float


_last_rates: WeakKeyDictionary[Any, _Rate] = WeakKeyDictionary()
"""By model, since `ReinsCallback` starts afresh at each `learn()`."""
_schedule_jumps: WeakKeyDictionary[Any, int] = WeakKeyDictionary()


class LearnChecks:
    """Check one call of `learn()`, at its start and around each update. A user's schedule is never called."""

    def __init__(self, model: Any, site: CallSite, emit: Callable[[Finding], None], step: Callable[[], int]) -> None:
        self._model = model
        self._site = site
        self._reporter = FindingReporter(emit)
        self._step = step
        self._optimizer = getattr(getattr(model, "actor", model.policy), "optimizer", None)
        self._is_trained = model._n_updates > 0
        self._was_untrained = is_untrained(model)
        self._exploration_rate = getattr(model, "exploration_rate", 0)
        # SB3's `_setup_learn` has set the counter to 0 by now, but leaves the progress of the last call.
        self._has_restarted = model.num_timesteps == 0 and model._current_progress_remaining < 1
        self._rate_before = self._rate()
        self._updates = self._zero_updates = 0

    def learn_starts(self, total: float) -> None:
        for finding in (*self._check_restart(total), *self._check_buffer(), *self._check_attributes()):
            self._reporter.report(finding)

    def update_starts(self) -> None:
        self._rate_before = self._rate()

    def update_ended(self) -> None:
        model = self._model
        if math.isnan(rate := self._rate()):
            return
        self._updates += 1
        self._zero_updates = self._zero_updates + 1 if rate <= 0 else 0
        if self._zero_updates == _ZERO_UPDATES:
            self._report_zero_rate()
        elif rate > 0:
            self._reporter.clear(Code.LEARNING_RATE_ZERO)
        if self._updates == 1:
            for finding in (*self._check_schedule(rate), *self._check_exploration_rate()):
                self._reporter.report(finding)
        if Code.SETTING_IGNORED not in self._reporter.active_codes and (asked := self._ignored_rate(rate)) is not None:
            place = self._site.place_of(r"\.learning_rate\s*[*/]?=[^=]|\[.lr.\]\s*[*/]?=[^=]|update_learning_rate\(")
            self._reporter.report(catalogue.setting_ignored(self._step(), "learning_rate", asked, rate, place))
        _last_rates[model] = _Rate(model.learning_rate, model.lr_schedule, rate)

    def learn_ended(self) -> None:
        if self._zero_updates == self._updates > 0:
            self._report_zero_rate()

    def _rate(self) -> float:
        return float(self._optimizer.param_groups[0]["lr"]) if self._optimizer else math.nan

    def _report_zero_rate(self) -> None:
        self._reporter.report(
            catalogue.script_rate_zero(self._step(), self._site.place_of(r"learning_rate|lr_schedule"))
        )

    def _ignored_rate(self, rate: float) -> Any:
        """Return the rate that the script has put on the model or into its optimiser in vain, or None."""
        model = self._model
        if type(model)._update_learning_rate is not BaseAlgorithm._update_learning_rate:
            return None
        first = self._optimizer.defaults.get("lr")  # type: ignore[union-attr]
        if last := _last_rates.get(model):
            was_assigned = model.learning_rate is not last.attribute and model.lr_schedule is last.schedule
            previous = last.in_effect
        else:
            was_assigned = number_behind(model.lr_schedule) == first
            previous = first if self._was_untrained else self._rate_before  # a loaded optimiser has its saved rate
        if was_assigned and (asked := number_behind(model.learning_rate)) != rate:
            return asked if callable(asked) or not math.isclose(asked, rate, rel_tol=1e-6) else None
        is_overwritten = rate == previous or not math.isclose(rate, self._rate_before, rel_tol=0.5)
        return self._rate_before if self._rate_before != previous and is_overwritten else None

    def _check_restart(self, total: float) -> Iterator[Finding]:
        model = self._model
        if not self._has_restarted:
            return
        if 2 * getattr(model, "learning_starts", 0) >= total > 0:
            yield catalogue.restart_without_updates(self._step(), int(total), model.learning_starts, self._site.place)
        first_rate = getattr(getattr(model, "exploration_schedule", None), "start", None)
        first_rate = getattr(model, "exploration_initial_eps", 0) if first_rate is None else first_rate
        if self._is_trained and first_rate > getattr(model, "exploration_rate", 1) + 0.25:
            yield catalogue.restart_of_exploration(self._step(), model.exploration_rate, first_rate, self._site.place)

    def _check_schedule(self, rate: float) -> Iterator[Finding]:
        """Report a schedule that jumps back up. It does so with `reset_num_timesteps=False` too, but less far."""
        model = self._model
        if self._is_trained and rate > max(2 * self._rate_before, 0) and callable(number_behind(model.lr_schedule)):
            _schedule_jumps[model] = _schedule_jumps.get(model, 0) + 1
            if self._has_restarted or _schedule_jumps[model] > 1:  # to extend a run once is no mistake
                yield catalogue.restart_of_schedule(self._step(), self._rate_before, rate, self._site.place)

    def _check_exploration_rate(self) -> Iterator[Finding]:
        asked = self._exploration_rate
        assignment = r"\.exploration_rate\s*=[^=]"
        if not asked or self._has_restarted or math.isclose(asked, self._model.exploration_rate, rel_tol=0.3):
            return
        if self._site.mentions(assignment):
            yield catalogue.exploration_rate_ignored(
                self._step(), asked, self._model.exploration_rate, self._site.place_of(assignment)
            )

    def _check_buffer(self) -> Iterator[Finding]:
        model = self._model
        buffer = getattr(model, "replay_buffer", None)
        if self._is_trained and buffer is not None and not buffer.size():
            # An actor climbs whatever a critic has made of a few steps. A briefly trained DQN has little to lose.
            is_harmful = hasattr(model, "actor") or getattr(model, "_n_calls", 0) * model.n_envs >= _LARGE_BUFFER
            yield catalogue.empty_buffer(self._step(), self._site.place, is_harmful=is_harmful)

    def _check_attributes(self) -> Iterator[Finding]:
        """Compare the attributes that SB3 copies when it makes a model with their copies."""
        model = self._model
        buffer = getattr(model, "rollout_buffer", None)
        schedule = getattr(model, "exploration_schedule", None)
        copies = {
            "gamma": getattr(buffer, "gamma", None),
            "gae_lambda": getattr(buffer, "gae_lambda", None),
            "exploration_initial_eps": getattr(schedule, "start", None),
            "exploration_final_eps": getattr(schedule, "end", None),
            "exploration_fraction": getattr(schedule, "end_fraction", None),
        }
        for name, in_effect in copies.items():
            assignment = rf"\.{name}\s*=[^=]"
            if (
                in_effect is not None
                and getattr(model, name, in_effect) != in_effect
                and self._site.mentions(assignment)
            ):
                place = self._site.place_of(assignment)
                yield catalogue.setting_ignored(self._step(), name, getattr(model, name), in_effect, place)
