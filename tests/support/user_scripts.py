"""Users' scripts, written to a folder and run in processes of their own."""

import subprocess
import sys
import textwrap

from terminal import REINS

PRELUDE = """\
import hashlib, sys, time
from pathlib import Path
from stable_baselines3 import DQN, PPO

def small(env="CartPole-v1"):
    return PPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0)

def digest(model):
    return hashlib.sha256(b"".join(each.numpy().tobytes() for each in model.policy.state_dict().values())).hexdigest()

"""


def write_script(folder, text, name="train.py"):
    (folder / name).write_text(PRELUDE + textwrap.dedent(text))
    return folder / name


def _finished(command, cwd):
    return subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=150, check=False)


def python(script, *arguments):
    return _finished([sys.executable, script, *arguments], script.parent)


def reins(*arguments, cwd=None):
    return _finished([*REINS, *arguments], cwd)
