"""The promises hold for sb3-contrib's algorithms and for HER. Exact resume is with the other resume tests."""

import copy
from collections import Counter

import numpy as np
import pytest
import sb3_contrib
import torch
from scripted import run
from stable_baselines3 import SAC, HerReplayBuffer
from stable_baselines3.common.env_util import make_vec_env
from toy_envs import Masked, Reach
from use_every_control import meddle

from sb3_reins.core.protocol.commands import Act, HandBack, HoldKeys, Request, TakeOver

ON = {"n_steps": 16, "batch_size": 16}
OFF = {"learning_starts": 64, "batch_size": 8, "buffer_size": 500, "policy_kwargs": {"net_arch": [8]}}


@pytest.mark.parametrize(
    ("algorithm", "policy", "env", "settings"),
    [
        (sb3_contrib.TQC, "MlpPolicy", "Pendulum-v1", OFF),
        (sb3_contrib.QRDQN, "MlpPolicy", "CartPole-v1", OFF),
        (sb3_contrib.TRPO, "MlpPolicy", "CartPole-v1", ON),
        (sb3_contrib.CrossQ, "MlpPolicy", "Pendulum-v1", OFF),
        (sb3_contrib.RecurrentPPO, "MlpLstmPolicy", "CartPole-v1", ON | {"policy_kwargs": {"lstm_hidden_size": 8}}),
        (sb3_contrib.MaskablePPO, "MlpPolicy", Masked, ON),
        (SAC, "MultiInputPolicy", Reach, OFF),
    ],
    ids=["tqc", "qrdqn", "trpo", "crossq", "lstm", "mask", "her"],
)
def test_weights_equal_a_plain_script(algorithm, policy, env, settings):
    her = {"replay_buffer_class": HerReplayBuffer} if env is Reach else {}
    time_limit = {"max_episode_steps": 20} if isinstance(env, str) else {}
    visits = Counter()
    watched = run(
        meddle(visits),
        env=env if isinstance(env, str) else f"toy_envs:{env.__name__}",
        algo=algorithm.__name__,
        steps=224,
        eval__every=100,
        eval__episodes=2,
        hyperparams=settings | {"n_envs": 2, "env_kwargs": time_limit} | dict.fromkeys(her, "HerReplayBuffer"),
    )
    assert len(visits) == 3
    plain_env = make_vec_env(env, 2, seed=0, env_kwargs=time_limit)
    plain = algorithm(policy, plain_env, seed=0, device="cpu", **copy.deepcopy(settings), **her).learn(224)
    saved = algorithm.load(watched.folder.final / "model.zip", plain_env, device="cpu")
    torch.testing.assert_close(saved.policy.state_dict(), plain.policy.state_dict(), rtol=0, atol=0)


def test_a_user_cannot_take_a_masked_action():
    def script(training):
        yield TakeOver(countdown=0)
        for key in ("Right", "Left", "Left", "Down"):  # actions 1, 0, 0 and 3
            yield from (HoldKeys((key,)), HoldKeys(()), *[None] * 9)
        yield from (Request("masked", Act(1)), Request("allowed", Act(2)), *[None] * 9, HandBack())

    training = run(script, env="toy_envs:Masked", algo="MaskablePPO", steps=32, hyperparams=ON)
    assert np.load(training.folder.takeovers / "1.npz")["actions"].tolist() == [0, 3, 2]
    replies = {reply.request_id: reply.refusal for update in training.updates for reply in update.replies}
    assert replies == {"masked": "the environment's mask does not allow 1 now", "allowed": ""}


@pytest.mark.parametrize("n_envs", [1, 4])
def test_her_relabels_only_within_true_episodes_after_a_takeover(n_envs):
    def script(training):
        yield from training.until_step(10 * n_envs)
        yield from (TakeOver(by_keys=False), *[Act([0.5])] * 13)
        yield from training.until(lambda: training.progress.person_steps == 13)
        yield HandBack()

    settings = OFF | {"replay_buffer_class": "HerReplayBuffer", "n_envs": n_envs}
    buffer = run(script, env="toy_envs:Reach", algo="sac", steps=120, hyperparams=settings).model.replay_buffer
    episodes = {
        (buffer.ep_start[at], buffer.ep_length[at], at[1]) for at in zip(*buffer.ep_length.nonzero(), strict=True)
    }
    assert len(episodes) > 12
    for start, length, column in episodes:
        before, after = (
            {key: part[start : start + length, column] for key, part in table.items()}
            for table in (buffer.observations, buffer.next_observations)
        )
        assert len(np.unique(before["desired_goal"])) == 1
        np.testing.assert_array_equal(after["achieved_goal"][:-1], before["achieved_goal"][1:])
        moved = after["achieved_goal"] - before["achieved_goal"]
        np.testing.assert_allclose(moved, buffer.actions[start : start + length, column], atol=1e-5)
