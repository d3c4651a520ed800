import re

import gymnasium as gym
import pytest
from scripted import TESTS, describe_env, run

from sb3_reins.__main__ import main
from sb3_reins.core.config.run_config import parse_config
from sb3_reins.core.config.yaml_io import read_document, read_settings
from sb3_reins.core.doctor.config_checks import check_config
from sb3_reins.core.errors import BadInput

PUBLIC = TESTS.parent.parent / "shared" / "logs" / "zoo_hyperparams"
OURS = """\
atari:
  env_wrapper:
    - stable_baselines3.common.atari_wrappers.AtariWrapper
  frame_stack: 4
  policy: 'CnnPolicy'
  n_timesteps: !!float 1e7

Pendulum-v1: &shared
  n_timesteps: !!float 64
  policy: 'MlpPolicy'
  n_steps: 32
  batch_size: 32
  normalize: "{'norm_obs': True, 'norm_reward': False}"
  learning_rate: lin_2.5e-4
  env_wrapper:
    - gymnasium.wrappers.time_limit.TimeLimit:
        max_episode_steps: 16
  policy_kwargs: "dict(log_std_init=-2,
                       activation_fn=nn.ReLU,
                       net_arch=dict(pi=[8], vf=[4])
                       )"

AntBulletEnv-v0:
  <<: *shared
  n_steps: 64
"""


@pytest.fixture
def ours(tmp_path):
    (tmp_path / "ppo.yml").write_text(OURS)
    return tmp_path / "ppo.yml"


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="RL Zoo's own files are not at hand")
def test_every_entry_of_rl_zoo_parses():
    files = list(PUBLIC.glob("*.yml"))
    assert files
    for file in files:
        for env, entry in read_document(file).items():
            config = parse_config(read_settings(file, env))
            assert (config.algo, config.steps) == (file.stem, int(float(entry["n_timesteps"]))), (file, env)


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="RL Zoo's own files are not at hand")
def test_the_settings_of_its_classic_control_and_box2d_entries_raise_no_warning():
    specs = gym.registry.values()
    ids = {each.id for each in specs if re.search(r"envs\.(classic_control|box2d)\.", str(each.entry_point))}
    descriptions = {env: describe_env(env) for env in ids}
    entries = [(file, env) for file in PUBLIC.glob("*.yml") for env in ids.intersection(read_document(file))]
    assert len(entries) > 50
    for file, env in entries:
        findings = check_config(parse_config(read_settings(file, env)), descriptions[env], None)
        assert not [each for each in findings if each.needs_attention], (file, env)


def test_an_entry_trains_as_it_is_written(ours):
    trained = run(**read_settings(ours, "Pendulum-v1"))
    policy = trained.model.policy
    normalizer = trained.model.get_vec_normalize_env()
    assert str(policy.mlp_extractor.value_net[1]) == "ReLU()"
    assert (policy.mlp_extractor.latent_dim_vf, normalizer.norm_reward) == (4, False)
    assert (trained.model.lr_schedule(0.5), trained.status.steps) == (pytest.approx(1.25e-4), 64)
    assert trained.metrics["episode/length"]["value"].tolist() == [16] * 4


@pytest.mark.parametrize("env", ["PongNoFrameskip-v4", "ale_py:PongNoFrameskip-v4", "Pong-v4", "ALE/Pong-v5"])
def test_atari_games_share_an_entry(ours, env):
    assert parse_config(read_settings(ours, env)).hyperparams["frame_stack"] == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "Choose one with --env"),
        (["--env=Pendulm-v1"], "Did you mean Pendulum-v1"),
        (["--env=AntBulletEnv-v0"], "needs pybullet-envs-gymnasium"),
    ],
)
def test_what_is_missing_is_named(ours, options, cause, capsys):
    assert main(["train", str(ours), *options]) == 2
    assert cause in capsys.readouterr().err


def test_no_code_in_a_file_is_run(ours, tmp_path):
    ours.write_text(f"CartPole-v1:\n  n_timesteps: 1\n  policy_kwargs: dict(net_arch=open('{tmp_path}/x', 'w'))")
    with pytest.raises(BadInput, match="policy_kwargs"):
        parse_config(read_settings(ours))
    assert not (tmp_path / "x").exists()
