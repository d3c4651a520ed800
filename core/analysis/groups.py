"""Sets runs side by side: which of them belong together, where they differ, and how they ended."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from itertools import takewhile

import numpy as np

from ..config.parsers import to_text
from ..config.run_config import HYPERPARAM, Settings
from ..runs.listing import ListedRun
from ..runs.metrics import EPISODE_REWARD, EVAL_REWARD, MEAN_REWARD
from ..util.formatting import MISSING, counted
from .export import Row, as_text, distinct_names
from .intervals import ENOUGH_SEEDS, Statistic, summarise

FINAL_EPISODES = 100
MEASURES = {
    EVAL_REWARD: "the last evaluation",
    EPISODE_REWARD: f"the mean of the last {FINAL_EPISODES} training episodes",
    MEAN_REWARD: "SB3's last mean reward",
}

_WITHOUT_EFFECT = ("checkpoint.", "watch.", "eval.seed")
_SETTLED_AT_THE_START = ("threads", HYPERPARAM + "policy")
_SAME_LENGTH = 0.95


class Grouping(Enum):
    SEEDS = "Seeds as one"
    TAG = "First tag as one"
    NONE = "Every run alone"


@dataclass(frozen=True)
class ComparedRun:
    run: ListedRun
    settings: Settings
    """Empty where they are not known."""
    finals: dict[str, float]
    """Its final score, by each of the `MEASURES` that it has."""


@dataclass(frozen=True)
class Group:
    name: str
    members: tuple[ComparedRun, ...]

    def scores(self, measure: str | None) -> list[float]:
        scores = (each.finals.get(measure or "", math.nan) for each in self.members)
        return list(filter(math.isfinite, scores))

    def summary(self, measure: str | None, statistic: Statistic) -> tuple[float, ...]:
        """The central score, and then its interval where there is one."""
        scores = self.scores(measure)
        values = [float(each[0]) for each in summarise(np.array(scores)[:, None], statistic)] if scores else []
        return tuple(values if len(scores) > 1 else scores)


def grouped(compared_runs: Sequence[ComparedRun], grouping: Grouping) -> list[Group]:
    names = dict(
        zip((each.run.path for each in compared_runs), distinct_names([e.run for e in compared_runs]), strict=True)
    )
    sets: dict[object, list[ComparedRun]] = {}
    for each in _settled(compared_runs):
        sets.setdefault(_likeness(each, grouping) or each.run.path, []).append(each)
    leaders = [members[0] for members in sets.values() if len(members) > 1]
    keys = [key for key in differing(leaders) if key != "seed" and not key.startswith(_WITHOUT_EFFECT)]
    # Two algorithms differ in most of their settings, and their names say enough. A curve shows its own length.
    choices = [key for key in keys if key in ("env", "algo")], [key for key in keys if key != "steps"]
    keys = next((each for each in choices if len({_told(e.settings, each) for e in leaders}) == len(leaders)), keys)

    def name(members: list[ComparedRun]) -> str:
        if len(members) == 1:
            return names[members[0].run.path]
        if grouping is Grouping.TAG:
            return members[0].run.labels.tags[0]
        return _told(members[0].settings, keys) or _shared_name(members)

    return [Group(name(members), tuple(members)) for members in sets.values()]


def differing(compared_runs: Sequence[ComparedRun]) -> list[str]:
    """The keys of the settings that are not the same in all runs. Last come those that only some of them have."""
    values: dict[str, set[str]] = {}
    for each in compared_runs:
        for key, value in each.settings.items():
            values.setdefault(key, set()).add(to_text(value))
    shared = set(values).intersection(*(each.settings for each in compared_runs if each.settings))
    return sorted(
        (key for key, seen in values.items() if len(seen) > 1 or key not in shared),
        key=lambda key: len(values[key]) < 2,
    )


def shown_key(key: str) -> str:
    return key.removeprefix(HYPERPARAM)


def shown_value(settings: Settings, key: str) -> str:
    return to_text(settings[key]) if key in settings else MISSING


def common_measure(compared_runs: Sequence[ComparedRun]) -> str | None:
    """One for all runs, since an evaluation and a training mean cannot be compared: the first that half have."""
    counts = {measure: sum(measure in each.finals for each in compared_runs) for measure in MEASURES}
    return next((measure for measure, count in counts.items() if count and 2 * count >= max(counts.values())), None)


def cautions(groups: Sequence[Group]) -> list[str]:
    """Why a band or a score may mislead. Groups with the same trouble share a sentence."""
    troubles: dict[str, list[str]] = {}
    for group in groups:
        for trouble in _troubles(group):
            troubles.setdefault(trouble, []).append(group.name)
    return [
        f"{names[0] if len(names) == 1 else counted(len(names), 'group')}: {trouble}"
        for trouble, names in troubles.items()
    ]


def score_rows(groups: Sequence[Group], statistic: Statistic) -> Iterator[Row]:
    """A row for each run, with its group's result beside it."""
    compared_runs = [each for group in groups for each in group.members]
    measure = common_measure(compared_runs)
    keys = differing(compared_runs)
    about_the_group = ("group", f"group {statistic.value}", "group 95 % low", "group 95 % high")
    yield (
        "run",
        "tags",
        "note",
        "steps",
        f"final {measure or 'score'}",
        *about_the_group,
        *map(as_text, map(shown_key, keys)),
    )
    for group in groups:
        summary = (*group.summary(measure, statistic), "", "", "")[:3]
        for each in group.members:
            run = each.run
            values = (each.settings.get(key, "") for key in keys)
            words = map(as_text, (run.name, ", ".join(run.labels.tags), run.labels.note))
            settings = (value if type(value) in (int, float) else as_text(to_text(value)) for value in values)
            yield *words, run.status.steps, each.finals.get(measure or "", ""), as_text(group.name), *summary, *settings


def _settled(compared_runs: Sequence[ComparedRun]) -> list[ComparedRun]:
    """What is `auto` is settled as a run starts. One that has not started takes the values of a seed that has."""

    def is_waiting(compared_run: ComparedRun) -> bool:
        return any(compared_run.settings.get(key) == "auto" for key in _SETTLED_AT_THE_START)

    others = [each for each in compared_runs if not is_waiting(each)] if any(map(is_waiting, compared_runs)) else []
    siblings = {_essence(each.settings, _SETTLED_AT_THE_START): each.settings for each in others}

    def settle(compared_run: ComparedRun) -> ComparedRun:
        theirs = siblings.get(_essence(compared_run.settings, _SETTLED_AT_THE_START), {})
        keys = (key for key in _SETTLED_AT_THE_START if compared_run.settings.get(key) == "auto" and key in theirs)
        return replace(compared_run, settings=compared_run.settings | {key: theirs[key] for key in keys})

    return [settle(each) if is_waiting(each) else each for each in compared_runs]


def _essence(settings: Settings, also_without: tuple[str, ...] = ()) -> object:
    counted_settings = (each for each in settings.items() if each[0] not in ("seed", *also_without))
    return frozenset((key, to_text(value)) for key, value in counted_settings if not key.startswith(_WITHOUT_EFFECT))


def _likeness(compared_run: ComparedRun, grouping: Grouping) -> object:
    if grouping is Grouping.TAG:
        return compared_run.run.labels.tags[:1]
    if grouping is Grouping.NONE or "seed" not in compared_run.settings:
        return None
    return _essence(compared_run.settings)


def _told(settings: Settings, keys: Sequence[str]) -> str:
    values = {key: to_text(settings[key]) for key in keys if key in settings}
    return ", ".join(value if key in ("env", "algo") else f"{shown_key(key)}={value}" for key, value in values.items())


def _shared_name(members: Sequence[ComparedRun]) -> str:
    letters = zip(*(each.run.name for each in members), strict=False)
    shared = "".join(each[0] for each in takewhile(lambda each: len(set(each)) == 1, letters))
    shared = shared.rstrip("0123456789").removesuffix("seed")
    return shared.rstrip("_-/ (") or _told(members[0].settings, ("env", "algo"))


def _troubles(group: Group) -> Iterator[str]:
    begun = [each for each in group.members if each.run.status.steps]
    if len(group.members) < 2 or not begun:
        return
    if len(begun) < ENOUGH_SEEDS:
        verb = "has" if len(begun) == 1 else "have"
        count = f"only {counted(len(begun), 'seed')}" + (f" {verb} begun" if len(begun) < len(group.members) else "")
        yield f"{count}. With fewer than {ENOUGH_SEEDS}, the band is too narrow to trust."
    steps = [each.run.status.steps for each in begun]
    if min(steps) < _SAME_LENGTH * max(steps):
        yield "the runs differ in length. Line and band end with the shortest, and final scores are of different steps."
    seeds = Counter(to_text(each.settings["seed"]) for each in group.members if "seed" in each.settings)
    if any(count > 1 for count in seeds.values()):
        yield "some runs have the same seed, so they are not independent."
