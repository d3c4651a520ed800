"""Takes the manual's screenshots of the real window, on a virtual display. The player in them is scripted.

Usage: .venv/bin/python docs/make_screenshots.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests" / "support"))

from desktop import reins_on_a_desktop, status_of
from PIL import ImageGrab
from ssh_host import ssh_host
from terminal import REINS, training

IMAGES = Path(__file__).parent / "images"
TESTS = Path(__file__).parent.parent / "tests"

with tempfile.TemporaryDirectory() as home:
    os.environ["REINS_HOME"] = home
    runs = Path(home, "runs")
    with reins_on_a_desktop() as screen:

        def capture(name: str) -> None:
            ImageGrab.grab(xdisplay=screen.environment["DISPLAY"]).save(IMAGES / f"{name}.png", optimize=True)

        def train(card: int, name: str, steps: int) -> None:
            screen.do("key", "ctrl+g", "sleep", 1)
            screen.click_preset(card)
            screen.do("mousemove", 100, 600)
            screen.wait_for(
                lambda: (runs / name / "status.json").exists() and status_of(runs / name)["steps"] >= steps, 600
            )

        train(0, "CartPole-v1_PPO_1", 100_000)
        screen.do("sleep", 13, "key", "ctrl+g", "sleep", 1)
        capture("gallery")

        screen.do("key", "ctrl+d")
        train(5, "LunarLander-v3_PPO_1", 200_000)
        screen.do("key", "t", "sleep", 3.1, "keydown", "Up", "sleep", 0.35)
        capture("takeover")
        screen.do("keyup", "Up")
        time.sleep(7)
        screen.do("key", "t")
        screen.wait_for(lambda: status_of(runs / "LunarLander-v3_PPO_1")["steps"] >= 270_000)
        screen.do("key", "ctrl+s")
        screen.wait_for(lambda: status_of(runs / "LunarLander-v3_PPO_1")["steps"] >= 345_000)
        capture("window")
        screen.do("key", "ctrl+period", "sleep", 4)

    rates = (
        "--preset",
        "cartpole",
        "--steps",
        "25k",
        "--grid",
        "learning_rate=3e-3,1e-3,3e-4,1e-4",
        "--out",
        f"{home}/rates",
    )
    subprocess.run([*REINS, "batch", *rates], check=True)
    with reins_on_a_desktop("open", f"{home}/rates") as screen:
        screen.do("mousemove", 640, 10, "sleep", 5)
        capture("compare")

    subprocess.run(
        [*REINS, "tune", "--env", "Pendulum-v1", "--steps", "40k", "--seed", "1", "--out", f"{home}/Pendulum_PPO"],
        check=True,
    )
    with reins_on_a_desktop("open", f"{home}/Pendulum_PPO") as screen:
        screen.do("mousemove", 640, 10, "sleep", 8)
        capture("study")

    env = f"{TESTS / 'cases' / 'troubled.py'}:OffsetActions"
    with reins_on_a_desktop("train", "--env", env, "--steps", "40960", "--window") as screen:
        time.sleep(20)  # until the notice with the file's path has gone
        capture("finding")
        screen.do("key", "ctrl+period", "sleep", 4)

    env = f"{TESTS / 'cases' / 'not_learning.py'}:Joules"
    subprocess.run(
        [*REINS, "train", "--env", env, "--steps", "30720", "--set=eval.every=4096", "--out", f"{home}/Joules_PPO"],
        check=True,
    )
    with reins_on_a_desktop("open", f"{home}/Joules_PPO") as screen:
        screen.do("sleep", 4, "key", "F4", "sleep", 2)
        capture("diagnosis")

    env = f"{TESTS / 'cases' / 'not_learning.py'}:Coins"
    subprocess.run(
        [*REINS, "train", "--env", env, "--steps", "40960", "--set", "eval.every=2048", "--out", f"{home}/Coins_PPO"],
        check=True,
    )
    with reins_on_a_desktop("open", f"{home}/Coins_PPO") as screen:
        screen.do("sleep", 6)
        capture("terms")

    wrapper = f"env_wrapper={Path(__file__).parent / 'lander_with_terms.py'}:WithTerms"
    lander = ("--preset", "lunarlander", "--steps", "200k", "--set", wrapper, "--out", f"{home}/LunarLander_PPO")
    subprocess.run([*REINS, "train", *lander], check=True)
    with reins_on_a_desktop("open", f"{home}/LunarLander_PPO") as screen:
        screen.do("sleep", 3, "key", "F3", "sleep", 20, "key", "Next", "Next", "Next", "sleep", 2)
        capture("episodes")

    with ssh_host() as lab, training(lab.home / "lander", "--preset", "lunarlander"):
        os.environ["REINS_HOME"] = f"{home}/laptop"
        with reins_on_a_desktop("open", "lab:lander") as screen:
            screen.wait_for(lambda: status_of(lab.home / "lander")["steps"] >= 100_000, 600)
            screen.do("key", "t", "sleep", 3.2, "keydown", "Up", "sleep", 0.4)
            capture("remote")
