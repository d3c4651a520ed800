"""`ReinsCallback`, in this process as in a notebook, and in a script's own."""

import subprocess
import sys
import threading
from contextlib import closing

import pytest
import torch
from logs import list_runs
from scripted import TROUBLED
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.callbacks import ConvertCallback
from terminal import status_of, wait_for
from user_scripts import write_script

from sb3_reins import ReinsCallback
from sb3_reins.__main__ import main
from sb3_reins.core.envs.factory import make_env
from sb3_reins.core.errors import BadInput
from sb3_reins.core.runs.metrics import read_metrics
from sb3_reins.core.scripts.callback_run import has_returned


def small(env="CartPole-v1"):
    return PPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0)


@pytest.mark.parametrize(
    "build", [small, lambda: SAC("MlpPolicy", "Pendulum-v1", batch_size=8, policy_kwargs={"net_arch": [8]}, seed=0)]
)
def test_calls_in_a_loop_are_one_listed_run_with_the_same_weights(build):
    alone = build().learn(128).learn(128, reset_num_timesteps=False)
    model = build().learn(128, ReinsCallback()).learn(128, ReinsCallback(), reset_num_timesteps=False)
    torch.testing.assert_close(model.policy.state_dict(), alone.policy.state_dict(), rtol=0, atol=0)
    (run,) = list_runs()
    assert (run.status.state, run.status.steps, run.status.is_guest) == ("finished", 256, True)
    assert type(model).load(run.folder.final / "model.zip").num_timesteps == 256


def test_an_interrupted_cell_leaves_no_hooks(tmp_path):
    def interrupt(*_):
        if model.num_timesteps == 100:
            raise KeyboardInterrupt
        return True

    model = small()
    hook = threading.excepthook
    with pytest.raises(KeyboardInterrupt):
        model.learn(1000, [ReinsCallback(tmp_path / "run"), ConvertCallback(interrupt)])
    assert (type(model), model.logger.output_formats, threading.excepthook) == (PPO, [], hook)
    assert not model.policy.optimizer._optimizer_step_pre_hooks
    assert status_of(tmp_path / "run").state == "stopped"
    assert PPO.load(tmp_path / "run" / "final" / "model.zip").num_timesteps == 100
    assert model.learn(64).num_timesteps == 64


def test_it_takes_settings_and_borrows_a_simulator(tmp_path):
    settings = {"simulator": {"single_instance": True, "keepalive": "ping"}, "eval": {"every": 64, "episodes": 1}}
    with closing(make_env(f"{TROUBLED}:LiveLink", {}).unwrapped) as env:
        small(env).learn(256, ReinsCallback(tmp_path / "run", {"checkpoint.every": 128}, **settings))
    assert read_metrics(tmp_path / "run" / "metrics")["eval/mean_reward"]["step"].tolist() == [99, 149, 199]
    assert (tmp_path / "run" / "checkpoints" / "128").is_dir()
    with pytest.raises(BadInput, match=r"Did you mean checkpoint\.every"):
        ReinsCallback(settings={"checkpoint.evry": 1})


@pytest.mark.long
def test_it_imports_no_qt_and_force_stop_warns_first(tmp_path, capsys):
    run = tmp_path / "run"
    script = write_script(
        tmp_path,
        """
        from sb3_reins import ReinsCallback
        model = small().learn(64, ReinsCallback("run"))
        print([name for name in sys.modules if "PySide" in name or "pyqtgraph" in name], flush=True)
        model.learn(10**9, ReinsCallback("run"))
        """,
    )
    with subprocess.Popen([sys.executable, script], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "[]\n"
            wait_for(lambda: status_of(run).steps > 64)
            assert main(["ctl", str(run), "kill"]) == 1
            assert f"Reins did not start process {process.pid}" in capsys.readouterr().err
            assert process.poll() is None
            assert main(["ctl", str(run), "kill", "--yes"]) == 0
            assert process.wait(30) != 0
        finally:
            process.kill()
    assert "saved first" in next(each.message for each in status_of(run).findings if each.code == "force-stopped")


def test_a_generator_that_has_just_yielded_is_not_taken_for_the_end_of_learn():
    def generator():
        yield sys._getframe()

    ended = (lambda: sys._getframe())()
    assert not has_returned(sys._getframe(), next(suspended := generator())), suspended
    assert not has_returned(sys._getframe(), sys._getframe())
    assert has_returned(ended, sys._getframe())
    assert has_returned(ended, None)
