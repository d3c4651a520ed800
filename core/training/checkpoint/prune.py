"""Delete old periodic checkpoints and replay buffers, at a cost that does not grow with the number that are kept."""

from contextlib import suppress
from pathlib import Path

from ...runs.checkpoints import KEPT_FILE, NAME_FILE, PERIODIC, REPLAY_FILE, list_checkpoints
from ...runs.folder import RunFolder
from ...util import atomic

_NEWEST_RECHECKED = 20


class Pruner:
    """Remember which of a run's checkpoints are periodic and which have a replay buffer, and prune those.

    Errors are ignored, since Windows refuses to delete a file that is being read. The next save tries again.
    """

    def __init__(self, folder: RunFolder) -> None:
        checkpoints = list_checkpoints(folder)
        self._periodic = [each.path for each in checkpoints if each.kind == PERIODIC and not each.name]
        self._with_buffer = {each.path for each in checkpoints if each.has_replay_buffer}

    def prune_after(self, saved: Path, kind: str, keep: int) -> None:
        """Delete all but the newest `keep` unnamed periodic checkpoints, and if `saved` has a buffer, all others."""
        if (saved / REPLAY_FILE).exists():
            for path in self._with_buffer - {saved}:
                with suppress(OSError):
                    (path / REPLAY_FILE).unlink(missing_ok=True)
                    self._with_buffer.remove(path)
            self._with_buffer.add(saved)
        periodic = self._periodic
        # The user may have named or deleted any. One that goes unnoticed far back only counts towards `keep`.
        periodic[-_NEWEST_RECHECKED:] = filter(_is_prunable, periodic[-_NEWEST_RECHECKED:])
        if kind == PERIODIC:
            periodic.append(saved)
        for path in periodic[:-keep]:
            with suppress(OSError):
                if _is_prunable(path):
                    atomic.remove_folder(path)
                periodic.remove(path)


def _is_prunable(path: Path) -> bool:
    try:
        name = path / NAME_FILE
        return path.exists() and not ((path / KEPT_FILE).exists() or (name.exists() and name.stat().st_size))
    except OSError:
        return False
