import subprocess
import sys

from scripted import run
from stable_baselines3 import PPO
from toy_envs import Faulty

from sb3_reins.core.util.data_folder import error_log_file
from sb3_reins.core.util.error_log import LOG, start_error_log

THREADS = """
import sys, threading
from pathlib import Path
from sb3_reins.core.util.error_log import start_error_log
start_error_log(lambda: Path(sys.argv[1]))
for name in ("reins-supervisor", "camera"):
    (thread := threading.Thread(target=[].remove if name == "camera" else {}.popitem, name=name)).start()
    thread.join()
"""


def test_a_thread_of_reins_that_dies_is_logged_and_a_users_is_not(tmp_path):
    result = subprocess.run(
        [sys.executable, "-c", THREADS, tmp_path / "log"], capture_output=True, text=True, check=True
    )
    logged = (tmp_path / "log").read_text()
    assert ("reins-supervisor has died" in logged, "KeyError" in logged, "camera" in logged) == (True, True, False)
    assert result.stderr.count("Traceback") == 2


def test_the_log_rotates(home):
    start_error_log(error_log_file)
    for letter in "abc":
        LOG.error(letter * 1_500_000)
    assert {path.name: path.read_text()[-2] for path in home.iterdir()} == {"reins.log": "c", "reins.log.1": "b"}
    assert sys.platform == "win32" or {path.stat().st_mode & 0o777 for path in home.iterdir()} == {0o600}


def test_a_failed_emergency_save_is_reported_and_logged(home, monkeypatch):
    def script(training):
        yield from training.until_step(3)
        monkeypatch.setattr(PPO, "save", lambda *_: 1 / 0)
        monkeypatch.setattr(Faulty, "step", lambda *_: [][0])

    start_error_log(error_log_file)
    training = run(script, env="toy_envs:Faulty", steps=16, n_steps=16, batch_size=16, expect="failed")
    assert "IndexError" in training.findings["exception"].message
    assert "emergency save has failed" in training.findings["cannot-save"].message
    logged = (home / "reins.log").read_text()
    assert ("The emergency save failed" in logged, "ZeroDivisionError" in logged) == (True, True)
