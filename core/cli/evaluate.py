"""Run `reins eval`, which scores a checkpoint on seeds that training has not used."""

import json
import math
import sys
from dataclasses import asdict

from ..config.run_config import SETTINGS, Settings, parse_setting
from ..doctor.error_findings import FindingError
from ..doctor.report import finding_text
from ..errors import CommandFailed
from ..launch.score_checkpoint import score_in_child
from ..remote.machines import on_machine
from ..runs.checkpoints import BEST, CheckpointInfo, find_checkpoint
from ..runs.folder import RunFolder
from ..runs.liveness import read_status
from ..util.formatting import counted, format_value
from .locate import locate_run


def named_or_best(run: str, checkpoint_name: str | None) -> tuple[RunFolder, CheckpointInfo]:
    """Find a run and its checkpoint. Without a name, that is the best, or the newest if there is no best."""
    folder = locate_run(run)
    return folder, on_machine(folder.machine, checkpoint_or_best)(folder, checkpoint_name)


def checkpoint_or_best(folder: RunFolder, checkpoint_name: str | None) -> CheckpointInfo:
    if read_status(folder.status).state.is_over:
        folder.repair()
    return find_checkpoint(folder, checkpoint_name or (BEST if folder.best.exists() else None))


def evaluate_run(
    run: str,
    checkpoint_name: str | None,
    episodes: str,
    seed: str | None,
    settings: Settings,
    *,
    stochastic: bool,
    as_json: bool,
) -> int:
    """Score a checkpoint in a child process, print the result, and return the exit code."""
    folder, checkpoint = named_or_best(run, checkpoint_name)
    count = parse_setting("episodes", SETTINGS["eval.episodes"], episodes)
    first_seed = None if seed is None else parse_setting("seed", SETTINGS["seed"], seed)
    try:
        score = on_machine(folder.machine, score_in_child)(
            folder,
            checkpoint,
            count,
            seed=first_seed,
            settings=settings | ({"eval.deterministic": False} if stochastic else {}),
            on_output=sys.stderr.write,
        )
    except FindingError as error:
        raise CommandFailed(finding_text(error.finding).rstrip()) from None
    if as_json:
        numbers = {"mean_reward": score.mean, "std_reward": score.deviation}
        scores = {key: value if math.isfinite(value) else None for key, value in numbers.items()}
        conditions = {
            "seed": score.first_seed,
            "deterministic": score.deterministic,
            "findings": list(map(asdict, score.findings)),
        }
        rest = {"ci95": score.interval, "success_rate": score.success, "success_ci95": score.success_interval}
        print(json.dumps({"step": checkpoint.step, "episodes": count, **scores, **rest, **conditions}))
        return 0
    episode_noun = f"{'deterministic' if score.deterministic else 'stochastic'} episode"
    print(f"Step {checkpoint.step:,}, {counted(count, episode_noun)} from seed {score.first_seed:,}")
    print(f"Mean reward {format_value(score.mean)}, standard deviation {format_value(score.deviation)}")
    if score.interval:
        print(f"95 % confidence interval of the mean: {' to '.join(map(format_value, score.interval))}")
    if score.success_text:
        print(score.success_text)
    return 0
