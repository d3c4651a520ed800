"""Find the numbers in `info` that add up to the reward, by least squares."""

import itertools
import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Terms = dict[str, float]
"""The weight of each number in `info` that is a term of the reward."""

_LIKE_A_TERM = re.compile(r"rew|bonus|penalt|cost|alive|surviv|(^|/)r_", re.IGNORECASE)
_LIKE_A_TOTAL = re.compile(r"(?<![a-z])((sub)?total|sum)(?![a-z])", re.IGNORECASE)
_ROUNDING = 1e-5
_TRIMMING_ROUNDS = 6
_FEWEST_ROWS_FOR_A_WEIGHT = 5
_MOST_CONSTANTS = 6


@np.errstate(all="ignore")
def find_terms(rewards: Sequence[float], infos: Sequence[Mapping[str, float]]) -> Terms:
    """Return the terms that explain the rewards, given the numbers that came with each. A missing number counts as 0.

    A term may have any weight where most rewards are explained exactly, and otherwise only 1 or -1. Names decide only
    between numbers that explain the same, and whether a number that has always been 0 is listed.
    """
    names = sorted(dict.fromkeys(name for info in infos for name in info), key=_unlikeliness)
    table = np.array(
        [[reward, *(info.get(name, 0) for name in names)] for reward, info in zip(rewards, infos, strict=True)]
    )
    is_finite = np.isfinite(table)
    # A number that is rarely not finite costs those rows, and one that often is not is left out below.
    table = table[is_finite[:, 0] & is_finite[:, is_finite.mean(0) > 0.9].all(1)]
    if len(table) < 2 * len(names) + _FEWEST_ROWS_FOR_A_WEIGHT:
        return {}
    total = table[:, 0]
    columns = {name: each for name, each in zip(names, table.T[1:], strict=True) if np.isfinite(each).all()}
    copies = [name for name, each in columns.items() if total.any() and np.allclose(each, total, _ROUNDING, 0)]
    unpaid = [name for name, each in columns.items() if not each.any() and _LIKE_A_TERM.search(name)]
    parts = {name: each for name, each in columns.items() if each.any() and name not in copies}
    terms = _weights_of(total, parts)
    if copies and unpaid and not terms.keys() & set(filter(_LIKE_A_TERM.search, parts)):
        terms = {copies[0]: 1.0}  # it is the whole reward only until another term pays
    return terms and terms | dict.fromkeys(unpaid, 1.0)


def named_terms(wanted: Sequence[str], names: Sequence[str]) -> Terms:
    """Return the terms that `reward_terms` lists. A dict's name stands for its `names`, and `-` subtracts."""
    terms: Terms = {}
    for each in wanted:
        name = each.removeprefix("-")
        members = [member for member in names if member.startswith(f"{name}/")]
        members = [member for member in members if not _LIKE_A_TOTAL.search(member.removeprefix(name))]
        terms |= dict.fromkeys(members or [name], 1.0 if name == each else -1.0)
    return terms


def _unlikeliness(name: str) -> tuple[bool, bool]:
    return not _LIKE_A_TERM.search(name), bool(_LIKE_A_TOTAL.search(name))


def _weights_of(total: Floats, columns: dict[str, Floats]) -> Terms:
    constants = {name: each[0] for name, each in columns.items() if np.allclose(each, each[0], _ROUNDING, 0)}
    names, matrix = _independent({name: each for name, each in columns.items() if name not in constants}, len(total))
    sizes = np.abs(matrix).max(0)
    scaled = matrix / sizes
    exact = _exact_fit(scaled, total)
    fit = np.linalg.lstsq(scaled, total, rcond=None)[0] if exact is None else exact
    weights = fit / sizes
    errors = np.std(total - scaled @ fit) * np.sqrt(np.diag(np.linalg.pinv(scaled.T @ scaled))) / sizes
    terms = {}
    for index, name in enumerate(names, 1):
        weight = float(weights[index])
        if exact is None:
            if abs(abs(weight) - 1) < 0.2 and errors[index] < 0.1:
                terms[name] = float(np.sign(weight))
        elif abs(abs(weight) - 1) < 0.01:
            terms[name] = float(np.sign(weight))
        elif (
            np.count_nonzero(columns[name]) >= _FEWEST_ROWS_FOR_A_WEIGHT
            and abs(fit[index]) > _ROUNDING * np.abs(total).max()
        ):
            terms[name] = weight
    rest = float(np.median(total - sum(weight * columns[name] for name, weight in terms.items())))
    if not terms:  # with nothing else explained, a constant is believed only by its name
        constants = {name: each for name, each in constants.items() if exact is not None and _LIKE_A_TERM.search(name)}
    return terms | (_constant_terms(constants, rest) if abs(rest) > _ROUNDING * np.abs(total).mean() else {})


def _independent(columns: dict[str, Floats], rows: int) -> tuple[list[str], Floats]:
    """Return the columns that are no combination of earlier ones, and their matrix, which begins with ones."""
    names = []
    kept = [np.ones(rows)]
    basis = np.array(kept) / np.sqrt(rows)
    for name, column in columns.items():
        rest = column - basis @ column @ basis
        if np.linalg.norm(rest) > _ROUNDING * np.linalg.norm(column):
            names.append(name)
            kept.append(column)
            basis = np.vstack([basis, rest / np.linalg.norm(rest)])
    return names, np.array(kept).T


def _exact_fit(matrix: Floats, total: Floats) -> Floats | None:
    """Return weights that give most rows exactly, if there are any. A rare bonus may be missing from `info`."""
    rows = np.ones(len(total), bool)
    for _ in range(_TRIMMING_ROUNDS):
        fit = np.linalg.lstsq(matrix[rows], total[rows], rcond=None)[0].astype(np.float64)
        misses = np.abs(matrix @ fit - total)
        if misses[rows].max() <= _ROUNDING * np.abs(total[rows]).max():
            return fit
        rows = misses <= np.quantile(misses, 0.8)
    return None


def _constant_terms(constants: dict[str, float], rest: float) -> Terms:
    """Return the numbers that never change and make up the `rest` of each reward, such as a bonus for staying alive."""
    names = list(constants)[:_MOST_CONSTANTS]
    choices = (
        {name: sign for name, sign in zip(names, signs, strict=True) if sign}
        for signs in itertools.product((1.0, -1.0, 0.0), repeat=len(names))
    )
    fitting = (
        each for each in choices if abs(sum(sign * constants[name] for name, sign in each.items()) / rest - 1) < 0.01
    )
    return min(fitting, key=lambda each: sum(-1 if _LIKE_A_TERM.search(name) else 1 for name in each), default={})
