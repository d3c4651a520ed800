"""A script's own evaluations are recorded, and the script notices nothing."""

from user_scripts import python, reins, write_script

from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.recordings import list_recordings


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
