"""Delete old periodic checkpoints and replay buffers."""

from contextlib import suppress
from pathlib import Path

from ...runs.checkpoints import PERIODIC, REPLAY_FILE, CheckpointInfo
from ...util import atomic


def prune(checkpoints: list[CheckpointInfo], saved: Path, keep: int) -> None:
    """Delete all but the newest `keep` unnamed periodic checkpoints and, if `saved` has a replay buffer, all others.

    Errors are ignored, since Windows refuses to delete a file that is being read. The next save tries again.
    """
    if (saved / REPLAY_FILE).exists():
        for each in checkpoints:
            if each.has_replay_buffer and each.path != saved:
                with suppress(OSError):
                    (each.path / REPLAY_FILE).unlink(missing_ok=True)
    for each in [each for each in checkpoints if each.kind == PERIODIC and not each.name][:-keep]:
        with suppress(OSError):
            atomic.remove_folder(each.path)
