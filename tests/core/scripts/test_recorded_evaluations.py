"""A script's own evaluations are recorded, and the script notices nothing."""

import gymnasium as gym
import pytest
from stable_baselines3.common.vec_env import VecEnvWrapper
from user_scripts import python, reins, write_script

from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.recordings import list_recordings
from sb3_reins.core.training.recording.collector import StepCollector


@pytest.mark.long
def test_a_callback_and_a_call_of_evaluate_policy_are_recorded(tmp_path):
    script = write_script(
        tmp_path,
        """
        from stable_baselines3.common.callbacks import EvalCallback
        from stable_baselines3.common.env_util import make_vec_env
        from stable_baselines3.common.evaluation import evaluate_policy

        env = make_vec_env("CartPole-v1", 2, seed=40)
        callback = EvalCallback(env, n_eval_episodes=5, eval_freq=50, verbose=0)
        model = small().learn(128, callback)
        env.seed(7)
        rewards, _ = evaluate_policy(model, env, 2, return_episode_rewards=True)
        print(digest(model), callback.last_mean_reward, sorted(vars(env)), *sorted(rewards))
        """,
    )
    watched = reins("run", "--out", tmp_path / "run", script)
    assert (watched.stdout, watched.returncode) == (python(script).stdout, 0), watched.stderr
    recordings = list_recordings(RunFolder(tmp_path / "run"))
    assert [each.step for each in recordings] == [50, 100, 128]
    assert {each.seed for each in recordings[1].episodes} == {None}, "only the first reset has the script's seed"
    last = recordings[-1]
    assert {each.seed for each in last.episodes} == {7, 8}
    assert [str(each.reward) for each in last.episodes] == watched.stdout.split()[-2:]
    assert last.read(last.episodes[0]).biggest_surprise is not None


class OverGymnasium(VecEnvWrapper):
    """Adapt another library's vector environment, in the way that is usual for EnvPool."""

    def __init__(self):
        self.venv = gym.make_vec("CartPole-v1", 2)
        self.num_envs = 2

    def reset(self):
        return self.venv.reset()[0]

    def step_wait(self):
        raise NotImplementedError


def test_an_adapter_over_another_librarys_vector_environment_is_left_alone():
    collector = StepCollector()
    with collector.watching(env := OverGymnasium(), 2):
        assert env.reset().shape == (2, 4)
    assert collector.chosen() == {}
