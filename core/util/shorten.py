"""Shorten a name without losing the parts in which it differs from its neighbours."""

import re
from collections.abc import Callable, Iterable

# A word ends after its separators. The minus of an exponent, as in 3e-4, or of a value is none.
_WORD = re.compile(r"(?:\de-|=-|[^-_/, ])+[-_/, ]*|[-_/, ]+")


def shortened(name: str, neighbours: Iterable[str], fits: Callable[[str], bool]) -> str:
    """Replace words of `name` by an ellipsis until it `fits`, as far as that leaves it unlike its `neighbours`.

    The words go from right to left. The last always stays, since it is usually a run's number or seed.
    """
    if fits(name):
        return name
    words = _WORD.findall(name)
    needed = {len(words) - 1}
    for other in map(_WORD.findall, neighbours):
        differing = [index for index, (ours, theirs) in enumerate(zip(words, other, strict=False)) if ours != theirs]
        needed.update(index for index in differing[:1] if index)
    if len(needed) == 1:  # the first word names the environment, so it yields only to a difference further on
        needed.add(0)
    text = name
    for index in reversed(range(len(words))):
        if index not in needed and not fits(text):
            words[index] = "…"
            text = re.sub("…+", "…", "".join(words))
    return text
