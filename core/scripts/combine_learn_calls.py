"""Combine all of a script's calls of `learn()` into one run."""

import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import SubprocVecEnv

from ..config.changeable_settings import LIVE_KEYS, why_no_evaluation
from ..config.hyperparams import SCHEDULES
from ..config.run_config import HYPERPARAM, SCRIPTED, RunConfig, Settings
from ..doctor.config_checks import check_config
from ..doctor.error_boundary import Part
from ..doctor.error_findings import FindingError
from ..envs.description import EnvDescription
from ..errors import BadInput
from ..findings.finding import Finding
from ..process.signals import instead_of_termination
from ..protocol.commands import Stop
from ..protocol.job import Job
from ..protocol.link import Link, SetupDone
from ..runs import metrics
from ..runs.branching import set_aside_later_checkpoints
from ..runs.status import Phase, State
from ..training.checkpoint.callback_state import callbacks_with_state
from ..training.checkpoint.restore import announce_resume, load_weights, read_snapshot, restore
from ..training.engine import Engine
from ..training.instrument_model import Interrupt
from ..training.live_settings import change_settings
from ..training.shared_state import TrainingState
from ..training.vec_env.builder import why_a_worker_died
from ..training.vec_env.call_env_wrappers import EnvAccess
from ..util.error_log import logging_errors
from .infer_config import config_of
from .record_evaluations import callbacks_recorded
from .script_checks import ScriptChecks

_SECONDS_BETWEEN_FINAL_SAVES = 5.0


def can_follow(model: Any) -> bool:
    """Return whether Reins can attach to the model, which must be an on-policy or off-policy SB3 algorithm."""
    return isinstance(model, OnPolicyAlgorithm | OffPolicyAlgorithm)


class ScriptRun:
    """Attach the engine to each of a script's `learn()` calls in turn, and resume a script from a checkpoint.

    A checkpoint's `script_position` lists the calls before its own: for each, the number of its model and the
    `num_timesteps` at its end. A resume runs the script again and skips those calls.
    """

    def __init__(self, job: Job, link: Link, diagnostics_dir: Path) -> None:
        self._job = job
        self._link = link
        self._diagnostics_dir = diagnostics_dir
        self.engine: Engine | None = None
        self.model: Any = None
        """The model that is inside `learn()`, if any."""
        self._calls: list[tuple[int, int]] = []
        self._last_model: Any = None
        self._model_number = -1
        self._hooks = ExitStack()
        self._last_final_save = -_SECONDS_BETWEEN_FINAL_SAVES
        self._final_is_outdated = False
        self._failure: Finding | None = None
        self._reported: BaseException | None = None
        self._script_position = read_snapshot(job.checkpoint)["counters"] if job.checkpoint else None
        self.checks = ScriptChecks(link)
        link.progress.phase = Phase.SCRIPT

    @property
    def is_stopped(self) -> bool:
        """Return whether the user has stopped the run.

        Between two calls of `learn()` it also reads pending commands, since nothing else does then.
        """
        if self.engine and not self.model:
            self.engine.requests.read()
            self.engine.command_loop.stopped |= bool(self.engine.requests.stop_deadline)
        return bool(self.engine and self.engine.stopped)

    def learn_starts(self, model: Any, total: float, callback: Any) -> None:
        """Attach the engine to a model whose `learn()` is starting, or skip a call that precedes the checkpoint.

        `total` is the value of `model.num_timesteps` at which the call is to end. If attaching fails, the call goes on
        without Reins. Only a resume is ended by that, since the script would otherwise train from the start.
        """
        try:
            self._attach(model, total, callback)
        except Exception as error:
            if self._script_position or isinstance(error, BadInput | FindingError):
                raise
            self._link.boundary.report(Part.SCRIPT, error)
            self._detach()

    def _attach(self, model: Any, total: float, callback: Any) -> None:
        is_new_model = model is not self._last_model
        self.model = model
        self._last_model = model
        self._model_number += is_new_model
        self._clear_failure()
        if self._script_position and len(self._calls) < len(self._script_position["calls"]):
            self._skip(model, total)
            return
        self.checks.guarded(self.checks.note_call, model)
        engine = self.engine
        job = self._job
        boundary = self._link.boundary
        reins = engine.state.config if engine else job.config
        envs = EnvAccess(model.env, reins, self._diagnostics_dir)
        self._hooks.callback(envs.close)
        # The offset turns the model's step count into the run's. A loaded first model keeps its own count.
        offset = self._link.progress.steps - model.num_timesteps if engine or job.continues_at else 0
        offset = self._script_position["offset"] if self._script_position else offset
        config = config_of(model, envs, reins, offset + float(total), boundary)
        if config.eval.every and (problem := why_no_evaluation(config)):
            self._link.notify(problem)
            config = config.changed({"eval.every": 0})
        description = boundary.retry(Part.DESCRIPTION, envs.call, "describe") if envs.has_single_envs else None
        description = description if isinstance(description, EnvDescription) else None
        boundary.retry(Part.DESCRIPTION, envs.track_variables)
        counters = self._restore(model, envs, config, callback) if self._script_position else {}
        state = TrainingState(model, envs, config, description, offset)
        if engine:
            engine.switch_to(state)
        else:
            engine = self.engine = Engine(state, job.folder, self._link, counters)
            engine.on_failure = self.learn_failed
        self._link.emit(config)
        if is_new_model or self._script_position:
            self._set_up_model(engine, description)
        self.checks.guarded(self.checks.learn_starts, engine, total, callback, bool(self._script_position))
        self._script_position = None
        engine.script_position = {"calls": list(self._calls), "offset": offset, "model_number": self._model_number}
        model.logger.output_formats.append(engine.metrics_writer)
        self._hooks.callback(_remove, model.logger.output_formats, engine.metrics_writer)
        self._hooks.enter_context(engine.attached(open_ended=False))
        self._hooks.enter_context(callbacks_recorded(engine))
        if not job.is_guest:
            self._hooks.enter_context(instead_of_termination(lambda: self._link.send(Stop())))

    def learn_ended(self, *, must_save: bool = False) -> None:
        """Detach from a model whose `learn()` has ended normally, and save the final checkpoint.

        A script may call `learn()` in a tight loop, so the save is put off if the last one was recent, unless
        `must_save` is set or the run was stopped.
        """
        engine = self.engine
        if self._script_position:
            self.model.num_timesteps = self._script_position["calls"][len(self._calls)][1]
        elif engine and self.model:
            engine.learning_ended(is_last=False)
            self.checks.guarded(self.checks.learn_ended)
            with suppress(Interrupt):
                self._link.boundary.retry(Part.SCRIPT, engine.after_learning)
            self._final_is_outdated = True
            if must_save or engine.stopped or time.monotonic() - self._last_final_save >= _SECONDS_BETWEEN_FINAL_SAVES:
                self._save_final(engine)
        self._detach()

    def learn_failed(self, error: BaseException) -> None:
        """Report an error in `learn()`, or save after a `KeyboardInterrupt`, and detach from the model.

        The script may still catch the error and continue.
        """
        engine = self.engine
        model = self.model
        if engine and model and isinstance(error, KeyboardInterrupt):
            engine.state.env_problem = "it was interrupted"
            self._save_final(engine)
        elif engine and model:
            if isinstance(error, EOFError | ConnectionError) and isinstance(
                workers := model.env.unwrapped, SubprocVecEnv
            ):
                with logging_errors("The death of a worker could not be explained", Exception):
                    if any(not each.is_alive() for each in workers.processes) or isinstance(error, EOFError):
                        self._link.emit(
                            replace(why_a_worker_died(workers, self._diagnostics_dir), step=engine.state.steps)
                        )
            self._failure = engine.report(error)
            self._reported = error
            self._link.progress.outcome = State.FAILED
        self._detach()

    def record_evaluation(
        self, model: Any, rewards: list[float], lengths: list[int], successes: list[bool | None]
    ) -> None:
        """Record the result of an evaluation that the script has made between two calls of `learn()`."""
        engine = self.engine
        if engine and not self.model and model is engine.state.model and not engine.stopped:
            step = engine.state.steps
            mean = float(np.mean(rewards))
            values = {metrics.EVAL_REWARD: mean, metrics.EVAL_STD: float(np.std(rewards))}
            values[metrics.EVAL_LENGTH] = float(np.mean(lengths))
            if any(each is not None for each in successes):
                values[metrics.EVAL_SUCCESS] = successes.count(True) / len(rewards)
            engine.metrics_writer.record(step, values)
            engine.schedule.note_score(step, values)
            self.checks.guarded(self.checks.evaluated, engine, mean)

    def evaluation_stepped(self, length: int) -> None:
        """Notice an evaluation of the script's that has no end, and let Stop end it. `length` is that of its episode.

        Any other evaluation is left to finish, so that the script's own saving still happens after a stop.
        """
        if self.engine and not self.model:
            if length == self.engine.longest_likely_episode + 1:
                self.checks.guarded(self.checks.evaluation_overruns, length - 1)
            if self.checks.may_never_end and self.is_stopped:
                raise KeyboardInterrupt

    def finish(self, error: BaseException | None) -> State:
        """End the run and return its final state. `error` is the exception that ended the script, if any."""
        if self.model:
            self.learn_failed(error or KeyboardInterrupt())
        engine = self.engine
        is_stopped = isinstance(error, KeyboardInterrupt) or self.is_stopped
        if error and not isinstance(error, KeyboardInterrupt):
            outcome = State.FAILED
            if error is not self._reported:
                self._link.report(error)
        elif self._script_position and not is_stopped:
            outcome = State.FAILED
            self._link.report(BadInput("the script ended before it reached the learn() of the checkpoint"))
        else:
            outcome = State.STOPPED if is_stopped else State.FAILED if self._failure else State.FINISHED
        if engine and outcome is State.FINISHED:
            engine.learning_ended(is_last=True)
            self.checks.guarded(self.checks.script_ended)
        if engine:
            if self._final_is_outdated:
                self._save_final(engine)
            engine.requests.reply()
            engine.metrics_writer.finish()
        self._link.progress.outcome = outcome
        self._link.progress.phase = Phase.CLOSING
        if engine:
            with logging_errors("The evaluation's environment could not be closed", Exception):
                engine.close()
        return outcome

    def _set_up_model(self, engine: Engine, description: EnvDescription | None) -> None:
        """Announce a new or restored model, apply the user's hyperparameters to it, and review its settings."""
        job = self._job
        config = engine.state.config
        settings: Settings = dict(job.overrides)
        if self._script_position:  # a resume keeps the changes made during the run or given with the resume
            kept = (
                key
                for key in LIVE_KEYS
                if key.startswith(HYPERPARAM)
                and (key.removeprefix(HYPERPARAM) not in SCHEDULES or key in job.keys_given)
            )
            earlier = job.config.to_settings()
            settings |= {key: earlier[key] for key in kept if earlier.get(key, SCRIPTED) != SCRIPTED}
        else:
            self._link.notify(f"The script trains {type(self.model).__name__} on {config.env} ({self.model.device})")
        if settings:
            change_settings(engine.state, self._link, settings)
        check = self._link.boundary.call
        for finding in check(Part.SETTINGS_CHECKS, check_config, engine.state.config, description, None) or ():
            self._link.emit(finding)

    def _skip(self, model: Any, total: float) -> None:
        """Make `learn()` return at once, by setting `num_timesteps` to the total that ends its loop."""
        assert self._script_position is not None
        assert self._job.checkpoint is not None
        if self._model_number == self._script_position["model_number"] and (
            not self._calls or self._calls[-1][0] != self._model_number
        ):
            load_weights(model, self._job.checkpoint)  # so that the script does not save an untrained model meanwhile
        model.num_timesteps = max(total, model.num_timesteps)

    def _restore(self, model: Any, envs: EnvAccess, config: RunConfig, callback: Any) -> dict[str, Any]:
        """Load the checkpoint into the script's model, and return the checkpoint's counters."""
        job = self._job
        assert job.checkpoint is not None
        if config.algo != job.checkpoint.config.algo:
            raise BadInput(f"the checkpoint is of {job.checkpoint.config.algo}, but the script trains {config.algo}")
        schedules = {key: value for key, value in job.checkpoint.config.to_settings().items() if key in LIVE_KEYS}
        restored = restore(model, envs, config.changed(schedules), job)
        if names := callbacks_with_state(callback):
            restored.differences.append(f"the script's {' and '.join(names)} may keep state, which starts afresh")
        if model._last_obs is None:
            model._last_obs = model.env.reset()
            model._last_episode_starts = np.ones(model.n_envs, bool)
            if normalizer := model.get_vec_normalize_env():
                model._last_original_obs = normalizer.get_original_obs()
        model._num_timesteps_at_start = model.num_timesteps
        set_aside_later_checkpoints(job.folder, job.first_step)
        self._link.emit(SetupDone())
        announce_resume(
            replace(job, config=job.checkpoint.config),
            self._link,
            f"{config.algorithm.title} in {Path(config.script or '').name}",
            restored,
        )
        return restored.counters

    def _save_final(self, engine: Engine) -> None:
        engine.schedule.save_final()
        self._last_final_save = time.monotonic()
        self._final_is_outdated = False

    def _clear_failure(self) -> None:
        if self._failure:
            self._link.emit(replace(self._failure, cleared=True))
        self._failure = self._link.progress.outcome = None

    def _detach(self) -> None:
        self._hooks.close()
        if self.model:
            self._calls.append((self._model_number, self.model.num_timesteps))
        if self.engine:
            self.engine.state.env_problem = "the script had it"
        self.model = None
        self._link.progress.phase = Phase.SCRIPT


def _remove(writers: list[Any], ours: Any) -> None:
    writers[:] = [each for each in writers if each is not ours]
