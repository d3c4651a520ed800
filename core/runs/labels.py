"""Read and write the labels that a user gives a run."""

import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ..errors import BadInput
from ..util.atomic import write_atomically

STARTING_TAG = "starting settings"
"""The tag of those runs of a batch whose settings the others vary."""


@dataclass(frozen=True)
class Labels:
    """Labels are the name, tags, note and colour that a user has given a run."""

    name: str = ""
    """The name to show. The folder is not renamed, so that a live run, a batch and a script still find it."""
    tags: tuple[str, ...] = ()
    note: str = ""
    color: str = ""
    is_unlisted: bool = False
    """Whether it is hidden from the run list. Reins hides another tool's log instead of deleting it."""


def parse_tags(text: str) -> tuple[str, ...]:
    """Split text at commas into distinct tags, without any leading `#`."""
    return tuple(dict.fromkeys(filter(None, (" ".join(each.strip().lstrip("#").split()) for each in text.split(",")))))


def read_labels(path: Path) -> Labels:
    """Read a run's labels. A missing or damaged file gives empty labels, so that the run is still listed."""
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
