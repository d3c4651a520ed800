"""Plan the trials of a diagnosis: each candidate and the unchanged settings, on the same few seeds."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..batches.capacity import require_free_simulator
from ..batches.parse_seeds_and_grid import BatchRequest
from ..batches.plan import Plan, plan_batch
from ..config.changeable_settings import why_no_evaluation
from ..config.run_config import SCRIPTED, RunConfig, Settings
from ..config.step_budget import Budget
from ..errors import BadInput
from ..launch.run_again import config_to_run_again
from ..runs.create_and_find import CURES_SUFFIX
from ..runs.folder import RunFolder
from ..runs.metrics import LONGEST_GAP
from ..runs.read_whole_run import RunRecord, read_run
from ..util.cores import usable_cores
from ..util.formatting import counted, format_duration
from .candidates import Candidate, candidates_for

SEEDS = 4
SECONDS_TO_START = 6

_EPISODES = 20
_LONGEST_TRIAL_SECONDS = 300
_WITHOUT_THE_SCRIPT = (
    "The trials copy the script's last model and its environment, and do not run the script. So its callbacks, "
    "its own evaluations and how it calls learn() cannot be tried."
)


@dataclass(frozen=True)
class CurePlan:
    """A cure plan holds a diagnosis' candidates, and the batch that tries them."""

    config: RunConfig
    """The run's settings with its whole budget, which the winner's are applied to."""
    candidates: list[Candidate]
    steps: int
    batch: Plan
    trial_seconds: float | None
    """An estimate for one trial, or None if the run has not shown its speed."""
    at_once: int
    """How many trials the machine has room for."""
    caveat: str
    begun: list[int]
    """The indices of the candidates whose trials were queued earlier."""

    def only(self, indices: Collection[int]) -> "CurePlan":
        """Return the plan for some of the candidates. It has the same folders, so finished trials count in both."""
        places = {0, *(index + 1 for index in indices)}
        stride = len(self.candidates) + 1
        members = tuple(each for place, each in enumerate(self.batch.members) if place % stride in places)
        digests = {each.folder.name: self.batch.digests[each.folder.name] for each in members}
        candidates = [each for index, each in enumerate(self.candidates) if index in indices]
        return replace(self, candidates=candidates, batch=Plan(self.batch.folder, members, digests), begun=[])

    @property
    def needs_confirmation(self) -> bool:
        return _is_simulator(self.config)

    @property
    def request(self) -> BatchRequest:
        """Return the request that queues the batch. The plan has its settings and seeds already."""
        return BatchRequest({}, [], {}, parallel=1 if self.needs_confirmation else None)

    @property
    def duration(self) -> str:
        """Return a sentence on how long all the trials take."""
        if not self.trial_seconds:
            return "The run has not shown how long that takes."
        rounds = math.ceil(len(self.batch.members) / self.at_once)
        return f"That takes about {format_duration(rounds * self.trial_seconds)}."

    @property
    def summary(self) -> str:
        simulator = " They drive your simulator, one at a time." if self.needs_confirmation else ""
        return (
            f"{counted(len(self.candidates), 'change')} and the unchanged settings are each trained for "
            f"{counted(self.steps, 'step')} on {SEEDS} seeds.{simulator}"
        )

    def require_free_simulator(self) -> None:
        """Raise `BadInput` if the trials would drive a simulator while another run does."""
        if self.needs_confirmation:
            require_free_simulator(self.batch.folder)

    def start(self) -> None:
        """Queue the trials, which then go on by themselves."""
        self.require_free_simulator()
        self.request.start_in_the_background(self.batch)

    def folders_of(self, index: int) -> list[RunFolder]:
        """Return the runs of one candidate, by seed. Index 0 is the unchanged settings, and 1 the first candidate."""
        return [each.folder for each in self.batch.members[index :: len(self.candidates) + 1]]


def plan_cures(folder: RunFolder, steps: int | None = None, out: Path | None = None) -> CurePlan:
    """Plan the trials for a run, which may still be training, or raise `BadInput` if none can be made."""
    run = read_run(folder)
    config = config_to_run_again(folder)
    if config.script:
        config = _without_the_script(run, config)
    config = config.changed({"teach.guided": False})
    candidates = candidates_for(config, run.status.findings)
    speed = _seconds_a_step(run)
    steps = steps or _brief_budget(config, speed)
    episodes = config.eval.episodes if _is_simulator(config) else max(config.eval.episodes, _EPISODES)
    brief: Settings = {"steps": steps, "eval.every": steps, "eval.episodes": episodes}
    shared = config.to_settings() | brief | {"checkpoint.every": 0, "watch.probe": False, "eval.seed": "auto"}
    points = [{}, *(each.settings for each in candidates)]
    seeds = [(config.seed + each) % 2**31 for each in range(SEEDS)]
    batch = plan_batch([shared | each for each in points], points, seeds, out, None, shared, CURES_SUFFIX)
    at_once = 1 if _is_simulator(config) else max(usable_cores() // batch.members[0].cores, 1)
    seconds = speed and SECONDS_TO_START + speed * steps
    caveat = _WITHOUT_THE_SCRIPT if run.config.script else ""
    begun = [index for index in range(len(candidates)) if batch.members[index + 1].folder.status.exists()]
    return CurePlan(config, candidates, steps, batch, seconds, at_once, caveat, begun)


def _is_simulator(config: RunConfig) -> bool:
    return config.simulator.single_instance


def _without_the_script(run: RunRecord, config: RunConfig) -> RunConfig:
    """Return settings that train as the script does, or raise `BadInput` to say what cannot be tried, and why."""
    scripted = [key for key, value in config.hyperparams.items() if value == SCRIPTED]
    left_out = (config.script_env or {}).get("left_out")
    if why_no_evaluation(config.changed({"eval.env": None, "simulator.single_instance": False})):
        reason = f"Reins cannot make the script's {config.env} by itself"
    elif left_out:
        reason = f"Reins cannot copy the script's {', '.join(left_out)}"
    elif scripted:
        reason = f"no setting can express the script's {', '.join(scripted)}"
    else:
        return config.changed({"script": None, "script_args": []})
    advice = [f"\n  {each.code}: {each.advice}" for each in run.status.findings if each.needs_attention and each.advice]
    by_hand = f"\nTry these in the script:{''.join(advice)}" if advice else ""
    raise BadInput(
        f"changes cannot be tried for this script's run: a script chooses its own seed and settings, and {reason}. "
        f"To have them tried, train with `reins train --env FILE.py:NAME`, and diagnose that run.{by_hand}"
    )


def _seconds_a_step(run: RunRecord) -> float | None:
    """Estimate the time of a step, with its share of the updates. The longest waits, such as pauses, are cut short."""
    points = run.metrics.get(LONGEST_GAP)
    if points is None or len(points) < 3:
        return None
    waits = np.diff(points["wall_time"]).clip(0)
    return float(waits.clip(max=np.quantile(waits, 0.99)).sum() / max(points["step"][-1] - points["step"][0], 1))


def _brief_budget(config: RunConfig, seconds_a_step: float | None) -> int:
    """Return a quarter of the budget, within what shows a difference and what is worth waiting for."""
    usual = max(config.steps // 4, 30_000 if config.algorithm.on_policy else 8000)
    affordable = _LONGEST_TRIAL_SECONDS / seconds_a_step if seconds_a_step else 100_000
    fewest = max(5 * Budget.of(config).rollout, 2 * config.hyperparams.get("learning_starts", 0), 1000)
    # Rounding keeps the batch the same when the estimate moves, so that asking again finds its trials.
    return int(min(max(min(usual, 2 ** int(math.log2(max(affordable, 1)))), fewest), config.steps))
