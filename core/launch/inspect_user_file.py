"""Inspect a user's file for a dialog without running it, and remember the Python chosen for each project."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..envs.source_scan import FileScan, package_root, project_root, scan_file
from ..process.user_python import pythons_near
from ..util.atomic import write_atomically
from ..util.data_folder import home


@dataclass(frozen=True)
class FileInfo:
    """A `FileInfo` describes a user's Python file, its project and the Pythons that could run it."""

    file: Path
    contents: FileScan
    root: Path
    import_root: Path
    pythons: list[Path]
    remembered_python: str

    @property
    def is_script(self) -> bool:
        """Return whether the file is a training script rather than a source of environments."""
        return bool(self.contents.trains_on_import or (self.contents.trains and not self.contents.candidates))


def file_info(file: Path) -> FileInfo:
    file = file.expanduser().resolve()
    contents = scan_file(file)
    root = project_root(file)
    return FileInfo(
        file, contents, root, package_root(file) or root, pythons_near(root), _remembered().get(str(root), "")
    )


def remember_python(root: Path, python: str) -> None:
    with suppress(OSError):  # the run does not depend on it
        home().mkdir(parents=True, exist_ok=True)
        write_atomically(home() / "pythons.json", json.dumps(_remembered() | {str(root): python}, indent=1).encode())


def _remembered() -> dict[str, str]:
    with suppress(OSError, ValueError, AttributeError):
        return {root: str(python) for root, python in json.loads((home() / "pythons.json").read_bytes()).items()}
    return {}
