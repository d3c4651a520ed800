"""Plan studies, and write journals with made-up scores, for the tests that need no training."""

from sb3_reins.core.batches.parse_seeds_and_grid import BatchRequest
from sb3_reins.core.config.run_config import flatten
from sb3_reins.core.studies.journal import Ending, Journal
from sb3_reins.core.studies.plan import plan_study
from sb3_reins.core.studies.search import next_point

# A bandit that pays for action 1. Its arguments can bribe the agent, mislead it, break the run, or hold it up.
BANDIT = """
import os, time
import gymnasium as gym, numpy as np

class Bandit(gym.Env):
    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, bonus=0.0, mode="fair"):
        self.bonus, self.mode = bonus, mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        if self.mode == "broken":
            raise RuntimeError("<b>the arm has snapped")
        time.sleep(0.05 if os.path.exists(os.path.dirname(__file__) + "/slow") else 0)
        sign = -1 if self.mode.startswith("misleading") else 1
        return np.ones(1, np.float32), sign * float(action[0]) + self.bonus, True, False, {}
"""
QUICK = {"algo": "a2c", "steps": 400, "learning_rate": 3e-3, "eval.episodes": 2, "record.enabled": False}


def bandit_in(folder):
    (folder / "bandit.py").write_text(BANDIT)
    return str(folder / "bandit.py")


def planned(*space, trials=30, out=None, **settings):
    return plan_study(BatchRequest(flatten({"env": "CartPole-v1"} | settings), [], {}, out=out), trials, space)


def journal_of(plan):
    plan.folder.mkdir(parents=True, exist_ok=True)
    return Journal.create_or_continue(plan)


def add_trials(journal, count, score_of):
    """Add finished trials at the points that the search proposes. `score_of` takes a point."""
    for _ in range(count):
        trials = journal.trials()
        journal.add(point := next_point(journal.plan, trials))
        journal.report(len(trials), journal.plan.start.steps, score := score_of(point))
        journal.end(len(trials), Ending.FINISHED, score, score)
