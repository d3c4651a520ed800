"""Shorten the names of a batch and of its runs, for a list that shows them together."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..config.algorithms import ALGORITHMS
from ..runs.create_and_find import CURES_SUFFIX

_ALGORITHM = "|".join(re.escape(each.title) for each in ALGORITHMS.values())


def batch_title(folder: Path) -> str:
    """Return the name of a batch's folder, without the digest that Reins adds to those that it names."""
    return re.sub(rf"(_(?:{_ALGORITHM})(?:{CURES_SUFFIX})?)_[0-9a-f]{{8}}$", r"\1", folder.name)


def member_titles(names: Sequence[str]) -> list[str]:
    """Return the names of a batch's run folders, without the environment and the algorithm where all share them."""
    shared = os.path.commonprefix(list(names))  # noqa: RUF071 (these are no paths)
    start = re.match(rf".*?_(?:{_ALGORITHM})_|.*_", shared)
    titles = (re.sub(r"(^|_)seed(\d+)$", r", seed \2", each[start.end() if start else 0 :]) for each in names)
    return [re.sub(r"^trial(?=\d)", "trial ", each.removeprefix(", ")) for each in titles]
