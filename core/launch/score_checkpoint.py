"""Score a checkpoint in a child process, for `reins eval` and for the Test dialog."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace

import numpy as np

from ..analysis.intervals import interval_95, share_interval_95
from ..config.changeable_settings import changed_on_resume, evaluation_caveat, why_no_evaluation
from ..config.run_config import FIRST_TEST_SEED, RunConfig, Settings
from ..doctor.report import finding_text
from ..errors import BadInput, CommandFailed
from ..findings.finding import Finding
from ..process.child_task import ChildTask
from ..runs.checkpoints import CheckpointInfo
from ..runs.demonstrations import list_demonstrations, taught_seeds
from ..runs.folder import RunFolder
from ..runs.liveness import read_status
from ..util.formatting import format_share
from .code_changes import code_changes
from .moved_project import relocated_checkpoint
from .resolve_paths import resolve_paths


@dataclass(frozen=True)
class Score:
    """A score summarises the returns of a checkpoint's test episodes."""

    episodes: int
    first_seed: int
    deterministic: bool
    mean: float
    deviation: float
    interval: tuple[float, float] | None
    """The 95 % confidence interval of the mean, if there are two episodes or more."""
    success: float | None
    """The share of the episodes that have succeeded, if `info` tells."""
    success_interval: tuple[float, float] | None
    findings: list[Finding]
    """Says so if the user's code has changed since the checkpoint was trained."""
    caveat: str | None
    """What the environment lacks of the one that a script trained on."""

    @property
    def success_text(self) -> str:
        """Return a sentence on the success rate and its interval, or nothing if there is none."""
        if self.success_interval is None:
            return ""
        interval = " to ".join(map(format_share, self.success_interval))
        return f"Success {format_share(self.success)}, with a 95 % confidence interval of {interval}"


def score_in_child(
    folder: RunFolder,
    checkpoint: CheckpointInfo,
    episodes: int,
    *,
    seed: int | None = None,
    settings: Settings | None = None,
    on_output: Callable[[str], object] = lambda _: None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Score:
    """Play episodes with a checkpoint and score them, by default on seeds that the run has never used.

    A child process does it, since loading a model here would disturb the random state of a run in this process.
    """
    checkpoint, _ = relocated_checkpoint(folder, checkpoint, (settings or {}).get("workdir"))
    config = resolve_paths(changed_on_resume(checkpoint.config, settings or {}))
    taught = taught_seeds(list_demonstrations(folder))
    if seed is None:
        seed = FIRST_TEST_SEED
        while _earlier_uses(config, taught, seed, episodes):
            seed += FIRST_TEST_SEED
    elif uses := _earlier_uses(config, taught, seed, episodes):
        on_output(f"reins: warning: some of these seeds were used for {' and '.join(uses)}\n")
    config = config.changed({"eval.episodes": episodes, "eval.seed": seed})
    require_playable(folder, config)
    findings = code_changes(folder, checkpoint)
    on_output("".join(map(finding_text, findings)))
    if caveat := evaluation_caveat(config):
        on_output(f"reins: warning: {caveat}\n")
    function = "sb3_reins.core.playback.score:score_checkpoint"
    with ChildTask(config, function, checkpoint, on_output=on_output) as task:
        if (result := task.next(cancelled=cancelled)) is None:
            raise CancelledError
    rewards, successes = result
    if not successes and not config.eval.env and read_status(folder.status).recent_success is not None:
        successes = [False] * episodes  # this environment tells only of a success
    return Score(
        episodes,
        seed,
        config.eval.deterministic,
        float(np.mean(rewards)),
        float(np.std(rewards)),
        interval_95(rewards),
        float(np.mean(successes)) if successes else None,
        share_interval_95(successes),
        findings,
        caveat,
    )


def require_playable(folder: RunFolder, config: RunConfig) -> None:
    """Raise the reason, if another process cannot make the run's evaluation environment now."""
    if problem := why_no_evaluation(replace(config, simulator=replace(config.simulator, single_instance=False))):
        raise BadInput(problem)
    if config.simulator.single_instance and not read_status(folder.status).state.is_over:
        raise CommandFailed(f"{folder.name} is using the simulator's one instance. Stop it first")


def _earlier_uses(config: RunConfig, taught: set[int], seed: int, episodes: int) -> list[str]:
    """Return what the run has already used any of these seeds for."""
    used = {"training": (config.seed, config.n_envs), "choosing the best": (config.eval.seed, config.eval.episodes)}
    uses = [use for use, (first, size) in used.items() if seed < first + size and first < seed + episodes]
    return uses + ["teaching"] * any(seed <= each < seed + episodes for each in taught)
