"""Run `reins episodes`, which lists a run's recorded episodes, or writes the steps of one as CSV."""

import json
import math
import sys
from collections.abc import Callable
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from ..analysis.export import episode_rows, refuse_to_overwrite, save_rows, write_rows
from ..config.run_config import FIRST_TEST_SEED, SETTINGS, parse_setting
from ..doctor.error_findings import FindingError
from ..doctor.report import finding_text
from ..errors import BadInput, CommandFailed
from ..launch.moved_project import relocated_checkpoint
from ..launch.resolve_paths import resolve_paths
from ..launch.score_checkpoint import require_playable
from ..playback.episodes.messages import Play
from ..process.child_task import ChildTask
from ..remote.machines import on_machine
from ..runs.checkpoints import find_checkpoint
from ..runs.demonstrations import list_demonstrations, taught_seeds
from ..runs.episode import EpisodeInfo, RecordedEpisode
from ..runs.folder import RunFolder
from ..runs.recordings import find_episode, list_recordings
from ..util.formatting import MISSING, format_value
from .locate import locate_run


def show_episodes(
    run: str, wanted: str | None, checkpoint: str | None, seed: str | None, csv: str | None, *, as_json: bool
) -> int:
    """List the recorded episodes, or the one with the id `wanted`, or one that a checkpoint plays now.

    With `csv`, that one episode's steps are written there, and `-` is standard output.
    """
    is_played = checkpoint is not None or seed is not None
    if wanted is not None and is_played:
        raise BadInput("--id names a recorded episode, so it goes without --checkpoint and --seed")
    if csv is not None and wanted is None and not is_played:
        raise BadInput("--csv needs one episode: give --id, or --checkpoint or --seed")
    if csv == "-" and as_json:
        raise BadInput("--json and --csv - would both write to standard output")
    folder = locate_run(run)
    machine = folder.machine
    episode: RecordedEpisode | None
    if is_played:
        episode = on_machine(machine, play_episode)(folder, checkpoint, seed, sys.stderr.write)
    else:
        episode = None if wanted is None else on_machine(machine, find_episode)(folder, wanted)
    if episode and csv == "-":
        write_rows(sys.stdout, episode_rows(episode))
        sys.stdout.flush()
        return 0
    if episode and csv is not None:
        refuse_to_overwrite(target := Path(csv).expanduser(), [folder.path])
        save_rows(target, episode_rows(episode))
    recordings = [] if episode else on_machine(machine, list_recordings)(folder)
    infos = [episode.info] if episode else [info for each in recordings for info in each.episodes]
    taught = taught_seeds(on_machine(machine, list_demonstrations)(folder))
    if as_json:
        print(json.dumps([_as_json(each, taught) for each in infos]))
    elif infos:
        _print_table(infos, taught)
    else:
        print(f"{folder.name} has no recorded episodes. To play its newest checkpoint, add --seed {FIRST_TEST_SEED}")
    return 0


def play_episode(
    folder: RunFolder,
    checkpoint_name: str | None,
    seed: str | None,
    on_output: Callable[[str], object],
    cancelled: Callable[[], bool] = lambda: False,
) -> RecordedEpisode:
    """Play one episode with a checkpoint in a child process, and record it."""
    first_seed = FIRST_TEST_SEED if seed is None else parse_setting("seed", SETTINGS["seed"], seed)
    # An evaluation's kept policy plays too, in a model that is made from the newest checkpoint.
    recording = next(
        (each for each in list_recordings(folder) if each.policy and str(each.step) == checkpoint_name), None
    )
    checkpoint, _ = relocated_checkpoint(folder, find_checkpoint(folder, None if recording else checkpoint_name))
    config = resolve_paths(checkpoint.config)
    require_playable(folder, config)
    function = "sb3_reins.core.playback.episodes.policies:play_seed"
    try:
        with ChildTask(
            config, function, Play(0, recording or checkpoint, first_seed), checkpoint, on_output=on_output
        ) as task:
            episode: RecordedEpisode | None = task.next(cancelled=cancelled)
    except FindingError as error:
        raise CommandFailed(finding_text(error.finding).rstrip()) from None
    if episode is None:
        raise CancelledError
    return episode


def _as_json(info: EpisodeInfo, taught: set[int]) -> dict[str, Any]:
    reward = info.reward if math.isfinite(info.reward) else None
    figures = {"step": info.step, "seed": info.seed, "reward": reward, "length": info.length, "success": info.success}
    return {"id": info.id, **figures, "taught": info.seed in taught}


def _print_table(infos: list[EpisodeInfo], taught: set[int]) -> None:
    rows = [("id", "step", "seed", "reward", "length", "success", "")]
    for each in infos:
        seed = MISSING if each.seed is None else str(each.seed)
        success = MISSING if each.success is None else "yes" if each.success else "no"
        remark = "taught on, so no longer held out" if each.seed in taught else ""
        rows.append((each.id, f"{each.step:,}", seed, format_value(each.reward), f"{each.length:,}", success, remark))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures, remark in rows:
        print(f"{'  '.join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), remark])}".rstrip())
