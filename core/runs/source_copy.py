"""Keep copies of the user's source files in a run's `source/`, and compare them with other copies or the originals."""

import difflib
import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..envs.code_digest import meaning_of
from ..util import atomic, size_limits
from .folder import RunFolder

_INDEX_FILE = "files.json"
HISTORY_FILE = "history.jsonl"
_LONGEST_DIFF = 20_000


class SourceFile(NamedTuple):
    """A source file is one of the user's files, as the trainer has read it."""

    path: Path
    data: bytes
    is_of_env: bool
    env_classes: list[str]
    """For a script that defines the environment: its classes. The rest of such a file is no part of the environment."""


@dataclass(frozen=True, eq=False)
class SourceCopy:
    """A source copy is the user's code as it was at one start of a run."""

    path: Path
    index: dict[str, dict[str, Any]]
    """Its `files.json`."""
    env_files: dict[str, bytes | None]
    """They are read at once, so that comparing two copies never waits for a disk."""
    env_digest: str
    """A digest of the environment's code, which comments and layout do not change."""

    @classmethod
    def read(cls, path: Path, index: dict[str, dict[str, Any]]) -> "SourceCopy":
        env_files = {name: _read_kept(path / name) for name, entry in index.items() if entry["of_env"]}
        meanings = (
            index[name]["sha256"] if data is None else meaning_of(data, tuple(index[name]["env_classes"]))
            for name, data in env_files.items()
        )
        return cls(path, index, env_files, _sha256("\0".join(sorted(filter(None, meanings))).encode())[:6])

    def changes_since(self, workdir: str) -> tuple[list[str], str]:
        """Return the names of the files whose originals have changed or gone, and a unified diff to the originals."""
        names = []
        diffs = []
        for name, entry in self.index.items():
            present = b""
            with suppress(OSError):
                present = Path(workdir, entry["original"]).read_bytes()
            has_changed = _sha256(present) != entry["sha256"]
            if has_changed and (diff := _diff(name, _read_kept(self.path / name), present, "then", "now")):
                names.append(name)
                diffs.append(diff)
        return names, _shortened("".join(diffs))

    def env_diff(self, other: "SourceCopy", own_title: str, other_title: str) -> str:
        """Return a unified diff from this copy's environment to that of another."""
        diffs = []
        for name in dict.fromkeys([*self.env_files, *other.env_files]):
            if self.index.get(name, {}).get("sha256") != other.index.get(name, {}).get("sha256"):
                before, after = (each.env_files.get(name, b"") for each in (self, other))
                diffs.append(_diff(name, before, after, own_title, other_title))
        return _shortened("".join(diffs))


def _read_kept(path: Path) -> bytes | None:
    """Return a file's contents, or None if it was too large to be kept."""
    with suppress(OSError):
        return path.read_bytes()
    return None


def store_copy(folder: RunFolder, files: Sequence[SourceFile], workdir: str, first_step: int) -> str:
    """Store a copy unless the run has it already, note that it is used from `first_step`, and return its id.

    Files beyond the size limit are known by their hashes alone.
    """
    try:
        root = Path(os.path.commonpath([each.path.parent for each in files]))
        names = [each.path.relative_to(root).as_posix() for each in files]
        originals = [str(each.path) if workdir == "auto" else os.path.relpath(each.path, workdir) for each in files]
    except ValueError:  # they are on several of Windows' drives
        names = [each.path.as_posix().replace(":", "").lstrip("/") for each in files]
        originals = [str(each.path) for each in files]
    index = {
        name: {
            "original": original,
            "sha256": _sha256(each.data),
            "of_env": each.is_of_env,
            "env_classes": each.env_classes,
        }
        for name, original, each in zip(names, originals, files, strict=True)
    }
    index_text = json.dumps(index, indent=1).encode()
    copy_id = _sha256(index_text)[:12]
    if not (folder.source / copy_id).is_dir():
        with atomic.staged(folder.source / copy_id) as staging:
            room = size_limits.SOURCE_BYTES
            for name, each in zip(names, files, strict=True):
                if len(each.data) <= room:
                    room -= len(each.data)
                    (staging / name).parent.mkdir(parents=True, exist_ok=True)
                    (staging / name).write_bytes(each.data)
            (staging / _INDEX_FILE).write_bytes(index_text)
    with (folder.source / HISTORY_FILE).open("a", encoding="utf-8") as history:
        history.write(json.dumps({"first_step": first_step, "id": copy_id}) + "\n")
    return copy_id


def read_copy(folder: RunFolder, copy_id: str) -> SourceCopy | None:
    """Return one of a run's copies, or None if it has been deleted or is damaged."""
    with suppress(OSError, ValueError, AttributeError):
        index = json.loads((folder.source / copy_id / _INDEX_FILE).read_bytes())
        if copy_id and all(entry.keys() >= {"original", "sha256", "of_env", "env_classes"} for entry in index.values()):
            return SourceCopy.read(folder.source / copy_id, index)
    return None


def copies_in_use(folder: RunFolder) -> tuple[SourceCopy, ...]:
    """Return the copies that a run's present curves were trained with, oldest first."""
    return tuple(filter(None, (read_copy(folder, each) for each in _ids_in_use(folder))))


def _ids_in_use(folder: RunFolder) -> list[str]:
    """Read the history, in which a resume hides the copies that were used only beyond its step."""
    used: list[tuple[int, str]] = []
    with suppress(OSError, ValueError, KeyError, TypeError):
        for entry in map(json.loads, (folder.source / HISTORY_FILE).read_bytes().splitlines()):
            used = [*(each for each in used if each[0] < entry["first_step"]), (entry["first_step"], str(entry["id"]))]
    return list(dict.fromkeys(copy_id for _, copy_id in used))


def _diff(name: str, before: bytes | None, after: bytes | None, before_title: str, after_title: str) -> str:
    if before is None or after is None:
        return f"{name} has changed, and is too large for a copy to have been kept.\n"
    old, new = (each.decode("utf-8-sig", errors="replace").splitlines() for each in (before, after))
    lines = difflib.unified_diff(old, new, f"{name} ({before_title})", f"{name} ({after_title})", lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _shortened(diff: str) -> str:
    return diff if len(diff) <= _LONGEST_DIFF else diff[:_LONGEST_DIFF] + "\n[the rest is left out]\n"


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
