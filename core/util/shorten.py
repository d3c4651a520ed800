"""Shorten a name without losing the parts in which it differs from its neighbours."""

import re
from collections.abc import Callable, Iterable

# A word ends after its separators. The minus of an exponent, as in 3e-4, or of a value is none.
_WORD = re.compile(r"(?:\de-|=-|[^-_/, ])+[-_/, ]*|[-_/, ]+")
_MARKS = re.compile(r"( \(\d+\)| [^\w\s])*$")


def shortened(name: str, neighbours: Iterable[str], fits: Callable[[str], bool]) -> str:
    """Replace words of `name` by an ellipsis until it `fits`, as far as that leaves it unlike its `neighbours`.

    The commonest words go first. The first and the last, which are usually the environment and the run's number, yield
    only to a word between them, or to a setting. A count or a symbol at the end stays.
    """
    if fits(name):
        return name
    words, marks = _split(name)
    own = _bare(words)
    others = [each for other in neighbours if not (each := set(_bare(_split(other)[0]))).issuperset(own)]
    middle = sorted(range(len(words) - 2, 0, -1), key=lambda index: -sum(own[index] in each for each in others))
    kept = set(range(len(words)))
    text = name
    for index in (*middle, 0, len(words) - 1):
        rest = {own[each] for each in kept - {index}}
        may_go = index in middle or any(each in middle or "=" in own[each] for each in kept - {index})
        if may_go and not any(rest <= each for each in others):
            kept.discard(index)
            text = re.sub("…+", "…", "".join(word if at in kept else "…" for at, word in enumerate(words))) + marks
            if fits(text):
                break
    return text


def _split(name: str) -> tuple[list[str], str]:
    stem = _MARKS.sub("", name, count=1)
    return _WORD.findall(stem), name[len(stem) :]


def _bare(words: list[str]) -> list[str]:
    return [each.rstrip("-_/, ") for each in words]
