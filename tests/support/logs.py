"""Logs as SB3's own writers make them, and stored runs with made-up curves."""

import time
from dataclasses import replace

import numpy as np

from sb3_reins.core.config.run_config import flatten, parse_config
from sb3_reins.core.runs.create_and_find import create_run
from sb3_reins.core.runs.listing import RunLister, search_or_raise
from sb3_reins.core.runs.logs.reader import LogReader
from sb3_reins.core.runs.metrics import MetricWriter, points_of
from sb3_reins.core.runs.status import Phase, State, load_status, write_status

MEAN = "rollout/ep_rew_mean"


def read_logs(path):
    return [run for files in search_or_raise(path).logs.values() for run in LogReader().read(files)]


def pairs(run, metric):
    return [(step, value) for step, _, value in run.metrics[metric].tolist()]


def write_sb3_logs(folder, formats, steps, reward=lambda step: step / 8):
    from stable_baselines3.common.logger import configure

    logger = configure(str(folder), formats)
    for number, step in enumerate(steps):
        logger.record(MEAN, reward(step))
        logger.record("time/total_timesteps", step, exclude="tensorboard")
        if number:
            logger.record("train/loss", 1 / step)
        logger.dump(step)
    logger.close()


def stored_run(title, metrics, state=State.FINISHED, out=None, **settings):
    """Write a run folder. `metrics` has the steps and the values of each metric."""
    folder = create_run(parse_config(flatten({"env": "CartPole-v1"} | settings)), title, out)
    writer = MetricWriter(folder.metrics)
    writer.add({name: points_of(x, time.time() + np.asarray(x) / 1000, y) for name, (x, y) in metrics.items()})
    writer.flush()
    steps = int(max((x[-1] for x, _ in metrics.values()), default=0))
    write_status(folder.status, replace(load_status(folder.status), state=state, phase=Phase.ENDED, steps=steps))
    return folder


def list_runs():
    return RunLister().list()
