"""Sets Reins up on a Windows without Python, under Wine, and goes through the main journeys there.

Usage: .venv/bin/python -m pytest -v tests/installs/wine_journeys.py

It needs Debian's wine, wine64, binutils, xvfb, xdotool and openbox, and micromamba. The packages come from the package
index. With REINS_TEST_WINE_FOLDER set, the Windows is kept in that folder, and the next run is quicker.
"""

import json
import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from desktop import Desktop, virtual_display
from download_site import download_site
from stable_baselines3.common.save_util import load_from_zip_file
from terminal import wait_for
from wine import NEEDS, Windows, windows_path

pytestmark = pytest.mark.timeout(2400)
PATIENCE = 300
SMALL = ["--set=n_steps=64", "--set=n_epochs=2", "--set=eval.episodes=2"]
ENV_WITH_A_CHILD = """
import ctypes, os, subprocess, sys, time
import gymnasium as gym

class Simulator(gym.Wrapper):
    def __init__(self, then):
        super().__init__(gym.make("CartPole-v1"))
        self.then = then
        self.steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps == 100:
            # The launcher exits at once, so nothing but a Job Object ties the simulator to the trainer.
            launch = "import subprocess, sys; print('simulator', subprocess.Popen(sys.argv[1:]).pid)"
            python = sys._base_executable
            subprocess.run([python, "-c", launch, python, "-c", "import time; time.sleep(900)"])
            while not os.path.exists("go"):
                time.sleep(0.1)
            if self.then == "crash":
                ctypes.windll.kernel32.TerminateProcess(ctypes.c_void_p(-1), 0xC0000005)
            time.sleep(900)
        return super().step(action)
"""
SCRIPT = """
import _winapi, os, sys
from stable_baselines3 import PPO
print("café", sys.argv[1], os.path.basename(_winapi.GetModuleFileName(0)))
PPO("MlpPolicy", "CartPole-v1", n_steps=64).learn(256).save("modèle")
"""


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    missing = [each for each in NEEDS if not shutil.which(each)]
    assert not missing, f"install {missing} first"
    folder = Path(os.environ.get("REINS_TEST_WINE_FOLDER") or tmp_path_factory.mktemp("wine"))
    folder.mkdir(exist_ok=True)
    with (
        virtual_display() as display,
        download_site(folder / "site") as site,
        subprocess.Popen(["openbox"], env=os.environ | display, stderr=subprocess.DEVNULL) as window_manager,
    ):
        windows = Windows(folder, display)
        try:
            windows.build(site)
            yield windows
        finally:
            windows.shut_down()
            window_manager.terminate()


@pytest.fixture
def project(windows, request):
    folder = windows.checkout.with_name("projet à moi") / re.sub(r"\W+", " ", request.node.name)[:30].strip()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    yield folder
    log = windows.home / "reins.log"
    assert "Traceback" not in (log.read_text(errors="replace") if log.exists() else "")


@pytest.fixture
def reins(windows, project):
    def reins(*arguments):
        exit_code, output = windows.run(windows.python, "-P", "-m", "sb3_reins", *arguments, cwd=project)
        assert exit_code == 0, output
        return output

    return reins


@contextmanager
def started(windows, project, *arguments, program="python.exe"):
    with windows.popen(windows.python.with_name(program), "-P", "-m", "sb3_reins", *arguments, cwd=project) as process:
        try:
            yield process
        except BaseException:
            windows.shut_down()
            raise


def wait_until(run, **wanted):
    """Wait until the run's status has these values, or values of which these functions approve, and return it."""

    def status_if_ready():
        status = json.loads((run / "status.json").read_bytes()) if (run / "status.json").exists() else None
        assert not status or status["state"] != "failed" or wanted.get("state") == "failed", status["findings"]
        is_ready = status and all(x(status[key]) if callable(x) else status[key] == x for key, x in wanted.items())
        return is_ready and status

    return wait_for(status_if_ready, PATIENCE)


def steer_with_real_keys(screen, run):
    wait_until(run, steps=bool)
    screen.focus("Reins")
    screen.do("key", "p")
    paused = wait_until(run, phase="paused")
    screen.do("key", "ctrl+s")
    wait_for((run / "checkpoints" / str(paused["steps"]) / "model.zip").exists)
    screen.do("key", "p")
    wait_until(run, steps=lambda steps: steps > paused["steps"])
    screen.do("key", "t", "keydown", "Right")
    wait_for(lambda: list(run.glob("takeovers/[0-9]*.npz")))  # pushing one way soon drops the pole
    screen.do("keyup", "Right", "key", "Escape")
    wait_until(run, person_driving=False)
    screen.do("key", "ctrl+period")
    stopped = wait_until(run, state="stopped")
    screen.do("key", "ctrl+q")

    first = min(run.glob("takeovers/[0-9]*.npz"), key=lambda path: int(path.stem))
    assert set(np.load(first)["actions"]) == {1}
    assert load_from_zip_file(run / "final/model.zip")[0]["num_timesteps"] == stopped["steps"]
    assert "internal-error" not in [each["code"] for each in stopped["findings"]]
    return stopped


def weights_of(run):
    return load_from_zip_file(run / "final/model.zip")[1]["policy"]


def is_running(windows, pid):
    return windows.run(windows.python, "-c", f"import psutil; print(psutil.pid_exists({pid}))")[1].strip() == "True"


def test_the_launcher_gets_a_python_and_opens_a_window_that_trains_in_its_thread(windows):
    shutil.rmtree(windows.home, ignore_errors=True)
    with windows.popen("cmd", "/c", "Reins-Windows.bat", cwd=windows.checkout / "resources/launchers") as launcher:
        launcher.stdin.close()
        said = windows.read_in_the_background(launcher)
        assert launcher.wait() == 0, "".join(said)
        screen = Desktop(windows.variables, launcher)
        try:
            screen.focus("^Reins$")
            time.sleep(3)
            screen.click_preset(0)
            stopped = steer_with_real_keys(screen, windows.home / "runs/CartPole-v1_PPO_1")
            wait_for(lambda: not is_running(windows, stopped["pid"]))
        finally:
            windows.shut_down()
    assert stopped["pid"] == stopped["supervisor_pid"]


def test_a_run_in_its_own_process_is_steered_from_the_window(windows, project):
    train = ["train", "--env=CartPole-v1", "--steps=1e9", *SMALL, "--out=essai é", "--window", "--host=process"]
    with started(windows, project, *train) as window:
        stopped = steer_with_real_keys(Desktop(windows.variables, window), project / "essai é")
        assert window.wait(60) == 0
    assert stopped["pid"] != stopped["supervisor_pid"]


def test_a_resume_is_exact_and_a_notebook_pauses_nothing(windows, project, reins):
    train = ["train", "--env=CartPole-v1", *SMALL, "--set=eval.every=1024"]
    run = project / "in two"

    def train_and_stop(*arguments, beyond):
        with started(windows, project, *arguments) as process:
            windows.read_in_the_background(process)
            wait_until(run, state="running", steps=lambda steps: steps > beyond)
            reins("ctl", "in two", "stop")
            assert process.wait(PATIENCE) == 0
        return wait_until(run, state="stopped")["steps"]

    first = train_and_stop(*train, "--steps=1e9", "--out=in two", beyond=1100)
    look = "import numpy; kept = numpy.load('in two/evaluations.npz'); print(flush=True); input()"
    with windows.popen(windows.python, "-c", look, cwd=project) as notebook:
        notebook.stdout.readline()
        last = train_and_stop("resume", "in two", beyond=first + 1100)
        assert notebook.poll() is None
    assert f"exactly from step {first:,}" in (run / "log.txt").read_text()
    assert np.load(run / "evaluations.npz")["timesteps"][-1] > first
    reins(*train, f"--steps={last}", "--out=whole")
    torch.testing.assert_close(weights_of(run), weights_of(project / "whole"), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("then", "state", "code"), [("hang", "stopped", "force-stopped"), ("crash", "failed", "crashed")]
)
def test_no_child_outlives_a_force_stop_or_a_crash(then, state, code, windows, project, reins):
    (project / "simulateur.py").write_text(ENV_WITH_A_CHILD)
    run = project / "run"
    settings = [f"--set=env_kwargs=dict(then='{then}')", "--set=watch.probe=false", "--set=eval.every=0"]
    with started(windows, project, "train", "--env=simulateur.py:Simulator", *settings, "--out=run"):
        wait_until(run, steps=bool)
        simulator = wait_for(lambda: re.search(r"simulator (\d+)", (run / "log.txt").read_text()))[1]
        assert is_running(windows, simulator)
        (project / "go").touch()
        if then == "hang":
            reins("ctl", "run", "kill")
        assert code in [each["code"] for each in wait_until(run, state=state)["findings"]]
        assert not is_running(windows, simulator)


def test_a_script_runs_in_a_terminal_and_in_the_window(windows, project, reins):
    (project / "entraîner.py").write_text(SCRIPT)
    assert "café a b python.exe" in reins("run", "--out=first", "entraîner.py", "a b")
    in_the_window = ["--no-terminal", "run", "--window", "--out=second", "entraîner.py", "c"]
    with started(windows, project, *in_the_window, program="pythonw.exe") as window:
        wait_until(project / "second", state="finished")
        screen = Desktop(windows.variables, window)
        screen.focus("Reins")
        screen.do("key", "ctrl+q")
    assert "café c python.exe\n".encode() in (project / "second/log.txt").read_bytes()
    assert load_from_zip_file(project / "modèle.zip")[0]["num_timesteps"] == 256


def test_subprocess_workers_learn_what_one_process_learns(project, reins):
    for kind in ("subproc", "dummy"):
        reins(
            "train",
            "--env=CartPole-v1",
            "--steps=512",
            *SMALL,
            "--set=n_envs=2",
            f"--set=vec_env={kind}",
            "--out",
            kind,
        )
    torch.testing.assert_close(weights_of(project / "subproc"), weights_of(project / "dummy"), rtol=0, atol=0)


def test_a_batch_is_trained_scored_and_reported(project, reins):
    reins("batch", "--env=LunarLander-v3", "--steps=256", *SMALL, "--seeds=0-1", "--out=lot é")
    runs = json.loads(reins("list", "lot é", "--json"))
    assert [each["state"] for each in runs] == ["finished", "finished"]
    assert "mean" in reins("eval", runs[0]["path"], "--episodes=1", "--json")
    reins("export", "lot é", "--report=rapport.html")
    assert "LunarLander" in (project / "rapport.html").read_text()


def test_a_missing_cpp_runtime_a_failed_download_and_a_long_path_are_explained(windows, project):
    without = {"WINEDLLOVERRIDES": windows.variables["WINEDLLOVERRIDES"] + ";msvcp140_atomic_wait=d"}
    for command in (["train", "--preset=cartpole"], ["setup"]):
        exit_code, output = windows.run(windows.python, windows.checkout / "start", *command, variables=without)
        assert (exit_code, "Visual C++ runtime" in output) == (1, True), output
    assert windows.run(windows.python, windows.checkout / "start", "--version")[0] == 0

    # A failed download must not take the user's variable WORK for its own folder.
    download = "from core.installer.find_python import _download; print('result', _download())"
    failing = {"WORK": windows_path(project), "UV_PYTHON_DOWNLOADS": "invalid"}
    for variables, result in (({}, True), (failing, False)):
        _, output = windows.run(windows.python, "-c", download, cwd=windows.checkout, variables=variables)
        assert f"result {result}" in output
    assert project.exists()

    deep = project / "a folder with a name that makes the path too long"
    shutil.copytree(windows.checkout, deep, ignore=shutil.ignore_patterns(".*", "tests", "docs"))
    exit_code, output = windows.run(windows.python, deep / "start")
    assert (exit_code, "Move Reins' folder to a shorter path" in output) == (1, True), output
