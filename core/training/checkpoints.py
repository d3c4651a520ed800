"""Saves a run as one atomic unit, and keeps the disk that its checkpoints use bounded."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..config.spec import RunConfig
from ..runs import atomic
from ..runs import checkpoints as stored
from ..runs.checkpoints import BEST, FINAL, MANUAL, PERIODIC
from ..runs.folder import RunFolder
from .snapshot import Moment, write_replay_buffer, write_snapshot
from .taps import Taps


def save_checkpoint(
    model: Any,
    taps: Taps,
    folder: RunFolder,
    config: RunConfig,
    moment: Moment,
    kind: str,
    step: int,
    score: float | None,
) -> None:
    weights = weights_digest(model)
    twin = None if kind in (BEST, FINAL) else stored.find_twin(folder, step, weights)
    # One saved in mid-rollout is no substitute for one from which a resume is exact.
    if twin and (twin.is_between_rollouts or not moment.between_rollouts):
        if kind == MANUAL:
            (twin.path / stored.KEPT_FILE).touch()
        return
    target = {BEST: folder.best, FINAL: folder.final}.get(kind) or stored.free_place(folder, step)
    with_buffer = kind != BEST and getattr(model, "replay_buffer", None) is not None
    with atomic.staged(target) as staging:
        with (staging / stored.MODEL_FILE).open("wb") as file:
            model.save(file)
        if statistics := model.get_vec_normalize_env():
            statistics.save(str(staging / stored.STATISTICS_FILE))
        if with_buffer:
            write_replay_buffer(staging / stored.REPLAY_FILE, model.replay_buffer)
        differences = write_snapshot(staging / stored.SNAPSHOT_FILE, model, taps, moment)
        description = stored.describe(
            kind, step, score, differences, weights, config, between_rollouts=moment.between_rollouts
        )
        (staging / stored.DESCRIPTION_FILE).write_bytes(description)
    _prune(folder, config.checkpoint.keep, target if with_buffer else None)


def _prune(folder: RunFolder, keep: int, with_the_buffer: Path | None) -> None:
    """Windows refuses while a file is being read. The next save tries again."""
    checkpoints = stored.list_checkpoints(folder)
    for each in checkpoints:
        if with_the_buffer and each.path != with_the_buffer:
            with suppress(OSError):
                (each.path / stored.REPLAY_FILE).unlink(missing_ok=True)
    for each in [each for each in checkpoints if each.kind == PERIODIC and not each.name][:-keep]:
        with suppress(OSError):
            atomic.remove_folder(each.path)


def weights_digest(model: Any) -> str:
    digest = hashlib.sha256()
    for weights in model.policy.parameters():
        digest.update(weights.detach().float().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


def what_is_not_finite(model: Any) -> str | None:
    for name, weights in model.policy.named_parameters():
        if not torch.isfinite(weights).all():
            return f"the weights ({name})"
    normalizer = model.get_vec_normalize_env()
    observed = vars(normalizer).get("obs_rms", {}) if normalizer else {}
    statistics = [
        *(observed.values() if isinstance(observed, dict) else [observed]),
        *([normalizer.ret_rms] if normalizer else []),
    ]
    return None if all(np.isfinite(each.var).all() for each in statistics) else "the normalisation statistics"
