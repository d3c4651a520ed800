"""`reins eval`."""

import json
import math
import sys
from dataclasses import replace

import numpy as np

from ..analysis.intervals import interval_95
from ..config.changes import changed_on_resume, why_no_evaluation
from ..config.run_config import SETTINGS, RunConfig, Settings, parse_setting
from ..doctor.exceptions import FindingError
from ..doctor.report import finding_text
from ..errors import BadInput, CommandFailed
from ..launch.paths import located
from ..process.task import ChildTask
from ..runs.checkpoints import BEST, find_checkpoint
from ..runs.liveness import read_status
from ..runs.registry import find_run
from ..util.formatting import counted, format_value

_TEST_SEED = 1_000_000


def evaluate_run(
    run: str,
    wanted: str | None,
    episodes: str,
    seed: str | None,
    settings: Settings,
    *,
    stochastic: bool,
    as_json: bool,
) -> int:
    folder = find_run(run)
    if is_over := read_status(folder.status).state.is_over:
        folder.repair()
    checkpoint = find_checkpoint(folder, wanted or (BEST if folder.best.exists() else None))
    config = located(changed_on_resume(checkpoint.config, settings))
    count = parse_setting("episodes", SETTINGS["eval.episodes"], episodes)
    first_seed = _unused_seed(config, count, None if seed is None else parse_setting("seed", SETTINGS["seed"], seed))
    config = config.changed({"eval.episodes": count, "eval.seed": first_seed})
    if problem := why_no_evaluation(replace(config, simulator=replace(config.simulator, single_instance=False))):
        raise BadInput(problem)
    if config.simulator.single_instance and not is_over:
        raise CommandFailed(f"{folder.name} is using the simulator's one instance. Stop it first")
    with ChildTask(
        config, "playback.score.score_checkpoint", checkpoint, not stochastic, on_output=sys.stderr.write
    ) as task:
        try:
            rewards = task.next()
        except FindingError as trouble:
            raise CommandFailed(finding_text(trouble.finding).rstrip()) from None
    mean, spread, interval = float(np.mean(rewards)), float(np.std(rewards)), interval_95(rewards)
    if as_json:
        numbers = {"mean_reward": mean, "std_reward": spread}
        scores = {key: value if math.isfinite(value) else None for key, value in numbers.items()}
        how = {"seed": first_seed, "deterministic": not stochastic}
        print(json.dumps({"step": checkpoint.step, "episodes": count, **scores, "ci95": interval, **how}))
        return 0
    how_played = f"{'stochastic' if stochastic else 'deterministic'} episode"
    print(f"Step {checkpoint.step:,}, {counted(count, how_played)} from seed {first_seed:,}")
    print(f"Mean reward {format_value(mean)}, standard deviation {format_value(spread)}")
    if interval:
        print(f"95 % confidence interval of the mean: {format_value(interval[0])} to {format_value(interval[1])}")
    return 0


def _unused_seed(config: RunConfig, episodes: int, asked: int | None) -> int:
    used = {"training": (config.seed, config.n_envs), "choosing the best": (config.eval.seed, config.eval.episodes)}
    seed = _TEST_SEED if asked is None else asked
    while clashes := [use for use, (first, size) in used.items() if seed < first + size and first < seed + episodes]:
        if asked is not None:
            print(f"reins: warning: some of these seeds were used for {' and '.join(clashes)}", file=sys.stderr)
            break
        seed += _TEST_SEED
    return seed
