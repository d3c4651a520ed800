"""Saves a run as one atomic unit, and keeps the disk that its checkpoints use bounded."""

from typing import Any

from ..config.spec import RunConfig
from ..runs import atomic
from ..runs import checkpoints as stored
from ..runs.checkpoints import BEST, FINAL, MANUAL, PERIODIC
from ..runs.folder import RunFolder
from .snapshot import Moment, write_replay_buffer, write_snapshot


def save_checkpoint(
    model: Any, folder: RunFolder, config: RunConfig, moment: Moment, kind: str, step: int, score: float | None
) -> None:
    target = {BEST: folder.best, FINAL: folder.final}.get(kind, folder.checkpoints / str(step))
    if kind not in (BEST, FINAL) and target.exists():
        if kind == MANUAL:
            (target / stored.KEPT_FILE).touch()
        return
    with_buffer = kind != BEST and getattr(model, "replay_buffer", None) is not None
    with atomic.staged(target) as staging:
        with (staging / stored.MODEL_FILE).open("wb") as file:
            model.save(file)
        if statistics := model.get_vec_normalize_env():
            statistics.save(str(staging / stored.STATISTICS_FILE))
        if with_buffer:
            write_replay_buffer(staging / stored.REPLAY_FILE, model.replay_buffer)
        differences = write_snapshot(staging / stored.SNAPSHOT_FILE, model, moment)
        (staging / stored.DESCRIPTION_FILE).write_bytes(stored.describe(kind, step, score, differences, config))
    others = [each for each in stored.list_checkpoints(folder) if each.path != target]
    for each in others if with_buffer else ():
        (each.path / stored.REPLAY_FILE).unlink(missing_ok=True)
    periodic = [each for each in stored.list_checkpoints(folder) if each.kind == PERIODIC and not each.name]
    for each in periodic[: -config.checkpoint.keep]:
        atomic.remove_folder(each.path)
