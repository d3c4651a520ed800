import numpy as np
import pytest
import torch
from random_programs import KEEPINGS, task_source
from scripted import resume, run
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.monitor import load_results
from stable_baselines3.common.vec_env import VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sb3_reins.core.training import evaluation

SMALL = {"n_steps": 32, "batch_size": 32, "n_epochs": 2}


class Dumps(KVWriter, list):
    def write(self, key_values, key_excluded, step=0):
        self.append((step, dict(key_values)))


def test_update_metrics_stand_at_their_own_step_and_the_last_is_there():
    training = run(env="CartPole-v1", steps=128, hyperparams=SMALL)
    plain = PPO("MlpPolicy", make_vec_env("CartPole-v1", 1, seed=0), seed=0, device="cpu", **SMALL)
    dumps = Dumps()
    plain.set_logger(Logger(None, [dumps]))
    plain.learn(128)
    late = [values["train/value_loss"] for _, values in dumps[1:]] + [plain.logger.name_to_value["train/value_loss"]]
    assert training.steps_of("train/value_loss") == training.steps_of("time/fps") == [32, 64, 96, 128]
    assert training.metrics["train/value_loss"]["value"].tolist() == late
    assert {key for _, values in dumps for key in values} <= set(training.metrics)


@pytest.mark.parametrize(
    ("algorithm", "env", "settings", "steps_per_update"),
    [
        (A2C, "CartPole-v1", {}, 5),
        (DQN, "CartPole-v1", {"learning_starts": 0}, 4),
        (SAC, "Pendulum-v1", {"learning_starts": 0, "train_freq": 10, "batch_size": 8, "use_sde": True}, 10),
    ],
)
def test_frequent_updates_are_sampled_at_their_true_steps(algorithm, env, settings, steps_per_update):
    training = run(env=env, algo=algorithm.__name__, steps=620, hyperparams=settings)
    updates = training.metrics["train/n_updates"]
    assert len(updates) >= 4
    assert updates["step"].tolist() == (updates["value"] * steps_per_update).tolist()
    assert updates["step"][-1] == training.steps_of("rollout/ep_rew_mean")[-1] == 620
    assert all(np.all(np.diff(points["step"]) > 0) for points in training.metrics.values())
    assert ("train/std" in training.metrics) == (algorithm is SAC)


def test_other_tools_read_the_run():
    training = run(env="CartPole-v1", steps=512, n_envs=4, eval__every=200, eval__episodes=3, hyperparams=SMALL)
    monitor = load_results(str(training.folder.path))
    assert sorted(monitor["r"]) == sorted(training.metrics["episode/reward"]["value"])
    events = EventAccumulator(str(training.folder.path)).Reload()
    for name in ("train/loss", "eval/mean_reward", "rollout/ep_rew_mean"):
        assert [each.step for each in events.Scalars(name)] == training.steps_of(name)
        assert [each.value for each in events.Scalars(name)] == pytest.approx(training.metrics[name]["value"])
    evaluations = np.load(training.folder.evaluations)
    assert evaluations["timesteps"].tolist() == [256, 512]  # the first rollout boundaries from 200 and 400 on
    assert evaluations["results"].mean(axis=1).tolist() == training.metrics["eval/mean_reward"]["value"].tolist()
    assert evaluations["results"].std(axis=1).tolist() == training.metrics["eval/std_reward"]["value"].tolist()


@pytest.mark.parametrize("episodes", [4, 11])
def test_the_best_model_scores_the_same_in_plain_sb3(episodes):
    settings = SMALL | {"n_envs": 2, "normalize": True}
    training = run(env="CartPole-v1", steps=640, eval__every=64, eval__episodes=episodes, hyperparams=settings)
    scores = training.metrics["eval/mean_reward"]
    best = next(each for each in training.checkpoints if each.kind == "best")
    assert best.score == scores["value"].max() == training.status.best_eval
    assert best.step == scores["step"][scores["value"] == best.score][-1]

    env = VecNormalize.load(best.path / "vecnormalize.pkl", make_vec_env("CartPole-v1", episodes, seed=10_000))
    assert env.obs_rms.count == pytest.approx(best.step + 2, abs=0.01)  # every step so far, and the first reset
    env.training = False
    model = PPO.load(best.path / "model.zip", device="cpu")
    assert evaluate_policy(model, env, episodes)[0] == best.score


def test_a_run_shorter_than_the_interval_is_still_evaluated():
    assert run(env="CartPole-v1", steps=64, eval__every=10_000, hyperparams=SMALL).steps_of("eval/mean_reward") == [64]


def test_an_evaluation_ends_where_episodes_do_not():
    training = run(env="CliffWalking-v1", steps=32, eval__every=32, eval__max_steps=25, hyperparams=SMALL)
    assert training.metrics["eval/mean_ep_length"]["value"].tolist() == [25]


def test_the_cap_counts_the_agents_steps_where_a_wrapper_takes_several_for_each():
    skipping = {"stable_baselines3.common.atari_wrappers.MaxAndSkipEnv": {"skip": 4}}
    settings = {"env": "corridor:Corridor", "env_kwargs": {"length": 1000}, "env_wrapper": [skipping]}
    training = run(**settings, steps=32, eval__every=32, eval__max_steps=25, hyperparams=SMALL)
    assert training.metrics["eval/mean_ep_length"]["value"].tolist() == [24 * 4 + 1]  # `Monitor` counts every frame


def test_success_rates_are_recorded():
    training = run(env="toy_envs:RecordingEnv", steps=64, eval__every=64, eval__episodes=3, hyperparams=SMALL)
    assert training.metrics["rollout/success_rate"]["value"][-1] == pytest.approx(3 / 7)
    assert training.metrics["eval/success_rate"]["value"][0] == np.load(training.folder.evaluations)["successes"].mean()


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(
    ("env", "env_kwargs", "policy"),
    [
        ("FrozenLake-v1", {}, "ActorCriticPolicy"),
        ("toy_envs:RecordingEnv", {"observations": "image"}, "ActorCriticCnnPolicy"),
        ("toy_envs:RecordingEnv", {"observations": "dict"}, "MultiInputActorCriticPolicy"),
    ],
)
def test_the_policy_fits_the_observations(env, env_kwargs, policy, normalize):
    settings = SMALL | {"env_kwargs": env_kwargs, "normalize": normalize}
    training = run(env=env, steps=32, eval__every=32, eval__episodes=1, hyperparams=settings)
    assert type(PPO.load(training.folder.best / "model.zip").policy).__name__ == policy


def test_policy_kwargs_and_threads_reach_torch():
    kwargs = "dict(net_arch=dict(pi=[8], vf=[4]), activation_fn=nn.GELU, optimizer_class=RMSpropTFLike)"
    policy = run(env="CartPole-v1", steps=32, threads=2, policy_kwargs=kwargs, hyperparams=SMALL).model.policy
    assert [type(layer) for layer in policy.mlp_extractor.policy_net] == [torch.nn.Linear, torch.nn.GELU]
    assert (policy.mlp_extractor.latent_dim_pi, policy.mlp_extractor.latent_dim_vf) == (8, 4)
    assert type(policy.optimizer).__name__ == "RMSpropTFLike"
    assert torch.get_num_threads() == 2


def test_an_evaluation_shows_its_progress_and_is_cut_short_if_no_episode_has_ever_ended(monkeypatch):
    def follow(training):
        yield from training.until(lambda: training.progress.eval_episodes == (2, 3))
        assert training.progress.eval_steps

    monkeypatch.setattr(evaluation, "_SECONDS_IN_A_HURRY", 0.05)
    endless = {"env": "toy_envs:Faulty", "env_kwargs": {"length": 10**9, "delay": 0.001}}
    training = run(follow, steps=32, n_steps=16, batch_size=16, eval__every=16, eval__episodes=3, **endless)
    first, second = training.metrics["eval/mean_ep_length"]["value"]
    assert first == second <= 50 / 3
    assert f"{first:.0f} step" in training.findings["eval-capped"].message


@pytest.mark.parametrize("kind", ["counter", "closure", "method"])
def test_an_evaluation_leaves_the_variables_of_the_users_module_as_they_were(kind, tmp_path):
    weights = []
    for every in (0, 16):
        (tmp_path / f"{kind}_{every}.py").write_text(task_source([KEEPINGS[f"module {kind}"]]))
        env = f"{tmp_path}/{kind}_{every}.py:Task"
        weights.append(run(env=env, steps=48, n_steps=16, batch_size=16, eval__every=every, eval__episodes=1).weights)
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("env", "wrapper", "length"),
    [("Corridor", "DropsInfo", 4), ("Corridor", "EndsEarly", 2), ("WithLives", "like_atari", 20)],
)
def test_whole_episodes_are_counted_whatever_a_wrapper_does_above_the_monitor(env, wrapper, length):
    env_kwargs = {"length": 4} if env == "Corridor" else {}
    settings = {"env": f"corridor:{env}", "env_kwargs": env_kwargs, "env_wrapper": f"corridor.{wrapper}"}
    training = run(**settings, algo="a2c", steps=40, eval__every=40, eval__episodes=3)
    assert set(training.metrics["episode/length"]["value"]) == {length}
    assert training.metrics["eval/mean_ep_length"]["value"].tolist() == [length]


def test_a_run_too_short_for_an_evaluation_is_scored_again_when_it_is_extended():
    first = run(env="toy_envs:Faulty", algo="a2c", steps=10, eval__every=1000, eval__episodes=1)
    assert resume(first, steps=20).steps_of("eval/mean_reward") == [10, 20]
