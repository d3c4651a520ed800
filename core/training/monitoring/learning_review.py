"""Run the learning checks a few dozen times in a run, each time on a short stretch of recorded steps."""

from collections import deque
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from ...config.step_budget import Budget
from ...doctor.error_boundary import Part
from ...doctor.learning import episode_checks, progress_checks, scale_checks
from ...doctor.learning.experience import FIRST_STARTS, Experience, Stretch
from ...doctor.learning.predictability import predictability_of
from ...doctor.watch_steps import Sample
from ...envs.keymaps.keymap import KeyMap
from ...envs.legacy_gym.wrapper import same_observation
from ...findings import catalogue
from ...findings.finding import Code, Finding
from ...findings.report_once import FindingReporter
from ...protocol.link import Link
from ...runs.checkpoints import list_checkpoints
from ...runs.folder import RunFolder
from ..sb3_compat import is_untrained
from ..shared_state import TrainingState
from .describe_learning import describe_learning
from .reward_by_term import RewardByTerm
from .step_stats import Window

_FIRST_STEPS = 2000
"""The steps that are all recorded, so that the scale is judged early."""
_SCALE_STEPS = 5000
_BUDGET_OF_PIECES = 200_000
_FEWEST_ROLLOUTS = 10
_REVIEWS_PER_RUN = 20
_WIDEST_SPACING = 50_000
_STRETCH_ROWS = 1024
_LOOKS_AT_GENERATORS = 3
_WINDOWS_OF_ACTIONS = 10
_LIBRARIES = ("torch", "stable_baselines3", "sb3_contrib")


class LearningReview:
    """Gather one model's experience, report what keeps it from learning, and emit a `Diagnosis` at each review.

    `saved` is what `saved_state` returned for the checkpoint that the model was restored from.
    """

    def __init__(
        self,
        state: TrainingState,
        folder: RunFolder,
        link: Link,
        terms: RewardByTerm,
        keymap: Callable[[], KeyMap | None],
        saved: Mapping[str, Any],
    ) -> None:
        self._state = state
        self._folder = folder
        self._link = link
        self._reporter = FindingReporter(link.emit)
        model = state.model
        self._normalizer = model.get_vec_normalize_env()
        space = (self._normalizer.venv if self._normalizer else model.env).observation_space
        self._experience = Experience(space, model.env.num_envs, saved.get("history"))
        self._began_untrained = saved.get("began_untrained", is_untrained(model))
        self._history_start = saved.get("history_start", state.steps)
        self._first_step = self._next_stretch = self._last_review = state.steps
        self._stretch_length = min(self._longest_stretch(), max(_FIRST_STEPS // model.env.num_envs, 8))
        self._last_stretch = Stretch()
        self._first_budget = state.config.steps
        self._is_over = False
        self._looks = 0
        self._has_judged_scale = False
        self._reward_terms = terms
        self._keymap = keymap
        self._windows: deque[Window] = deque(maxlen=_WINDOWS_OF_ACTIONS)
        self.reaches_its_goal = False
        self.update_values: dict[str, Any] = {}
        """The `train/` values of the newest update."""

    def saved_state(self) -> dict[str, Any]:
        history = self._experience.history().tolist()
        return {"history": history, "began_untrained": self._began_untrained, "history_start": self._history_start}

    def stepped(self, sample: Sample, values: Any) -> None:
        """Record a step, before any of its episodes is ended. `values` are an on-policy model's estimates."""
        experience = self._experience
        if len(experience.stretch.rewards) >= self._stretch_length:
            self.review()
        experience.add_rewards(sample)
        if sample.step > self._next_stretch:
            experience.add_to_stretch(sample, values)

    def episode_ended(self, sample: Sample, index: int, result: Mapping[str, Any] | None) -> None:
        self._experience.end_episode(sample, index, result)
        if self._looks < _LOOKS_AT_GENERATORS and index == 0:
            self._check_same_episode(sample.step)

    def window_ended(self, window: Window) -> None:
        self._windows.append(window)

    def user_stepped(self) -> None:
        """End the stretch, since the steps around the user's are not consecutive."""
        self._began_untrained = False  # an agent that imitates has no untrained score to rise from
        self._experience.drop_partial_episodes()
        if self._experience.stretch:
            self._experience.end_stretch()

    def before_symptom(self) -> None:
        """Judge the scale at once, so that a finding which only follows from it is reported as that."""
        if not self._has_judged_scale:
            self.review()

    def finish(self, is_last: bool) -> None:
        """Review the last steps of a `learn()`, unless a script calls it so often that this would slow it down."""
        new_steps = self._state.steps - self._last_review
        has_budget_shrunk = is_last and self._budget() > self._state.config.steps
        self._is_over = is_last
        if has_budget_shrunk or new_steps >= (_FIRST_STEPS / 4 if self._has_judged_scale and not is_last else 1):
            self.review()
        self._experience.drop_partial_episodes()  # the next call may reset the environments

    def _budget(self) -> int:
        """Return the step at which training is taken to end. A script that trains in pieces does not tell."""
        config = self._state.config
        is_in_pieces = config.script and config.steps != self._first_budget and not self._is_over
        return max(config.steps, self._history_start + _BUDGET_OF_PIECES) if is_in_pieces else config.steps

    def review(self) -> None:
        """End the stretch, run every check, and plan the next stretch."""
        state = self._state
        step = self._last_review = state.steps
        experience = self._experience
        stretch = experience.end_stretch()
        if len(stretch) >= min(len(self._last_stretch), self._stretch_length // 2):
            self._last_stretch = stretch
        if not experience.rewards.count:
            return
        scaling = self._scaling()
        self._check_scale(step, scaling)
        self._check_episodes(step)
        histograms = [sum(each) / len(each) for each in zip(*(each.histograms for each in self._windows), strict=True)]
        arguments = step, state.model, experience, self._last_stretch, scaling, histograms, self._keymap()
        if diagnosis := self._link.boundary.call(Part.DIAGNOSIS, describe_learning, *arguments):
            self._link.emit(diagnosis)
        self._stretch_length = self._longest_stretch()
        self._next_stretch = step + self._steps_to_skip(step - self._first_step)

    def _steps_to_skip(self, seen: int) -> int:
        """Return the gap before the next stretch. With many environments a stretch is long, and so is the gap."""
        if seen < _FIRST_STEPS:
            return 0
        budget = self._state.config.steps
        stretch = self._stretch_length * self._state.model.env.num_envs
        spacing = max(min(seen // 2, budget // _REVIEWS_PER_RUN, _WIDEST_SPACING), _FIRST_STEPS)
        return int(max(spacing, min(2 * stretch, budget // 8)) - stretch)

    def _longest_stretch(self) -> int:
        return 128 if self._experience.is_large else min(_STRETCH_ROWS // self._experience.recorded_envs, 512)

    def _scaling(self) -> scale_checks.Scaling:
        model = self._state.model
        normalizer = self._normalizer
        keys: list[str | None] = []
        if normalizer and normalizer.norm_obs:
            statistics = normalizer.obs_rms if isinstance(normalizer.obs_rms, dict) else {None: normalizer.obs_rms}
            keys = [key for key, each in statistics.items() if each.count > 1]  # frozen fresh ones only clip
        is_own = any(not type(each).__module__.startswith(_LIBRARIES) for each in model.policy.modules())
        stored = getattr(getattr(model, "rollout_buffer", None), "observations", None)
        arrays = stored.values() if isinstance(stored, dict) else [] if stored is None else [stored]
        return scale_checks.Scaling(
            keys,
            bool(normalizer and normalizer.norm_reward),
            is_own or self._state.config.algorithm.normalizes_input,
            getattr(model.policy, "normalize_images", True),
            any(np.dtype(each.dtype).kind in "iu" for each in arrays),
        )

    def _check_scale(self, step: int, scaling: scale_checks.Scaling) -> None:
        """Report a wrong scale only from the first steps: what a diverged policy meets later is no cause."""
        experience = self._experience
        config = self._state.config
        parts = experience.observations
        observations = scale_checks.observation_scale(step, parts, scaling, config)
        last = experience.recent[-1].last_observation if experience.recent else None
        if last is not None and not self._normalizer:  # SB3 passes on only this observation as it came
            observations = scale_checks.cut_by_dtype(step, parts, last) or observations
        found = {
            Code.OBSERVATION_SCALE: observations,
            Code.REWARD_SCALE: scale_checks.reward_scale(step, experience.rewards, scaling, config),
        }
        is_early = not self._has_judged_scale or step - self._first_step <= _SCALE_STEPS
        for code, finding in found.items():
            if is_early or not finding:
                self._update(code, finding)
        self._has_judged_scale = True

    def _check_same_episode(self, step: int) -> None:
        starts = self._experience.starts
        if not self._state.envs.has_single_envs or not all(same_observation(starts[0], each) for each in starts[1:]):
            self._looks = _LOOKS_AT_GENERATORS
            return
        generator = self._state.envs.call("reseeded_generator")
        self._looks = min(self._looks + 1, _LOOKS_AT_GENERATORS - (len(starts) < FIRST_STARTS))
        if generator and self._looks == _LOOKS_AT_GENERATORS:
            self._reporter.report(catalogue.same_episode(step, generator))

    def _check_episodes(self, step: int) -> None:
        state = self._state
        experience = self._experience
        history = experience.history()
        recent = experience.recent
        stretch = self._last_stretch
        if finding := episode_checks.swapped_ends(step, history):
            self._reporter.report(finding)
        # The last observations are normalised already, and the stretch is not.
        if not self._normalizer and (finding := episode_checks.truncated_by_state(step, recent, stretch)):
            self._reporter.report(finding)
        # Only the first episodes show the delay: later, an agent that cannot see a reward has stopped earning it.
        if len(history) < 200 or step - self._first_step <= _SCALE_STEPS:
            delay = episode_checks.reward_delay(recent)
            if delay and (finding := episode_checks.short_horizon(step, float(state.model.gamma), delay)):
                self._reporter.report(finding)
        is_taught = state.config.teach.guided or state.config.teach.episodes or state.config.teach.controller
        began_untrained = self._began_untrained and not is_taught
        course = progress_checks.Course(history, step, self._history_start, self._budget(), began_untrained)
        if course.is_long_enough:
            self._check_progress(course)

    def _check_progress(self, course: progress_checks.Course) -> None:
        recent = self._experience.recent
        early = episode_checks.ends_early(course.step, course.first, course.latest, recent)
        # Many agents pass through a time of failing fast.
        self._update(Code.ENDS_EARLY, early if course.share_done >= 0.25 else None)
        self.reaches_its_goal = not early and progress_checks.reaches_its_goal(course)
        if Code.ENDS_EARLY not in self._reporter.active_codes:
            if finding := progress_checks.reward_mismatch(course, self._reward_terms.paying_term):
                self._reporter.report(finding)
            elif np.nan_to_num(course.latest["success"]).mean() >= 0.8:
                self._reporter.clear(Code.REWARD_MISMATCH)
        if finding := progress_checks.forgetting(course, partial(list_checkpoints, self._folder)):
            self._reporter.report(finding)
        elif progress_checks.has_recovered(course):
            self._reporter.clear(Code.FORGETTING)
        if course.steps_taken < _FEWEST_ROLLOUTS * Budget.of(self._state.config).rollout:
            return
        if Code.NOT_IMPROVING not in self._reporter.active_codes:
            predictability = cache(lambda: None if self._experience.is_large else predictability_of(self._last_stretch))
            signs = self.update_values | (self._windows[-1].scalars if self._windows else {})
            if finding := progress_checks.not_improving(course, predictability, signs):
                self._reporter.report(finding)
        elif progress_checks.is_improving(course):
            self._reporter.clear(Code.NOT_IMPROVING)

    def _update(self, code: Code, finding: Finding | None) -> None:
        if finding:
            self._reporter.report(finding)
        else:
            self._reporter.clear(code)
