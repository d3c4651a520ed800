import numpy as np
import pytest
import torch
from scripted import resume, run
from stable_baselines3 import SAC

from sb3_reins.core.protocol.commands import ChangeSettings, Pause, Request, Resume, Stop
from sb3_reins.core.runs.plot_marks import read_marks
from sb3_reins.core.runs.read_whole_run import read_config
from sb3_reins.core.runs.status import Phase

PPO = {"env": "CartPole-v1", "steps": 192, "n_steps": 16, "batch_size": 16, "n_epochs": 2}
OFF = {"steps": 192, "learning_starts": 16, "batch_size": 8, "policy_kwargs": {"net_arch": [8]}}
DQN = OFF | {"env": "CartPole-v1", "algo": "dqn"}
SOFT = OFF | {"env": "Pendulum-v1", "algo": "sac"}
TD3 = SOFT | {"algo": "td3", "n_envs": 2}


def change_at(step, changes, *then):
    def script(training):
        yield from training.until_step(step)
        yield ChangeSettings({f"hyperparams.{key}" if "." not in key else key: value for key, value in changes.items()})
        for command in then:
            yield from training.until_step(step + 30)
            yield command

    return script


@pytest.mark.parametrize(
    ("settings", "changes"),
    [
        (PPO, {"learning_rate": 0.01}),
        (PPO, {"ent_coef": 0.5}),
        (PPO | {"learning_rate": 0.01}, {"clip_range": 0.001}),
        (DQN, {"exploration_final_eps": 0.9}),
        (SOFT, {"ent_coef": 0.01}),
        (SOFT, {"learning_rate": "lin_0.01"}),
        (TD3, {"noise_type": "ornstein-uhlenbeck", "noise_std": 0.5}),
    ],
    ids=lambda each: "-".join(each) if "env" not in each else each.get("algo", "ppo"),
)
def test_a_change_takes_effect_is_marked_and_survives_a_resume(settings, changes):
    from_the_start = run(**settings | changes)
    at_step_0 = run(change_at(0, changes), **settings)
    torch.testing.assert_close(at_step_0.weights, from_the_start.weights, rtol=0, atol=0)

    unchanged = run(**settings)
    changed = run(change_at(64, changes), **settings)
    assert not all(map(torch.equal, unchanged.weights.values(), changed.weights.values()))
    (mark,) = read_marks(changed.folder.marks)
    assert (mark.kind, mark.step) == ("change", 64)
    assert all(f"to {value}" in mark.text for value in changes.values())
    assert changes.items() <= read_config(changed.folder).hyperparams.items()

    resumed = resume(run(change_at(64, changes, Stop()), expect="stopped", **settings))
    torch.testing.assert_close(resumed.weights, changed.weights, rtol=0, atol=0)


def test_a_change_made_after_the_last_checkpoint_survives():
    earlier = run(change_at(80, {"learning_rate": 0.01}), checkpoint__every=64, **PPO)
    rates = resume(earlier, checkpoint="64").metrics["train/learning_rate"]["value"]
    assert rates.tolist() == [3e-4] * 4 + [0.01] * 8


def test_fixing_the_entropy_weight_in_mid_update_leaves_a_model_that_loads_and_stops():
    def script(training):
        yield from training.until_phase(Phase.UPDATING)
        yield from (ChangeSettings({"hyperparams.ent_coef": 0.2}), None)
        yield from training.until_phase(Phase.COLLECTING)
        yield from training.until_phase(Phase.UPDATING)
        yield from (Pause(), Stop())

    saved = SAC.load(run(script, expect="stopped", **SOFT).folder.final / "model.zip")
    assert (saved.ent_coef_optimizer, saved.ent_coef_tensor.item()) == (None, pytest.approx(0.2))


def test_intervals_change():
    changes = {"eval.every": 48, "checkpoint.every": 80}
    training = run(change_at(50, changes), eval__episodes=1, **PPO)
    assert training.steps_of("eval/mean_reward") == [96, 144, 192]
    assert [each.step for each in training.checkpoints if each.kind == "periodic"] == [0, 80, 160]


def test_a_budget_that_is_spent_ends_the_run_cleanly():
    def script(training):
        yield from training.until_step(70)
        yield ChangeSettings({"steps": 10})

    training = run(script, learning_rate="lin_1e-3", **PPO)
    assert training.status.steps == training.status.total_steps == 80
    assert np.all(training.metrics["train/learning_rate"]["value"] >= 0)


@pytest.mark.parametrize(
    ("changes", "refusal"),
    [
        ({"hyperparams.gamma": 0.5}, "cannot change while the run trains"),
        ({"hyperparams.learning_rate": -1}, "must be above 0"),
        ({"hyperparams.lerning_rate": 1}, "Did you mean learning_rate"),
    ],
)
def test_a_bad_change_is_refused_and_changes_nothing(changes, refusal):
    training = run(lambda _: iter([Request("t", ChangeSettings({"steps": 16, **changes})), Resume()]), **PPO)
    (reply,) = [reply for update in training.updates for reply in update.replies]
    assert (reply.request_id, reply.bad_input, training.status.steps) == ("t", True, 192)
    assert refusal in reply.refusal
