"""`reins run`, on real scripts."""

import os
import signal
import subprocess
from functools import partial

import pytest
from stable_baselines3 import PPO
from terminal import started, status_of, wait_for
from user_scripts import python, reins, write_script

from sb3_reins.__main__ import main
from sb3_reins.core.runs.metrics import read_metrics


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


def ctl(run, *words):
    assert main(["ctl", str(run), *words]) == 0
    return status_of(run)


def wait_for_status(run, condition):
    return wait_for(lambda: (run / "status.json").exists() and condition(status := status_of(run)) and status)


def test_a_script_keeps_its_output_status_folder_logger_and_evaluation(tmp_path, run):
    script = write_script(
        tmp_path,
        """
        import gymnasium, torch
        from stable_baselines3.common.evaluation import evaluate_policy
        from stable_baselines3.common.logger import configure

        made = []
        def make():
            made.append(gymnasium.make("CartPole-v1"))
            return made[-1]

        model = small(make())
        model.set_logger(configure(sys.argv[1], ["csv"]))
        for _ in range(3):
            model.learn(128)
            print(evaluate_policy(model, model.get_env(), 2))
        print(digest(model), len(made), Path.cwd(), torch.get_num_threads(), type(model) is PPO, __name__)
        print(len(Path(sys.argv[1], "progress.csv").read_text().splitlines()))
        sys.exit(7)
        """,
    )
    alone = python(script, "one")
    watched = reins("run", "--out", run, script, "two", cwd=tmp_path)
    assert (watched.stdout, watched.returncode) == (alone.stdout, 7)
    metrics = read_metrics(run / "metrics")
    assert status_of(run).steps == 384
    assert metrics["eval/mean_reward"]["step"].tolist() == [128, 256, 384]
    assert metrics["train/loss"]["step"].tolist() == list(range(64, 385, 64))


def test_stop_lets_the_script_save_and_ends_its_next_learn(tmp_path, run):
    script = write_script(
        tmp_path,
        """
        model = small()
        while not Path("go").exists(): time.sleep(0.05)
        try:
            while True:
                model.learn(10**9, reset_num_timesteps=False)
                model.save("own")
        except KeyboardInterrupt:
            print("interrupted", model.num_timesteps)
            raise
        """,
    )
    with started("run", "--out", run, script, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        waiting = wait_for_status(run, lambda status: "go" in status.place)
        assert (waiting.phase, waiting.place[:17]) == ("in your script", "train.py, line 13")
        (tmp_path / "go").touch()
        wait_for_status(run, lambda status: status.steps)
        before = ctl(run, "takeover").steps
        assert ctl(run, "act", "1").steps == before + 1
        ctl(run, "handback")
        ctl(run, "set", "learning_rate=1e-5")
        stopped = ctl(run, "stop")
        assert (process.communicate()[0], process.returncode) == (f"interrupted {stopped.steps}\n", 0)
    own = PPO.load(tmp_path / "own.zip")
    assert (stopped.state, own.num_timesteps, own.lr_schedule(1)) == ("stopped", stopped.steps, 1e-5)


@pytest.mark.long
def test_a_resume_finds_the_matching_learn_and_ends_with_the_same_weights(tmp_path, run):
    script = write_script(
        tmp_path,
        """
        model = small()
        for number in range(4):
            if number == 3 and Path("trouble").exists():
                raise OSError("the plotter is out of paper")
            model.learn(256, reset_num_timesteps=False)
        print(digest(model))
        """,
    )
    straight = python(script).stdout
    (tmp_path / "trouble").touch()
    failed = reins("run", "--out", run, "--set=checkpoint.every=320", script, cwd=tmp_path)
    assert (failed.returncode, status_of(run).state) == (1, "failed")
    assert "OSError: the plotter is out of paper" in failed.stderr

    (tmp_path / "trouble").unlink()
    resumed = reins("resume", run, "--checkpoint=640")
    assert "may overwrite" in resumed.stderr
    assert (resumed.stdout, status_of(run).state, status_of(run).steps) == (straight, "finished", 1024)
    assert read_metrics(run / "metrics")["train/loss"]["step"].tolist() == list(range(64, 1025, 64))


@pytest.mark.long
def test_old_gym_code_runs_without_the_package_in_workers_too(tmp_path, run):
    script = write_script(
        tmp_path,
        """
        import gym, numpy as np
        from gym import spaces
        from stable_baselines3.common.vec_env import SubprocVecEnv

        class Corridor(gym.Env):
            observation_space, action_space = spaces.Box(0, 9, (1,)), spaces.Discrete(2)
            def reset(self):
                self.x = 0
                return np.float32([0])
            def step(self, action):
                self.x += action
                return np.float32([self.x]), -1.0, self.x == 4, {}

        if __name__ == "__main__":
            small(Corridor()).learn(64)
            model = small(SubprocVecEnv([Corridor]))
            model.learn(64).get_env().close()
            env = gym.make("CartPole-v1")
            observation = env.reset()
            observation, reward, done, info = env.step(0)
            print(observation.shape, done)
        """,
    )
    result = reins("run", "--out", run, script)
    assert (result.stdout, result.returncode) == ("(4,) False\n", 0), result.stderr
    assert ([each.code for each in status_of(run).findings], status_of(run).steps) == (["old-api"], 128)


@pytest.mark.long
def test_a_scripts_endless_evaluation_ends(tmp_path, run):
    script = write_script(
        tmp_path,
        """
        from stable_baselines3.common.callbacks import EvalCallback
        from toy_envs import Faulty
        small(Faulty()).learn(64, EvalCallback(Faulty(length=10**9), eval_freq=64))
        """,
    )
    result = reins("run", "--out", run, "--set=eval.max_steps=20", script)
    assert (result.returncode, status_of(run).state) == (0, "finished")
    assert "[eval-capped]" in result.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["missing.py"], "there is no script"), (["--set=n_envs=4", __file__], "for the script to decide")],
)
def test_bad_input_is_refused(words, cause, capsys):
    assert main(["run", *words]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.long
def test_a_workers_exception_is_named_and_a_callback_can_copy_the_model(tmp_path, run):
    script = write_script(
        tmp_path,
        """
        import copy
        from stable_baselines3.common.callbacks import ConvertCallback
        from stable_baselines3.common.vec_env import SubprocVecEnv
        from toy_envs import Faulty

        if __name__ == "__main__":
            model, copies = small(), []
            model.learn(64, ConvertCallback(lambda *_: bool(copies or copies.append(copy.deepcopy(model)) or True)))
            print(type(copies[0]) is PPO)
            small(SubprocVecEnv([lambda: Faulty(raises_at=9)])).learn(64)
        """,
    )
    result = reins("run", "--out", run, script)
    assert (result.stdout, result.returncode) == ("True\n", 1), result.stderr
    (finding,) = status_of(run).findings
    assert "KeyError: 'waypoint <17>" in finding.message


@pytest.mark.long
@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_a_first_reset_can_stall_and_ctrl_c_interrupts_outside_learn(tmp_path, run):
    script = write_script(
        tmp_path,
        """
        from toy_envs import Faulty
        class Connecting(Faulty):
            def reset(self, seed=None, options=None):
                while not Path("connected").exists(): time.sleep(0.05)
                return super().reset()
        small(Connecting()).learn(64)
        time.sleep(600)
        """,
    )
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with started("run", "--out", run, "--set=watch.stall_after=1", script, cwd=tmp_path, preexec_fn=heed) as process:
        assert "connected" in wait_for_status(run, lambda status: status.stall).stall.message
        (tmp_path / "connected").touch()
        wait_for_status(run, lambda status: "sleep(600)" in status.place)
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), status_of(run).state) == (130, "stopped")
