"""What a person has written on a run: a name, tags, a note and a colour."""

import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ..errors import BadInput
from ..util.atomic import write_atomically


@dataclass(frozen=True)
class Labels:
    name: str = ""
    """The folder keeps its own, so that a live run, a batch and a script still find it."""
    tags: tuple[str, ...] = ()
    note: str = ""
    color: str = ""
    is_unlisted: bool = False
    """Another tool's log is not Reins' to delete, so it only leaves the list."""


def parse_tags(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (" ".join(each.strip().lstrip("#").split()) for each in text.split(",")))))


def read_labels(path: Path) -> Labels:
    """Damaged ones are no reason to hide the run."""
    with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
        stored = asdict(Labels()) | json.loads(path.read_bytes())
        color = stored["color"] if re.fullmatch("#[0-9a-fA-F]{6}", str(stored["color"])) else ""
        tags = tuple(map(str, stored["tags"]))
        return Labels(str(stored["name"]), tags, str(stored["note"]), color, bool(stored["is_unlisted"]))
    return Labels()


def write_labels(path: Path, labels: Labels) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, json.dumps(asdict(labels), indent=1).encode())
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
