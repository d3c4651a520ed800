"""Compare runs: group them, find the settings in which they differ, and summarise their final scores."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import lru_cache
from itertools import takewhile

import numpy as np

from ..config.parsers import to_text
from ..config.run_config import HYPERPARAM, Settings
from ..runs.create_and_find import CURES_SUFFIX
from ..runs.labels import STARTING_TAG
from ..runs.listing import ListedRun
from ..runs.metrics import EPISODE_REWARD, EPISODE_SUCCESS, EVAL_REWARD, EVAL_SUCCESS, MEAN_REWARD, MEAN_SUCCESS
from ..runs.source_copy import SourceCopy
from ..util.formatting import MISSING, counted
from .export import Row, distinct_names, escape_formula
from .intervals import MIN_SEEDS, Floats, Statistic, summarise

FINAL_EPISODES = 100
MEASURES = {
    EVAL_REWARD: "the last evaluation",
    EPISODE_REWARD: f"the mean of the last {FINAL_EPISODES} training episodes",
    MEAN_REWARD: "SB3's last mean reward",
}
SUCCESS_MEASURES = {EVAL_REWARD: EVAL_SUCCESS, EPISODE_REWARD: EPISODE_SUCCESS, MEAN_REWARD: MEAN_SUCCESS}
"""The success rate that goes with each of the `MEASURES`."""

BEST_MARK = "best"
CODE = "code"
"""A key that stands among the settings of runs whose environments' code differs."""

_IGNORED_KEY_PREFIXES = ("checkpoint.", "record.", "watch.", "eval.seed", "speedups", "script_env", "reward_terms")
_KEYS_RESOLVED_AT_START = ("threads", HYPERPARAM + "policy")
_MIN_LENGTH_RATIO = 0.95


class Grouping(Enum):
    """A grouping combines the runs that differ only in seed, those with the same first tag, or none."""

    SEEDS = "Seeds as one"
    TAG = "First tag as one"
    NONE = "Every run alone"


@dataclass(frozen=True)
class ComparedRun:
    """A compared run is a listed run together with its settings and final scores."""

    run: ListedRun
    settings: Settings
    """Its settings, or an empty mapping if they are not known."""
    final_scores: dict[str, float]
    """Its final score, by each of the `MEASURES` and `SUCCESS_MEASURES` that it has."""
    sources: tuple[SourceCopy, ...] = ()
    """The copies of the user's code that it was trained with, if it has any."""

    @property
    def env_code(self) -> str:
        """Return a short name for the version of the environment's code, or for several if it has been changed."""
        return "+".join(dict.fromkeys(each.env_digest for each in self.sources))


@dataclass(frozen=True)
class Group:
    """A group is a named set of runs that are summarised together, such as the seeds of one configuration."""

    name: str
    members: tuple[ComparedRun, ...]

    def scores(self, measure: str | None) -> list[float]:
        """Return the members' final scores by `measure`, leaving out missing and non-finite ones."""
        scores = (each.final_scores.get(measure or "", math.nan) for each in self.members)
        return list(filter(math.isfinite, scores))

    def summary(self, measure: str | None, statistic: Statistic) -> tuple[float, ...]:
        """Return the statistic of the final scores, and then the ends of its 95 % bootstrap confidence interval.

        A single score is returned alone, and no scores give an empty tuple.
        """
        scores = tuple(self.scores(measure))
        return _bootstrapped(scores, statistic) if len(scores) > 1 else scores


@lru_cache(maxsize=2048)  # a live comparison asks again at every poll, for each of its tables
def _bootstrapped(scores: tuple[float, ...], statistic: Statistic) -> tuple[float, ...]:
    return tuple(float(each[0]) for each in summarise(np.array(scores)[:, None], statistic))


def final_scores(values: Mapping[str, Floats]) -> dict[str, float]:
    """Return the final value of each measure, given a run's values by metric.

    That is the mean of the last `FINAL_EPISODES` for a metric of single episodes, and the last point for the others.
    """
    scores = {}
    for measure in {*MEASURES, *SUCCESS_MEASURES.values()} & values.keys():
        last = values[measure][-FINAL_EPISODES if measure in (EPISODE_REWARD, EPISODE_SUCCESS) else -1 :]
        if len(last := last[np.isfinite(last)]):
            scores[measure] = float(last.mean())
    return scores


def best_first(groups: Sequence[Group], statistic: Statistic) -> list[Group]:
    """Sort groups by the success rate if all runs choose their best by that, and then by the final score.

    Of equal scores, as at an environment's maximum, the one whose interval reaches less far down comes first.
    """
    compared_runs = [each for group in groups for each in group.members]
    is_by_success = all(each.settings.get("eval.best_by") in ("success", EVAL_SUCCESS) for each in compared_runs)
    measures = success_measure(compared_runs) if is_by_success else None, common_measure(compared_runs)

    def merits(group: Group) -> list[float]:
        success, reward = (group.summary(each, statistic) or (-math.inf,) for each in measures)
        return [round(each, 9) for each in (success[0], *reward[:2])]

    return sorted(groups, key=merits, reverse=True)


def marks(groups: Sequence[Group], statistic: Statistic) -> list[list[str]]:
    """Return for each group whether it is the best, and whether it has the settings that its batch started from.

    Scores of different environments cannot be compared, so among those there is no best.
    """
    compared_runs = [each for group in groups for each in group.members]
    measure = common_measure(compared_runs)
    scored = [each for each in best_first(groups, statistic) if each.scores(measure)]
    environments = {each.settings.get("env") for each in compared_runs} - {None}
    winner = scored[0] if len(scored) > 1 and len(environments) < 2 else None
    return [
        [BEST_MARK] * (group is winner)
        + [STARTING_TAG] * (len(groups) > 1 and any(STARTING_TAG in each.run.labels.tags for each in group.members))
        for group in groups
    ]


def grouped(compared_runs: Sequence[ComparedRun], grouping: Grouping) -> list[Group]:
    """Divide runs into groups, and name each by its run, its tag, or the settings that set it apart."""
    names = dict(
        zip((each.run.path for each in compared_runs), distinct_names([e.run for e in compared_runs]), strict=True)
    )
    members_by_key: dict[object, list[ComparedRun]] = {}
    for each in _with_code_versions(_with_auto_resolved(compared_runs)):
        members_by_key.setdefault(_group_key(each, grouping) or each.run.path, []).append(each)
    representatives = [members[0] for members in members_by_key.values() if len(members) > 1]
    keys = [key for key in differing(representatives) if key != "seed" and not key.startswith(_IGNORED_KEY_PREFIXES)]
    # Use the fewest keys that tell the groups apart. Two algorithms differ in most settings, so try env and algo
    # alone first. Then try all keys but steps, since a curve shows its own length.
    choices = [key for key in keys if key in ("env", "algo")], [key for key in keys if key != "steps"]
    keys = next(
        (
            each
            for each in choices
            if len({_settings_label(e.settings, each) for e in representatives}) == len(representatives)
        ),
        keys,
    )
    start = _settings_before_cures(representatives)

    def name(members: list[ComparedRun]) -> str:
        if len(members) == 1:
            return names[members[0].run.path]
        if grouping is Grouping.TAG:
            return members[0].run.labels.tags[0]
        if members[0].run.study:  # its trials differ in too many settings to be called by them
            return _shared_name(members)
        settings = members[0].settings
        if start is not None:
            changed = [key for key in keys if settings.get(key) != start.get(key)]
            return _settings_label(settings, changed) if changed else "unchanged"
        return _settings_label(settings, keys) or _shared_name(members)

    return [Group(name(members), tuple(members)) for members in members_by_key.values()]


def differing(compared_runs: Sequence[ComparedRun]) -> list[str]:
    """Return the keys of the settings that are not the same in all runs.

    Keys that differ only in that some runs lack them come last. An `auto` that a run resolves as it starts is no
    difference, since it is only there while the run is queued.
    """
    values: dict[str, set[str]] = {}
    for each in compared_runs:
        for key, value in each.settings.items():
            is_open = key in _KEYS_RESOLVED_AT_START and value == "auto"
            values.setdefault(key, set()).update([] if is_open else [to_text(value)])
    shared = set(values).intersection(*(each.settings for each in compared_runs if each.settings))
    return sorted(
        (key for key, seen in values.items() if len(seen) > 1 or key not in shared),
        key=lambda key: len(values[key]) < 2,
    )


def code_diffs(groups: Sequence[Group]) -> str:
    """Return the diffs between the versions of each environment's code among these runs, or nothing if it has one."""
    versions: dict[object, dict[str, tuple[str, SourceCopy]]] = {}
    for each in (member for group in groups for member in group.members):
        for source in each.sources:
            versions.setdefault(each.settings.get("env"), {}).setdefault(source.env_digest, (each.run.name, source))
    diffs = []
    for (first_name, first), *others in (each.values() for each in versions.values()):
        title = f"{first_name}, code {first.env_digest}"
        diffs += [first.env_diff(other, title, f"{name}, code {other.env_digest}") for name, other in others]
    return "\n".join(diffs)


def shown_key(key: str) -> str:
    """Return a setting's key as the user sees it, without the `hyperparams.` prefix."""
    return key.removeprefix(HYPERPARAM)


def shown_value(settings: Settings, key: str) -> str:
    return to_text(settings[key]) if key in settings else MISSING


def common_measure(compared_runs: Sequence[ComparedRun]) -> str | None:
    """Choose one measure for all runs, since an evaluation and a training mean cannot be compared.

    It is the first of `MEASURES` that is available for at least half as many runs as the most common one.
    """
    counts = {measure: sum(measure in each.final_scores for each in compared_runs) for measure in MEASURES}
    return next((measure for measure, count in counts.items() if count and 2 * count >= max(counts.values())), None)


def success_measure(compared_runs: Sequence[ComparedRun]) -> str | None:
    """Return the success rate that goes with the common measure, if any run has it."""
    measure = SUCCESS_MEASURES.get(common_measure(compared_runs) or "")
    return measure if any(measure in each.final_scores for each in compared_runs) else None


def cautions(groups: Sequence[Group]) -> list[str]:
    """Explain why a confidence band or a score may mislead. Groups with the same problem share a sentence."""
    names_by_caution: dict[str, list[str]] = {}
    for group in groups:
        for caution in _group_cautions(group):
            names_by_caution.setdefault(caution, []).append(group.name)
    return [
        f"{names[0] if len(names) == 1 else counted(len(names), 'group')}: {caution}"
        for caution, names in names_by_caution.items()
    ]


def score_rows(groups: Sequence[Group], statistic: Statistic) -> Iterator[Row]:
    """Yield a header, and then one row for each run with its score, its group's summary and its settings.

    Only the settings that differ between the runs have a column.
    """
    compared_runs = [each for group in groups for each in group.members]
    measure = common_measure(compared_runs)
    successes = list(filter(None, [success_measure(compared_runs)]))
    keys = differing(compared_runs)
    group_columns = ("group", f"group {statistic.value}", "group 95 % low", "group 95 % high")
    yield (
        "run",
        "tags",
        "note",
        "steps",
        f"final {measure or 'score'}",
        *group_columns,
        *map(escape_formula, map(shown_key, keys)),
        *(f"final {success}" for success in successes),
    )
    for group in groups:
        summary = (*group.summary(measure, statistic), "", "", "")[:3]
        for each in group.members:
            run = each.run
            values = (each.settings.get(key, "") for key in keys)
            words = map(escape_formula, (run.name, ", ".join(run.labels.tags), run.labels.note))
            settings = (value if type(value) in (int, float) else escape_formula(to_text(value)) for value in values)
            yield (
                *words,
                run.status.steps,
                each.final_scores.get(measure or "", ""),
                escape_formula(group.name),
                *summary,
                *settings,
                *(each.final_scores.get(success, "") for success in successes),
            )


def _with_auto_resolved(compared_runs: Sequence[ComparedRun]) -> list[ComparedRun]:
    """Replace `auto` in the settings of runs that have not started, so that they group with their other seeds.

    A run resolves `auto` as it starts. One that has not started takes the values of a seed that has.
    """

    def is_unresolved(compared_run: ComparedRun) -> bool:
        return any(compared_run.settings.get(key) == "auto" for key in _KEYS_RESOLVED_AT_START)

    resolved_runs = (
        [each for each in compared_runs if not is_unresolved(each)] if any(map(is_unresolved, compared_runs)) else []
    )
    siblings = {_settings_key(each.settings, _KEYS_RESOLVED_AT_START): each.settings for each in resolved_runs}

    def resolve(compared_run: ComparedRun) -> ComparedRun:
        sibling = siblings.get(_settings_key(compared_run.settings, _KEYS_RESOLVED_AT_START), {})
        keys = (key for key in _KEYS_RESOLVED_AT_START if compared_run.settings.get(key) == "auto" and key in sibling)
        return replace(compared_run, settings=compared_run.settings | {key: sibling[key] for key in keys})

    return [resolve(each) if is_unresolved(each) else each for each in compared_runs]


def _with_code_versions(compared_runs: list[ComparedRun]) -> list[ComparedRun]:
    """Add the key `CODE` to the settings of all runs of an environment whose code is not the same in each.

    Runs without a copy then group with each other. Where only one version is known, they group with that.
    """
    versions: dict[object, set[str]] = {}
    for each in compared_runs:
        versions.setdefault(each.settings.get("env"), set()).update(filter(None, [each.env_code]))
    return [
        replace(each, settings=each.settings | {CODE: each.env_code or "unknown"})
        if len(versions[each.settings.get("env")]) > 1
        else each
        for each in compared_runs
    ]


def _settings_key(settings: Settings, also_ignored: tuple[str, ...] = ()) -> object:
    """Return a hashable form of the settings, without the seed and the keys that do not affect learning."""
    relevant = (each for each in settings.items() if each[0] not in ("seed", *also_ignored))
    return frozenset((key, to_text(value)) for key, value in relevant if not key.startswith(_IGNORED_KEY_PREFIXES))


def _group_key(compared_run: ComparedRun, grouping: Grouping) -> object:
    """Return a key that the runs of one group share, or a false value for a run that stays alone."""
    if grouping is Grouping.TAG:
        return compared_run.run.labels.tags[:1]
    if grouping is Grouping.NONE or "seed" not in compared_run.settings:
        return None
    return _settings_key(compared_run.settings)


def _settings_before_cures(compared_runs: Sequence[ComparedRun]) -> Settings | None:
    """Return the unchanged settings, if they are among these runs and all are trials of one Find a cure."""
    batch, *others = {each.run.batch for each in compared_runs} or [None]
    if others or not (batch and batch.name.rpartition("_")[0].endswith(CURES_SUFFIX)):
        return None
    return next((each.settings for each in compared_runs if STARTING_TAG in each.run.labels.tags), None)


def _settings_label(settings: Settings, keys: Sequence[str]) -> str:
    values = {key: to_text(settings[key]) for key in keys if key in settings}
    return ", ".join(value if key in ("env", "algo") else f"{shown_key(key)}={value}" for key, value in values.items())


def _shared_name(members: Sequence[ComparedRun]) -> str:
    letters = zip(*(each.run.name for each in members), strict=False)
    shared = "".join(each[0] for each in takewhile(lambda each: len(set(each)) == 1, letters))
    shared = shared.rstrip("0123456789").removesuffix("seed")
    return shared.rstrip("_-/ (") or _settings_label(members[0].settings, ("env", "algo"))


def _group_cautions(group: Group) -> Iterator[str]:
    if any(each.run.study and each.settings.get("eval.inherit_kwargs") is False for each in group.members):
        yield "trained with a study's env_kwargs, so only the evaluations can be compared, not the training rewards."
    begun = [each for each in group.members if each.run.status.steps]
    if len(group.members) < 2 or not begun:
        return
    if len(begun) < MIN_SEEDS:
        verb = "has" if len(begun) == 1 else "have"
        count = f"only {counted(len(begun), 'seed')}" + (f" {verb} begun" if len(begun) < len(group.members) else "")
        yield f"{count}. With fewer than {MIN_SEEDS}, the band is too narrow to trust."
    steps = [each.run.status.steps for each in begun]
    if min(steps) < _MIN_LENGTH_RATIO * max(steps):
        yield "the runs differ in length. Line and band end with the shortest, and final scores are of different steps."
    seeds = Counter(to_text(each.settings["seed"]) for each in group.members if "seed" in each.settings)
    if any(count > 1 for count in seeds.values()):
        yield "some runs have the same seed, so they are not independent."
