"""Run the checks for a script's own mistakes, and word each fix as a change to the script."""

from collections.abc import Callable, Iterable
from typing import Any

from ..config.changeable_settings import LIVE_KEYS
from ..config.run_config import HYPERPARAM
from ..doctor.error_boundary import Part
from ..findings import catalogue
from ..findings.finding import Code, Finding
from ..protocol.link import Link
from ..runs.status import Phase
from ..training.engine import Engine
from .evaluation_checks import check_callbacks, check_evaluation
from .learn_checks import LearnChecks
from .script_lines import CallSite
from .statistics_checks import StatisticsChecks

_SET_IN_CODE = (HYPERPARAM, "repair.")


class ScriptChecks:
    """Look at what a script does with its models, without changing any of it. Call each method through `guarded`."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._statistics = StatisticsChecks()
        self._learn_checks: LearnChecks | None = None
        self._learn_site = CallSite(())
        self._algorithm = ""
        self._last_gap: Finding | None = None
        self.may_never_end = False
        """Whether the evaluation under way is known to have no end."""
        link.reword = lambda finding: self.guarded(self._for_the_script, finding) or finding

    def guarded(self, method: Callable[..., Any], *arguments: Any) -> Any:
        return self._link.boundary.call(Part.SCRIPT_CHECKS, method, *arguments)

    def note_call(self, model: Any) -> None:
        """Note where `learn()` is being called, before any finding needs that line."""
        self._learn_site = CallSite.here()
        self._algorithm = type(model).__name__
        self._last_gap = None

    def learn_starts(self, engine: Engine, total: float, callback: Any, is_resumed: bool) -> None:
        model = engine.state.model
        site = self._learn_site
        checks = self._learn_checks = LearnChecks(model, site, self._link.emit, self._step)
        engine.on_update_start = checks.update_starts
        engine.on_update_end = checks.update_ended
        self._emit(check_callbacks(self._step(), model, callback, site))
        if not is_resumed:  # what a checkpoint lacks is not the script's mistake
            checks.learn_starts(total)
            self._emit([self._statistics.check_learn(self._step(), model, site)])

    def learn_ended(self) -> None:
        if self._learn_checks:
            self._learn_checks.learn_ended()
        self._learn_checks = None

    def model_saved(self, model: Any) -> None:
        if self._link.progress.phase is not Phase.SAVING:
            self._statistics.model_saved(model)

    def statistics_saved(self, _normalizer: Any) -> None:
        if self._link.progress.phase is not Phase.SAVING:
            self._statistics.statistics_saved()

    def evaluation_starts(self, model: Any, env: Any, learning_model: Any) -> None:
        site = CallSite.here()
        findings = list(check_evaluation(self._step(), model, env, learning_model and learning_model.env, site))
        self.may_never_end = any(each.code in (Code.EVAL_CAPPED, Code.MISSING_MASKS) for each in findings)
        self._emit([*findings, self._statistics.check_evaluation(self._step(), model, env, site)])

    def evaluation_overruns(self, length: int) -> None:
        self.may_never_end = True
        self._link.emit(catalogue.endless_script_evaluation(self._step(), length, CallSite.here().place))

    def evaluated(self, engine: Engine, mean: float) -> None:
        """Note an evaluation between two calls of `learn()`. If no call follows, a poor one is reported at the end."""
        training = engine.monitor.training_checks.training_far_above(mean)
        place = CallSite.here().place
        self._last_gap = (
            None if training is None else catalogue.eval_gap_afterwards(self._step(), mean, training, place)
        )

    def script_ended(self) -> None:
        self._emit([self._statistics.check_end(self._step()), self._last_gap])

    def _step(self) -> int:
        return self._link.progress.steps

    def _emit(self, findings: Iterable[Finding | None]) -> None:
        for finding in filter(None, findings):
            self._link.emit(finding, urgent=True)

    def _for_the_script(self, finding: Finding) -> Finding:
        if not finding.fix or not all(key.startswith(_SET_IN_CODE) for key in finding.fix):
            return finding
        place = self._learn_site.place_of(rf"\b{self._algorithm}(\.load)?\(")
        return catalogue.for_a_script(finding, place, can_be_set=finding.fix.keys() <= set(LIVE_KEYS))
