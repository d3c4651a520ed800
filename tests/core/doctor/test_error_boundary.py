"""An error in any part of Reins is reported, and the run ends with the weights of plain SB3."""

import errno
import pkgutil
from functools import cache

import pytest
import torch
from scripted import run
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from terminal import status_of
from toy_envs import GlobalRandomEnv
from user_scripts import python, reins, write_script

from sb3_reins.core.doctor import error_boundary
from sb3_reins.core.doctor.error_boundary import Part
from sb3_reins.core.protocol.commands import Evaluate, Request, Subscribe
from sb3_reins.core.runs.status import load_status
from sb3_reins.core.training.checkpoint import save

HYPERPARAMS = {"n_steps": 32, "batch_size": 32, "n_epochs": 1}
SETTINGS = {"env": "toy_envs:GlobalRandomEnv", "steps": 128, "seed": 3, "hyperparams": HYPERPARAMS}
# A function that each part cannot do without, below `sb3_reins.core`.
FUNCTIONS = [
    (Part.SOURCE_COPY, "training.keep_source:store_copy"),
    (Part.DESCRIPTION, "envs.shared_variables:SharedVariables.snapshot"),
    (Part.SETTINGS_CHECKS, "training.train:check_config"),
    (Part.STEP_CHECKS, "doctor.watch_steps:StepChecks.check"),
    (Part.LEARNING_CHECKS, "doctor.watch_learning:TrainingChecks.updated"),
    (Part.LEARNING_CHECKS, "doctor.watch_learning:TrainingChecks.episode_ended"),
    (Part.LEARNING_CHECKS, "doctor.watch_learning:TrainingChecks.evaluated"),
    (Part.LEARNING_CHECKS, "training.monitoring.step_monitor:what_is_not_finite"),
    (Part.LEARNING_REVIEW, "training.monitoring.learning_review:Experience"),
    (Part.LEARNING_REVIEW, "doctor.learning.experience:Experience.end_stretch"),
    (Part.DIAGNOSIS, "training.monitoring.describe_learning:_estimates"),
    (Part.EPISODES, "training.monitoring.metrics_writer:MetricsKVWriter.episode"),
    (Part.STEP_STATISTICS, "training.monitoring.step_stats:StepStats.observe"),
    (Part.STEP_STATISTICS, "training.monitoring.step_stats:StepStats.read"),
    (Part.TIME_SHARES, "training.monitoring.time_report:TimeReport.report"),
    (Part.METRICS, "training.monitoring.metrics_writer:MetricsKVWriter._report_update"),
    (Part.TENSORBOARD, "training.monitoring.tensorboard_writer:TensorBoardWriter.write"),
    (Part.EVALUATION, "training.eval_checkpoint_schedule:second_env"),
    (Part.EVALUATION, "training.evaluation:Evaluation.scalars"),
    (Part.RECORDING, "training.recording.collector:_flattened"),
    (Part.RECORDING, "training.recording.recorder:policy_arrays"),
    (Part.FRAMES, "training.vec_env.wrapper:ReinsWrapper.frame"),
    (Part.POLICY_COPIES, "training.monitoring.policy_sync:PolicyCopy"),
    (Part.TEACHING, "training.imitation.learner:ImitationLearner.teach"),
    (Part.TAKEOVER, "training.vec_env.wrapper:ReinsWrapper.keymap"),
    (Part.SPEEDUPS, "training.speedups:FastUpdate"),
    (Part.COMMANDS, "supervisor.file_channel:CommandFiles.collect"),
    (Part.EVENTS, "supervisor.supervisor:Supervisor._list_checkpoints"),
    (Part.STATUS, "supervisor.supervisor:SpeedMeter.sample"),
    (Part.RUN_FILES, "runs.metrics:MetricWriter.flush"),
    (Part.RUN_FILES, "training.evaluation:Evaluator.save"),
    (Part.PROVENANCE, "supervisor.run_writer:RunWriter.add_provenance"),
    (Part.CLIENTS, "supervisor.supervisor:Supervisor._add_new_listeners"),
    (Part.NOTIFICATIONS, "supervisor.notifications:Notifier.observe"),
    (Part.WATCHDOG, "supervisor.watchdog:Watchdog._tick"),
    (Part.USAGE, "supervisor.resource_usage:UsageMeter._sample_loop"),
]
FUNCTIONS_OF_SCRIPTS = [
    (Part.SCRIPT_SETTINGS, "scripts.infer_config:_hyperparams"),
    (Part.SCRIPT_CHECKS, "scripts.learn_checks:LearnChecks.update_ended"),
    (Part.SCRIPT, "scripts.combine_learn_calls:Engine"),
]


@pytest.fixture
def break_function(monkeypatch):
    def break_function(name, error=None):
        def fail(*arguments, **keywords):
            calls.append(name)
            raise error or ZeroDivisionError("injected")

        calls = []
        fail.__code__ = fail.__code__.replace(co_filename=error_boundary.__file__)  # or it would be the user's error
        owner, _, function = name.replace(":", ".").rpartition(".")
        monkeypatch.setattr(pkgutil.resolve_name(f"sb3_reins.core.{owner}"), function, fail)
        return calls

    return break_function


@cache
def plain_weights():
    torch.set_num_threads(1)
    model = PPO("MlpPolicy", make_vec_env(GlobalRandomEnv, seed=3), seed=3, device="cpu", **HYPERPARAMS)
    return model.learn(128).policy.state_dict()


def assert_saved_as_plain_sb3(training):
    saved = PPO.load(training.folder.final / "model.zip", device="cpu")
    torch.testing.assert_close(saved.policy.state_dict(), plain_weights(), rtol=0, atol=0)


def test_every_part_is_broken_by_some_test():
    assert {part for part, _ in FUNCTIONS + FUNCTIONS_OF_SCRIPTS} == set(Part)


@pytest.mark.parametrize(("part", "function"), FUNCTIONS, ids=[function for _, function in FUNCTIONS])
def test_a_part_that_fails_is_reported_and_changes_no_weight(part, function, break_function):
    def watch(training):
        yield Subscribe(True, wants_policy=True)
        yield from training.until_step(100)
        while not calls and part is Part.WATCHDOG:  # it goes by the clock
            training.link.urgent.wait(0.05)

    calls = break_function(function)
    training = run(watch, eval__every=64, eval__episodes=1, checkpoint__every=64, **SETTINGS)
    stored = load_status(training.folder.status)
    (finding,) = (each for each in stored.findings if each.code == "internal-error")
    assert (stored.state, finding.severity) == ("finished", "warning")
    assert f"Reins has failed at {part.value}" in finding.message
    assert "in fail\n" in finding.detail
    assert_saved_as_plain_sb3(training)


@pytest.mark.long
@pytest.mark.parametrize(("part", "function"), FUNCTIONS_OF_SCRIPTS, ids=lambda each: each.partition(":")[2])
def test_a_script_outlasts_a_failure_to_follow_it(part, function, tmp_path):
    module, _, name = function.partition(":")
    script = write_script(
        tmp_path,
        f"""
        if module := sys.modules.get("sb3_reins.core.{module}"):
            module.{name} = lambda *arguments: 1 / 0
        print(digest(small().learn(128)))
        """,
    )
    watched = reins("run", "--out", tmp_path / "run", script)
    assert (watched.stdout, watched.returncode) == (python(script).stdout, 0), watched.stderr
    (finding,) = status_of(tmp_path / "run").findings
    assert f"Reins has failed at {part.value}" in finding.message


def test_an_evaluation_environment_that_raises_is_the_users_error_and_stops_evaluations_until_one_works():
    def ask_again(training):
        yield from training.until_step(100)
        yield Request("again", Evaluate())

    settings = SETTINGS | {"env": "toy_envs:Faulty", "eval": {"every": 32, "env_kwargs": {"raises_at": 1}}}
    training = run(ask_again, **settings)
    (finding,) = training.status.findings
    assert (finding.code, finding.severity, finding.step) == ("exception", "warning", 32)
    assert "without evaluations" in finding.message
    assert "waypoint <17>" in finding.message
    assert training.steps_of("eval/mean_reward") == [100, 128]


def test_a_checkpoint_that_fails_for_a_while_is_left_out(break_function, monkeypatch):
    original = save.write_snapshot

    def fail_in_the_middle(training):
        yield from training.until_step(40)
        break_function("training.checkpoint.save:write_snapshot", OSError(errno.ESTALE, "Stale file handle"))
        yield from training.until_step(70)
        monkeypatch.setattr(save, "write_snapshot", original)

    training = run(fail_in_the_middle, checkpoint__every=32, checkpoint__keep=9, **SETTINGS)
    assert training.findings["cannot-save"].cleared
    assert {each.step for each in training.checkpoints} == {0, 32, 96, 128}
    assert_saved_as_plain_sb3(training)
