"""Look into the folders of another machine, and bring files from there."""

import itertools
import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path, PureWindowsPath

from ..analysis.export import save_file
from ..errors import BadInput, CommandFailed
from ..runs.demonstrations import episodes_file
from ..runs.folder import RunFolder
from ..util import atomic
from ..util.remote_paths import machine_of
from .channels import Channel
from .machines import machine_named, on_machine

_PIECE_BYTES = 1_000_000
_MOST_LISTED = 20_000


def list_folder(typed: str) -> tuple[str, list[str] | None]:
    """Return a path in full, and the names in it if it is a folder. Those of folders end in a slash."""
    path = os.path.abspath(os.path.expanduser(typed))  # noqa: PTH100, PTH111 (a venv's Python must stay a link)
    try:
        with os.scandir(path) as entries:
            return path, [each.name + "/" * os.path.isdir(each) for each in itertools.islice(entries, _MOST_LISTED)]  # noqa: PTH112 (never raises)
    except (OSError, ValueError) as error:
        if os.path.isfile(path):  # noqa: PTH113 (never raises)
            return path, None
        raise BadInput(f"cannot open {path}: {getattr(error, 'strerror', error)}") from None


def send_folder(channel: Channel, folder: Path) -> None:
    """Send the sizes of a folder's files, and then their bytes.

    All are opened first, so they stay those of one checkpoint even if the trainer replaces or removes it.
    """
    with ExitStack() as stack:
        opened = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, opened)
        names = sorted(name for name in os.listdir(opened) if not name.startswith("."))  # noqa: PTH208
        files = {name: stack.enter_context(open(os.open(name, os.O_RDONLY, dir_fd=opened), "rb")) for name in names}  # noqa: PTH123
        channel.send({name: os.fstat(file.fileno()).st_size for name, file in files.items()})
        for file in files.values():
            while (piece := file.read(_PIECE_BYTES)) and not channel.is_closed:
                channel.wait_until_sent()
                channel.send(piece)


def download_folder(
    source: Path, target: Path, on_progress: Callable[[int, int], object], cancelled: Callable[[], bool]
) -> None:
    """Copy a folder's files from another machine into the new folder `target`, wholly or not at all."""
    if os.path.lexists(target):
        raise BadInput(f"{target} exists already, and is never overwritten")
    machine = machine_named(machine_of(source))
    with machine.open(send_folder, folder=source) as channel:
        sizes: dict[str, int] = machine.receive(channel, cancelled)
        if odd := [name for name in sizes if PureWindowsPath(name).name != name or name.startswith(".")]:
            raise CommandFailed(f"{source} has a file called {odd[0]!r}, which is no plain name")
        done = 0
        try:
            with atomic.staged(target) as staging:
                for name, size in sizes.items():
                    with (staging / name).open("xb") as file:
                        while file.tell() < size:
                            done += file.write(machine.receive(channel, cancelled))
                            on_progress(done, sum(sizes.values()))
        except OSError as error:
            raise BadInput(f"cannot write {target}: {error.strerror}") from None


def export_episodes(folder: RunFolder, target: Path) -> int:
    """Write the demonstrations of a run on any machine into one file here, and return how many there are."""
    data, count = on_machine(folder.machine, episodes_file)(folder)
    save_file(target, data)
    return count
