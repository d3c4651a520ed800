"""Split each episode's return into the terms that the environment reports in `info`."""

import math
from collections import deque
from collections.abc import Callable, Sequence

from ...doctor.watch_steps import Sample
from ...envs.reward_terms import Terms, find_terms, named_terms
from ...errors import did_you_mean
from ...runs import metrics

Numbers = dict[str, float]

_STEPS_KEPT = 1000
_STEPS_BEFORE_A_SEARCH = 100
_UNEXPLAINED_KEPT = 200
_FIRST_EPISODES = 30
_LATEST_EPISODES = 100
_ROUNDING = 1e-4


class RewardByTerm:
    """Sum the numbers in `info` over each episode, and give the sums of the reward's terms as metrics.

    `wanted` is the setting `reward_terms`. With `auto`, the terms are found from the first steps, and searched for
    again when an episode's return is not explained, since some terms are rare.
    """

    def __init__(self, wanted: Sequence[str] | str, n_envs: int, notify: Callable[[str], None]) -> None:
        self._wanted = wanted
        self._notify = notify
        self.terms: Terms = {}
        self._sums: list[Numbers] = [{} for _ in range(n_envs)]
        self._names: dict[str, None] = {}
        self._nonzero_names: set[str] = set()
        self._steps: list[tuple[float, Numbers]] = []
        self._unexplained: deque[tuple[float, Numbers]] = deque(maxlen=_UNEXPLAINED_KEPT)
        """The mean reward and numbers of each episode whose return had a remainder."""
        self._first: list[Numbers] = []
        self._latest: deque[Numbers] = deque(maxlen=_LATEST_EPISODES)
        self._steps_seen = 0
        self._next_search = _STEPS_BEFORE_A_SEARCH
        self._has_remainder = False

    @property
    def known_terms(self) -> Terms | None:
        """Return the terms, which may be none, or None if they have not been searched for yet."""
        return self.terms if self.terms or self._next_search > _STEPS_BEFORE_A_SEARCH else None

    def stepped(self, sample: Sample, numbers: Sequence[Numbers]) -> None:
        """Add one step of all environments. `numbers` are those in each one's `info`."""
        self._steps_seen += len(numbers)
        if len(self._steps) < _STEPS_KEPT:
            self._steps += zip(sample.rewards.tolist(), numbers, strict=True)
        for sums, step in zip(self._sums, numbers, strict=True):
            for name, value in step.items():
                sums[name] = sums.get(name, 0.0) + value

    def end_episode(self, index: int, score: float, length: int, *, is_whole: bool) -> Numbers:
        """Return the metrics of an episode, which add up to `score`. `is_whole` says that `stepped` saw all of it."""
        sums = self._sums[index]
        self._sums[index] = {}
        self._names |= dict.fromkeys(sums)
        if not (is_whole and self._wanted and math.isfinite(score)):
            return {}
        if self._wanted != "auto":
            self._use_named_terms()
        elif self._names and _remainder(score, self._weighted(sums)):
            self._unexplained.append((score / length, {name: value / length for name, value in sums.items()}))
            self._search(sums)
        (self._first if len(self._first) < _FIRST_EPISODES else self._latest).append(sums)
        if not self.terms:
            return {}
        parts = self._weighted(sums)
        values = {metrics.REWARD_TERMS + name: value for name, value in parts.items()}
        remainder = _remainder(score, parts)
        self._has_remainder |= bool(remainder)
        return values | ({metrics.REWARD_REMAINDER: remainder} if self._has_remainder else {})

    def paying_term(self) -> tuple[str, float] | None:
        """Return the term whose sum over an episode has risen most, with that sum now, or None if none is known."""
        if not (self.terms and self._latest):
            return None
        early = self._means(self._first)
        late = self._means(self._latest)
        name = max(late, key=lambda each: late[each] - early[each])
        return (name, late[name]) if late[name] - early[name] > 1e-3 * sum(map(abs, late.values())) else None

    def _weighted(self, sums: Numbers) -> Numbers:
        """Return what each term adds to a return, given the sums of the numbers in `info`."""
        return {name: weight * sums.get(name, 0) for name, weight in self.terms.items()}

    def _means(self, episodes: Sequence[Numbers]) -> Numbers:
        return self._weighted(
            {name: sum(each.get(name, 0) for each in episodes) / len(episodes) for name in self.terms}
        )

    def _search(self, sums: Numbers) -> None:
        """Look for the terms when a number first differs from 0, and otherwise ever more rarely."""
        new_names = {name for name, value in sums.items() if value} - self._nonzero_names
        if self._steps_seen >= (_STEPS_BEFORE_A_SEARCH if new_names else self._next_search):
            self._nonzero_names |= new_names
            self._next_search = self._steps_seen + self._steps_seen // 4
            self.terms = find_terms(*zip(*self._steps, *self._unexplained, strict=True)) or self.terms

    def _use_named_terms(self) -> None:
        is_first = not self.terms
        self.terms = named_terms(self._wanted, list(self._names))
        for name in self.terms.keys() - self._names.keys() if is_first else ():
            hint = did_you_mean(name, self._names)
            self._notify(f"reward_terms names {name}, which was not a number in the first episode's info.{hint}")


def _remainder(score: float, parts: Numbers) -> float:
    """Return what the parts leave of the score, or 0 if that is only rounding."""
    remainder = score - sum(parts.values())
    return 0.0 if abs(remainder) <= _ROUNDING * sum(map(abs, parts.values())) else remainder
