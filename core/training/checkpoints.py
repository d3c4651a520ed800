"""Saves the model together with the normalisation statistics of the same step."""

import json
import math
import shutil
import time
from collections import deque
from pathlib import Path

from stable_baselines3.common.base_class import BaseAlgorithm

from ..runs import atomic
from ..runs.folder import BEST, CHECKPOINT_FILE, FINAL, MODEL_FILE, PERIODIC, STATISTICS_FILE, RunFolder
from ..runs.status import FORMAT


class Checkpoints:
    def __init__(self, model: BaseAlgorithm, folder: RunFolder, keep: int) -> None:
        self._model = model
        self._folder = folder
        self._keep = keep
        self._periodic: deque[Path] = deque()

    def save(self, kind: str, step: int, score: float | None) -> None:
        target = {BEST: self._folder.best, FINAL: self._folder.final}.get(kind, self._folder.checkpoints / str(step))
        if kind in (BEST, FINAL) or not target.exists():
            self._write(target, kind, step, score)
            if kind == PERIODIC:
                self._periodic.append(target)
        elif kind != PERIODIC and target in self._periodic:
            # Asked for by hand at the step of a periodic one, which from now on is kept.
            self._periodic.remove(target)
            atomic.write_atomically(target / CHECKPOINT_FILE, _description(kind, step, score))
        while len(self._periodic) > self._keep:
            oldest = self._periodic.popleft()
            if oldest.exists():
                atomic.remove_folder(oldest)

    def _write(self, target: Path, kind: str, step: int, score: float | None) -> None:
        staging = atomic.staging_folder(target)
        try:
            with (staging / MODEL_FILE).open("wb") as file:
                self._model.save(file)
            if statistics := self._model.get_vec_normalize_env():
                statistics.save(str(staging / STATISTICS_FILE))
            (staging / CHECKPOINT_FILE).write_bytes(_description(kind, step, score))
        except BaseException:
            shutil.rmtree(staging, ignore_errors=True)
            raise
        atomic.publish(target)


def _description(kind: str, step: int, score: float | None) -> bytes:
    score = score if score is not None and math.isfinite(score) else None
    description = {"format": FORMAT, "kind": kind, "step": step, "score": score, "wall_time": time.time()}
    return json.dumps(description, indent=1).encode()
