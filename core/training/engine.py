"""Runs a model's own `learn()`, and does what the person asks at the points where that is safe."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from ..config.budget import Budget
from ..config.spec import RunConfig
from ..display import counted, format_value
from ..envs.tap import Handling
from ..runs import marks
from ..runs.folder import RunFolder
from ..runs.status import Pace, Phase, State
from .camera import Camera
from .controls import Controls
from .driver import Driver
from .evaluation import Evaluator
from .hooks import Interrupt, instrumented
from .link import Link
from .milestones import Milestones
from .pacing import Pacer
from .recorder import Recorder
from .takeover import Takeover
from .transitions import save_transitions

_IDLE_WAIT = 0.1


class Engine:
    """Works on any model whose environments are wrapped in a `Tap`; it implements `hooks.Hooks`."""

    def __init__(
        self,
        model: BaseAlgorithm,
        config: RunConfig,
        folder: RunFolder,
        link: Link,
        make_eval_env: Callable[[], VecEnv],
    ) -> None:
        assert model.env is not None
        self._model = model
        self._folder = folder
        self._link = link
        self._progress = link.progress
        self._budget = Budget.of(config)
        self._off_policy = isinstance(model, OffPolicyAlgorithm)
        self._handling: Handling = model.env.env_method("reins_handling", indices=[0])[0]
        self._controls = Controls(link)
        self._pacer = Pacer(self._handling.steps_per_second)
        self._camera = Camera(model.env, link)
        self._recorder = Recorder(link, folder.path, report_every_update=config.algo == "ppo", budget=config.steps)
        self._evaluator = Evaluator(model, make_eval_env, config.eval)
        self._milestones = Milestones(model, config, folder, link, self._recorder, self._evaluator, self._attend)
        self._driver: Driver | None = None
        self._unstored: dict[str, Any] | None = None
        self._episode_touched = False
        self._evaluating_while_paused = False
        self._update_step = 0
        self._stopped = False

    def learn(self) -> State:
        """Trains until the budget is spent or Stop, and saves `final/`."""
        self._model.set_logger(Logger(None, [self._recorder]))
        self._link.emit(self._handling.keymap)
        with closing(self._recorder):
            with instrumented(self._model, self):
                self._model.learn(self._budget.asked)
            if not self._stopped:
                with suppress(Interrupt):
                    self._milestones.reach_boundary(last=True)
                    self._attend(between_rollouts=True)
            if self._recorder.last_dump < self._model.num_timesteps:
                self._model.dump_logs()
        self._milestones.save_final()
        if self._controls.watching:
            self._camera.shoot()
        return State.STOPPED if self._stopped else State.FINISHED

    def rescue(self) -> None:
        self._milestones.rescue()

    def close(self) -> None:
        self._evaluator.close()

    def before_rollout(self) -> None:
        if self._stopped:
            raise Interrupt
        self._progress.phase = self._collecting_phase()
        self._milestones.reach_boundary()
        self._attend(between_rollouts=True)
        if self._model.num_timesteps >= self._budget.asked:
            raise Interrupt  # a person has driven the rest of the budget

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
        self._progress.phase = Phase.UPDATING
        self._update_step = self._model.num_timesteps

    def before_minibatch(self) -> None:
        self._attend()
        self._milestones.weights_changing()

    def after_update(self) -> None:
        self._recorder.update_done(self._update_step, self._model.logger)

    def _attend(self, *, between_rollouts: bool = False, paced: bool = False) -> None:
        """Serves the person's wishes, and returns when the agent may go on. An evaluation calls it too."""
        controls, phase = self._controls, self._progress.phase
        try:
            while True:
                controls.read()
                if self._driver and not (controls.takeover and self._budget_left()):
                    self._hand_back()
                elif controls.checkpoint_deadline is not None and self._may_save(between_rollouts):
                    controls.checkpoint_deadline = None
                    self._milestones.save_by_hand()
                elif controls.stopping:
                    self._stopped = True
                    raise Interrupt
                elif controls.takeover and not self._driver:
                    self._take_over()
                elif controls.evaluation_wanted and not (self._driver or self._milestones.evaluating):
                    self._evaluate_now()
                elif controls.holding and (self._driver or not self._evaluating_while_paused):
                    self._hold()
                elif self._driver:
                    self._drive(self._driver)
                elif paced and not controls.paused and (wait := self._pacer.wait_time(controls.pace)) > 0:
                    self._progress.phase = phase
                    controls.wait(wait)
                else:
                    return
        finally:
            self._progress.phase = phase
            if self._driver:
                self._hand_back()

    def _may_save(self, between_rollouts: bool) -> bool:
        controls = self._controls
        boundary_is_far = controls.paused or controls.stopping or controls.takeover or controls.pace is not Pace.MAX
        return bool(between_rollouts or boundary_is_far) or time.monotonic() >= (controls.checkpoint_deadline or 0)

    def _evaluate_now(self) -> None:
        self._evaluating_while_paused = self._controls.paused
        try:
            self._milestones.evaluate(announce=True)
        finally:
            self._controls.evaluation_wanted = self._evaluating_while_paused = False

    def _hold(self) -> None:
        if self._driver:
            self._driver.hold()
            self._progress.countdown = 0
        if self._controls.watching:
            self._camera.shoot()
        self._progress.phase = Phase.PAUSED
        self._controls.wait(_IDLE_WAIT)

    def _take_over(self) -> None:
        if not self._budget_left():
            self._controls.end_takeover()
            self._link.notify("The run's budget is spent, so there are no steps left to drive")
            return
        takeover = Takeover(self._model, self._unstored, partial(save_transitions, self._folder.takeovers))
        keymap = self._handling.keymap
        self._driver = Driver(takeover, self._controls, keymap, self._pacer, self._camera, self._after_person_step)
        self._controls.keyboard.forget_presses()
        self._link.mark(marks.TAKEOVER)
        self._link.notify(f"You have the keys from step {self._model.num_timesteps:,}")

    def _drive(self, driver: Driver) -> None:
        self._progress.phase, self._progress.countdown = Phase.TAKEOVER, driver.countdown
        driver.advance()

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
        self._episode_touched = True
        self._count_step()
        if last_info is not None:
            if episode := last_info.get("episode"):
                self._link.notify(
                    f"Your episode scored {format_value(episode['r'])} in {counted(episode['l'], 'step')}"
                )
            self._end_episode(last_info, first_env=True)

    def _count_step(self) -> None:
        progress = self._progress
        progress.total_steps = self._budget.total(self._model.num_timesteps, progress.person_steps)
        progress.steps = self._model.num_timesteps
        self._controls.count_step()
        self._camera.scene_changed()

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
        warming_up = self._model.num_timesteps < getattr(self._model, "learning_starts", 0)
        return Phase.WARMING_UP if warming_up else Phase.COLLECTING
