"""Does a correction help? A scripted player takes over LunarLander's worst evaluation episode after a quarter of it.

The run then goes on twice from the same checkpoint, with the correction and without.

Usage: .venv/bin/python tests/benchmarks/corrections.py [--seeds N] [--first-seed N] [ppo|dqn]...
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent.parent / "support"))
sys.path.append(str(Path(__file__).parent.parent / "cases"))

from controllers import land
from scripted import branch, resume, run, stop_at

from sb3_reins.core.config.presets import find_preset
from sb3_reins.core.playback.correcting_player import CorrectingPlayer
from sb3_reins.core.playback.episodes.messages import Play
from sb3_reins.core.playback.episodes.policies import Policies
from sb3_reins.core.playback.messages import CorrectionStart
from sb3_reins.core.runs.demonstrations import add_demonstration
from sb3_reins.core.runs.metrics import EVAL_REWARD
from sb3_reins.core.runs.recordings import list_recordings

LANDER = find_preset("lunarlander").settings
DQN = {"env": "LunarLander-v3", "algo": "dqn", "steps": 100_000, "learning_rate": 6e-4, "target_update_interval": 250}
ROWS = {"ppo": (LANDER, 81_920, 8192), "dqn": (DQN, 30_000, 2000)}
"""The settings, the step of the correction, and the steps between the later evaluations."""


def correct(trained):
    """Store the scripted player's correction, and return the episode that it corrects and the player's score."""
    recording = list_recordings(trained.folder)[-1]
    episode = recording.read(recording.episodes[0])
    player = CorrectingPlayer(trained.config, CorrectionStart(episode, min(len(episode) // 4, 40)))
    player.start(episode.info.seed)
    while not player.is_over:
        player.step(land(player._observations[-1]))
    add_demonstration(trained.folder, trained.status.steps, arrays := player.demonstration())
    return episode.info, arrays["episode_reward"]


def later_scores(trained, seed, first_step):
    """Return the score on `seed`, and the evaluation's mean, at the first and the last evaluation after a step."""
    later = [each for each in list_recordings(trained.folder) if each.step > first_step]
    policies = Policies(trained.config, None)
    means = dict(trained.metrics[EVAL_REWARD][["step", "value"]].tolist())
    return [
        (policies.play(Play(0, each, seed), lambda: None).info.reward, means[each.step])
        for each in (later[0], later[-1])
    ]


def measure(row, seed):
    settings, step, every = ROWS[row]
    first = run(stop_at(step + 1), expect="stopped", seed=seed, **settings | {"eval.every": step})
    going_on = {"expect": "stopped", "eval__every": every}
    alone = branch(first, stop_at(step + 6 * every + 1), **going_on)
    info, player = correct(first)
    taught = resume(first, stop_at(step + 6 * every + 1), **going_on)
    return [
        info.reward,
        player,
        *np.ravel([later_scores(each, info.seed, first.status.steps) for each in (taught, alone)], "F"),
    ]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=200, help="tune on others, so that these stay fresh")
    arguments = parser.parse_args()
    print("Each pair is with the correction and without it.")
    print("| | before | the player | that seed, next | that seed, later | the mean, next | the mean, later |")
    with tempfile.TemporaryDirectory() as home:
        os.environ["REINS_HOME"] = home
        for row in arguments.rows:
            results = []
            for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
                results.append(measure(row, seed))
                show(f"{row}, seed {seed}", results[-1])
            show(f"{row}, median", np.median(results, 0))


def show(name, figures):
    before, player, *pairs = (f"{each:.0f}" for each in figures)
    cells = map(", ".join, zip(pairs[::2], pairs[1::2], strict=True))
    print(f"| {name} | {before} | {player} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
