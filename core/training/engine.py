"""Runs a model's own `learn()`, and does what the person asks at the points where that is safe."""

from collections.abc import Callable, Collection
from contextlib import closing, suppress
from functools import partial
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from ..config.budget import Budget
from ..config.changes import changed_live, describe_changes
from ..config.spec import RunConfig, Settings
from ..display import counted, format_value
from ..envs.tap import Handling
from ..runs import marks
from ..runs.folder import RunFolder
from ..runs.status import Finding, Pace, Phase, State
from .actions import checked_action, mask_allows
from .camera import Camera
from .commands import TakeOver
from .controls import Controls
from .disk import disk_finding, is_full_disk
from .driver import Driver
from .evaluation import Evaluator
from .hooks import Interrupt, instrumented
from .link import Link
from .milestones import Milestones
from .pacing import Pacer
from .randomness import capture_random_state
from .recorder import Recorder
from .snapshot import Moment
from .takeover import Takeover
from .transitions import Transition, save_transitions
from .tuning import retune

_IDLE_WAIT = 0.1


class Engine:
    """Works on any model whose environments have a `Tap`. It is both `hooks.Hooks` and `milestones.Trainer`.

    `counters` are those of the checkpoint that the model was restored from.
    """

    def __init__(
        self,
        model: BaseAlgorithm,
        config: RunConfig,
        folder: RunFolder,
        link: Link,
        make_eval_env: Callable[[], VecEnv],
        counters: dict[str, int],
    ) -> None:
        assert model.env is not None
        self.config = config
        self._model, self._env, self._folder, self._link = model, model.env, folder, link
        self._progress = link.progress
        self._budget = Budget.of(config)
        self._off_policy = not config.algorithm.on_policy
        self._handling: Handling = model.env.env_method("reins_handling", indices=[0])[0]
        check_action = partial(checked_action, env=model.env, masked=config.algorithm.uses_masks)
        self._controls = Controls(link, self._change, check_action)
        self._pacer = Pacer(self._handling.steps_per_second)
        self._camera = Camera(model.env, link)
        self._recorder = Recorder(
            link,
            folder.path,
            report_every_update=not self._off_policy and config.algo != "a2c",
            budget=config.steps,
            first_step=model.num_timesteps,
        )
        self._evaluator = Evaluator(model, make_eval_env, config)
        self._milestones = Milestones(model, self, folder, link, self._recorder, self._evaluator)
        self._driver: Driver | None = None
        self._unstored: dict[str, Any] | None = None
        self._between_rollouts = True
        self._env_problem: str | None = None
        self._evaluating_while_paused = False
        self._stopped = False
        self._update_step = 0
        self._outside_rollouts = model.num_timesteps
        self._episode_touched = bool(counters.get("episode_touched"))
        self._refill_until = counters.get("refill_until", 0)
        self._progress.person_steps = counters.get("person_steps", 0)
        self._publish_steps()

    def learn(self) -> State:
        """Trains until the budget is spent or Stop, and saves `final/`."""
        model = self._model
        model.set_logger(Logger(None, [self._recorder]))
        self._link.emit(self._handling.keymap)
        with closing(self._recorder):
            with instrumented(model, self):
                model.learn(self.config.steps - model.num_timesteps, reset_num_timesteps=False)
            if self._recorder.last_dump < model.num_timesteps:
                model.dump_logs()
        self._milestones.save_final()
        if self._controls.watching:
            self._camera.shoot()
        self._controls.answer()
        return State.STOPPED if self._stopped else State.FINISHED

    def adopt(self, config: RunConfig, keys_given: Collection[str]) -> None:
        """Takes over new values of the live settings."""
        self.config = retune(self._model, self.config, config, keys_given)
        self._budget = Budget.of(self.config)
        self._publish_steps()
        self._link.emit(self.config)
        step = self._model.num_timesteps
        is_learning = step >= self.config.steps or self._model.lr_schedule(1 - step / self.config.steps) > 0
        message = "The learning rate has run down to 0, so the agent learns nothing more. Set a new learning_rate."
        self._link.emit(Finding("learning-rate-zero", "warning", step, message, cleared=is_learning))

    def rescue(self) -> None:
        self._env_problem = "it had raised an exception"
        self._milestones.rescue()

    def close(self) -> None:
        self._evaluator.close()

    def before_rollout(self) -> None:
        if self._stopped:
            raise Interrupt
        self._between_rollouts = True
        self._progress.phase = self._collecting_phase()
        self._milestones.reach_boundary(last=self._model.num_timesteps >= self.config.steps)
        self._attend()
        if self._model.num_timesteps >= self.config.steps:
            raise Interrupt
        self._between_rollouts = False

    def before_action(self) -> None:
        self._attend(paced=True)
        self._progress.phase = self._collecting_phase()

    def after_step(self, step: dict[str, Any]) -> None:
        self._count_step()
        self._pacer.count_step(self._controls.pace)
        for index, done in enumerate(step["dones"]):
            if done:
                self._end_episode(step["infos"][index], first_env=index == 0)
        if self._controls.watching:
            self._camera.glance(full_speed=self._controls.pace is Pace.MAX)
        if not self._off_policy:
            self._unstored = step
            self._attend(paced=True)
            self._unstored = None

    def before_update(self) -> None:
        if self._model.num_timesteps < self._refill_until:
            raise Interrupt
        self._progress.phase = Phase.UPDATING
        self._update_step = self._model.num_timesteps

    def before_minibatch(self) -> None:
        self._attend()
        self._milestones.weights_changing()

    def after_update(self) -> None:
        self._recorder.update_done(self._update_step, self._model.logger)

    def during_evaluation(self) -> None:
        self._attend()

    def moment(self) -> Moment:
        driven = "a person was driving it" if self._driver and self._driver.takeover.steps else None
        counters = {
            "person_steps": self._progress.person_steps,
            "episode_touched": self._episode_touched,
            "refill_until": self._refill_until,
        }
        random_state = self._evaluator.training_random_state or capture_random_state()
        return Moment(self._between_rollouts, self._env_problem or driven, self._unstored, random_state, counters)

    def write_patiently(self, write: Callable[[], None]) -> None:
        """Pauses while the disk refuses: ending the run would throw away the very model that cannot be saved."""
        controls, phase = self._controls, self._progress.phase
        while True:
            try:
                write()
                return
            except OSError as error:
                nothing_to_lose = not self._model.num_timesteps and not is_full_disk(error)
                if nothing_to_lose or controls.stop_deadline:
                    raise
                self._link.emit(disk_finding(self._model.num_timesteps, error), urgent=True)
            controls.pause()
            self._progress.phase = Phase.PAUSED
            while controls.paused and not controls.stop_deadline:
                controls.wait(_IDLE_WAIT)
            self._progress.phase = phase
            if controls.stop_deadline:
                with suppress(OSError):  # `final/` is what matters now
                    write()
                return

    def _attend(self, *, paced: bool = False) -> None:
        """Serves the person's wishes, and returns when the agent may go on."""
        controls, phase = self._controls, self._progress.phase
        try:
            while True:
                controls.read()
                if self._driver and (controls.stop_deadline or not (controls.takeover and self._budget_left())):
                    self._hand_back()
                    if controls.stop_deadline:
                        controls.pause()  # no more steps, after the person's last
                elif controls.checkpoint_deadline and self._is_time(controls.checkpoint_deadline):
                    self._milestones.save_by_hand()
                    controls.checkpoint_deadline = None
                elif controls.stop_deadline and self._is_time(controls.stop_deadline):
                    self._stopped = True
                    raise Interrupt
                elif controls.takeover and not self._driver:
                    self._take_over()
                elif controls.evaluation_wanted and not (self._driver or self._milestones.evaluating):
                    self._evaluate_now()
                elif controls.holding and (self._driver or not self._evaluating_while_paused):
                    self._hold()
                elif self._driver:
                    self._progress.phase, self._progress.countdown = Phase.TAKEOVER, self._driver.countdown
                    self._driver.advance()
                elif paced and not controls.paused and (wait := self._pacer.wait_time(controls.pace)) > 0:
                    self._progress.phase = phase
                    controls.wait(wait)
                else:
                    break
        finally:
            self._progress.phase = phase
            if self._driver:
                self._hand_back()
        controls.answer()

    def _is_time(self, deadline: float) -> bool:
        earliest = min(deadline, self._controls.stop_deadline or deadline)
        return self._between_rollouts or self._milestones.evaluating or self._controls.cannot_wait(earliest)

    def _change(self, settings: Settings) -> None:
        before, after = self.config, changed_live(self.config, settings)
        self.adopt(after, settings)
        if changes := describe_changes(before, after, settings):
            self._link.mark(marks.CHANGE, changes)
            self._link.notify(f"Changed at step {self._model.num_timesteps:,}: {changes}")

    def _evaluate_now(self) -> None:
        self._evaluating_while_paused = self._controls.paused
        try:
            self._milestones.evaluate(announce=True)
        finally:
            self._evaluating_while_paused = False
        self._controls.evaluation_wanted = False

    def _hold(self) -> None:
        if self._driver:
            self._driver.hold()
            self._progress.countdown = 0
        if self._controls.watching:
            self._camera.shoot()
        self._progress.phase = Phase.PAUSED
        self._controls.wait(_IDLE_WAIT)

    def _take_over(self) -> None:
        controls = self._controls
        if not self._budget_left():
            controls.end_takeover()
            controls.refuse(TakeOver, "The run's budget is spent, so there are no steps left to drive")
            return
        is_allowed = partial(mask_allows, self._env) if self.config.algorithm.uses_masks else lambda _: True
        takeover = Takeover(self._model, self._unstored, self._keep_transitions)
        keymap = self._handling.keymap
        self._driver = Driver(
            takeover, controls, keymap, is_allowed, self._pacer, self._camera, self._after_person_step
        )
        controls.keyboard.forget_presses()
        self._link.mark(marks.TAKEOVER)
        self._link.notify(f"You have the keys from step {self._model.num_timesteps:,}")

    def _keep_transitions(self, transitions: list[Transition]) -> None:
        self.write_patiently(partial(save_transitions, self._folder.takeovers, transitions))

    def _hand_back(self) -> None:
        assert self._driver is not None
        takeover, self._driver = self._driver.takeover, None
        self._controls.end_takeover()
        self._progress.countdown = 0
        self._link.mark(marks.HANDBACK)
        takeover.hand_back()
        outcome = "The agent carries on" if self._budget_left() else "The run's budget is spent"
        self._link.notify(f"You drove {counted(takeover.steps, 'step')}. {outcome}")

    def _after_person_step(self, last_info: dict[str, Any] | None) -> None:
        self._progress.person_steps += 1
        self._outside_rollouts += 1
        self._episode_touched = True
        self._count_step()
        if last_info is not None:
            if episode := last_info.get("episode"):
                self._link.notify(
                    f"Your episode scored {format_value(episode['r'])} in {counted(episode['l'], 'step')}"
                )
            self._end_episode(last_info, first_env=True)

    def _count_step(self) -> None:
        self._publish_steps()
        self._controls.count_step()
        self._camera.scene_changed()

    def _publish_steps(self) -> None:
        self._progress.total_steps = self._budget.total(self._model.num_timesteps, self._outside_rollouts)
        self._progress.steps = self._model.num_timesteps

    def _end_episode(self, info: dict[str, Any], *, first_env: bool) -> None:
        touched = first_env and self._episode_touched
        if "episode" in info:
            self._recorder.episode(self._model.num_timesteps, info["episode"], touched=touched)
        if touched:
            # SB3 reads these next, for the agent's means.
            info.pop("episode", None)
            info.pop("is_success", None)
            self._episode_touched = False

    def _budget_left(self) -> bool:
        return self._model.num_timesteps < self._budget.planned

    def _collecting_phase(self) -> Phase:
        first_update = max(getattr(self._model, "learning_starts", 0), self._refill_until)
        return Phase.WARMING_UP if self._model.num_timesteps < first_update else Phase.COLLECTING
