"""Run `reins check --speed`, which times some settings on this machine and offers the fastest."""

import json
import shlex
import sys
from pathlib import Path

from ..config.run_config import Settings, parse_config
from ..doctor.report import as_assignments
from ..launch.resolve_paths import resolve_paths
from ..speed.search import SpeedOffer, SpeedTrial, find_faster, require_own_settings
from .terminal import require_confirmation

_COLUMNS = "{:<58}  {:>8}  {}"


def check_speed(settings: Settings, base: Path | None, *, is_confirmed: bool, as_json: bool) -> int:
    """Print each trial as it ends and then the offer, and return 0 whether or not anything is faster."""
    config = resolve_paths(parse_config(settings), base)
    require_own_settings(config)
    output = sys.stderr if as_json else sys.stdout
    print(f"Timing {config.algorithm.title} on {config.env}, for a few seconds at a time.", file=output, flush=True)
    if config.simulator.single_instance and not is_confirmed:
        require_confirmation()
    trials: list[SpeedTrial] = []

    def show(trial: SpeedTrial) -> None:
        if not trials:
            print("\n" + _COLUMNS.format("change", "steps/s", "against yours"), file=output)
        trials.append(trial)
        print(_COLUMNS.format(*trial.cells(trials[0])), file=output, flush=True)

    offer = find_faster(config, show)
    options = [word for each in as_assignments(offer.changes) for word in ("--set", each)]
    next_step = [f"To train with it, add: {shlex.join(options)}"] if options else []
    print("", offer.conclusion, *offer.effects, *next_step, sep="\n", file=output)
    if as_json:
        print(json.dumps(_as_json(offer)))
    return 0


def _as_json(offer: SpeedOffer) -> dict[str, object]:
    trials = [
        {"settings": each.changes, "steps_per_second": each.speed or None, "problem": each.problem}
        for each in offer.trials
    ]
    return {
        "baseline": {"steps_per_second": offer.speed_before},
        "offer": {"settings": offer.changes, "steps_per_second": offer.speed, "effects": offer.effects},
        "trials": trials,
    }
