"""The search closes in on good settings, and a study claims only what its fresh seeds show."""

import math
import random
from dataclasses import replace
from statistics import fmean

import pytest
from studies import add_trials, journal_of, planned

from sb3_reins.core.analysis.intervals import permutation_p_value, probability_of_improvement
from sb3_reins.core.errors import BadInput
from sb3_reins.core.studies.importances import importances
from sb3_reins.core.studies.journal import Ending, Journal, Trial
from sb3_reins.core.studies.results import Results
from sb3_reins.core.studies.search import next_point, should_prune
from sb3_reins.core.studies.start import require_startable

RATE = "hyperparams.learning_rate"
STARTING_SCORES = [10, 12, 9, 11, 10]


def searched(plan, trial_at):
    trials = []
    while len(trials) < plan.trials and (point := next_point(plan, trials)) is not None:
        trials.append(trial_at(len(trials), point))
    return trials


def closeness(point):
    return -(math.log10(point[RATE] / 1.5e-3) ** 2)


def test_the_search_closes_in_and_finds_the_setting_that_matters():
    plan = planned()
    noise = random.Random(0)
    trials = searched(
        plan, lambda n, point: Trial(n, point, Ending.FINISHED, {1: closeness(point) + noise.gauss(0, 0.1)})
    )
    assert fmean(closeness(each.point) for each in trials[-10:]) > -0.15  # random points average -0.57
    shares, caution = importances(plan.space, trials)
    assert (shares[RATE] > 0.6, caution) == (True, "")
    assert not importances(plan.space, trials[:9]).shares
    of_noise = ([Trial(e.number, e.point, e.ending, {1: noise.random()}) for e in trials[:12]] for _ in range(100))
    assert sum(not importances(plan.space, each).caution for each in of_noise) <= 10


def test_the_search_leaves_values_that_fail():
    def trial_at(number, point):
        fails = point[RATE] > 1e-4
        return Trial(number, point, Ending.FAILED) if fails else Trial(number, point, Ending.FINISHED, {1: 0})

    trials = searched(planned("learning_rate=1e-5..1:log"), trial_at)
    assert sum(each.ending is Ending.FAILED for each in trials[-10:]) <= 4  # of random points, 8 would


def test_a_small_space_is_tried_once_at_each_valid_point():
    plan = planned("n_steps=1,2", "n_envs=1..3", "gamma=0.9", n_envs=2)
    points = [tuple(each.point.values()) for each in searched(plan, lambda n, p: Trial(n, p, Ending.FINISHED, {1: 0}))]
    assert points[0] == (2,)  # the starting settings, whose other values are outside the space
    assert sorted(points[1:]) == [(1, 2, 0.9), (1, 3, 0.9), (2, 1, 0.9), (2, 2, 0.9), (2, 3, 0.9)]


def test_a_trial_below_the_median_is_pruned_but_not_too_early_too_late_or_as_trial_0():
    journal = journal_of(planned(steps=100))
    for number in range(6):
        journal.add(next_point(journal.plan, journal.trials()))
        for step in range(20, 101, 20) if 0 < number < 5 else ():
            journal.report(number, step, step)
        if 0 < number < 5:
            journal.end(number, Ending.FINISHED, 100, 100)
    verdicts = []
    for step in range(20, 101, 20):
        for number in (0, 5):
            journal.report(number, step, 10)
        verdicts.append((should_prune(journal, 0), should_prune(journal, 5)))
    assert verdicts == [(False, False), (False, True), (False, True), (False, True), (False, False)]


def results_with(*finalists, start=STARTING_SCORES):
    """Return a complete study whose last trials were the best in the search, and have these scores on fresh seeds."""
    plan = planned(trials=8 * len(finalists))
    fresh = {0: start} | {plan.trials - 1 - index: scores for index, scores in enumerate(finalists)}
    trials = [
        Trial(number, {}, Ending.FINISHED, {1: number}, 0, "", dict(enumerate(fresh.get(number, ()))))
        for number in range(plan.trials)
    ]
    return Results(plan, trials)


@pytest.mark.parametrize(
    ("finalists", "verdict", "best"),
    [
        ([[20, 90, 13, 15, 300]], "Trial 7 is better than", 7),
        ([[9, 10, 90, 8, 10]], "Trial 7 is not clearly better", 7),
        ([[5, 6, 7, 8, 20]], "No trial is better", 0),
        ([STARTING_SCORES], "No trial is better", 0),
        ([[1, 1, 1, 1, 1], [20, 21, 22, 23, 24]], "Trial 14 is better than", 14),
        ([[11, 13, 14, 10, 13]], "Trial 7 is not clearly better", 7),
        ([[20, 20, 20, 20, 9]], "Trial 7 is better than", 7),
        ([[20, 20, 20, 20, 9], [0] * 5, [0] * 5], "Trial 23 is not clearly better", 23),
        ([[99, 99, None, None, None]], "No trial is better", 0),
        ([[99, 99, 99, 99, None]], "Trial 7 is not clearly better", 7),
    ],
    ids=[
        "better",
        "lucky",
        "worse",
        "equal",
        "runner-up",
        "slight",
        "one finalist",
        "of three",
        "often fails",
        "fails once",
    ],
)
def test_verdicts(finalists, verdict, best):
    results = results_with(*finalists)
    assert results.conclusion.verdict.startswith(verdict)
    assert results.best.number == best


def test_the_figures_are_those_of_the_fresh_seeds():
    results = results_with([20, 24, 19, 23, 11])
    assert results.conclusion.details == (
        "On 5 fresh seeds, trial 7 has a mean of 19.4 (13 to 25.8), and the starting settings have a mean of 10.4 "
        "(8.98 to 11.8). The probability of improvement is 94%."
    )
    assert probability_of_improvement([1, 2], [1, 2]) == 0.5
    assert permutation_p_value([6, 7, 8, 9, 10], [1, 2, 3, 4, 5]) == pytest.approx(1 / 252)
    assert results_with([1] * 5, start=[None] * 5).conclusion.verdict.startswith("Trial 7 is better")
    rare = results_with([5, *[None] * 4], start=[None] * 5).conclusion
    assert "a mean of 5 and 4 of 5 runs failing, and the starting settings have 5 of 5 runs failing" in rare.details
    assert "not clearly better" in rare.verdict
    assert "nothing is confirmed" in str(results_with([None] * 5, start=[None] * 5).conclusion)
    assert "may be luck" in results_with([20, 24, 19, 23]).conclusion.details


def test_more_trials_keep_the_confirmed_winner_until_another_beats_it_on_fresh_seeds():
    before = results_with([50, 51, 52, 53, 54])
    lucky = Trial(8, {}, Ending.FINISHED, {1: 999})
    plan = replace(before.plan, trials=9)
    assert Results(plan, [*before.trials, lucky]).best.number == 7
    after = Results(plan, [*before.trials, replace(lucky, fresh_scores=dict.fromkeys(range(5), 10))])
    assert after.conclusion.verdict.startswith("Trial 7 is better")
    assert [each.trial.number for each in after.fresh] == [7, 0, 8]


def test_a_winner_that_has_trained_longer_is_said_to_have():
    results = results_with([50] * 5)
    longer = replace(results.trials[7], point={"hyperparams.n_envs": 64})
    assert "131,072 steps against 100,352" in Results(results.plan, [*results.trials[:7], longer]).conclusion.details


def test_a_folder_keeps_its_study_and_a_journal_that_a_crash_has_cut_goes_on(tmp_path):
    plan = planned("gamma=0.5..0.9", out=tmp_path / "study")
    add_trials(journal_of(plan), 2, lambda _: 1)
    require_startable(planned("gamma=.5..0.9", trials=50, out=plan.folder))
    for other, message in (
        (planned("gamma=0.5..0.9", steps=5, out=plan.folder), "started from other settings: steps=100000"),
        (planned("gamma=0.5..0.8", out=plan.folder), "searches another space: gamma=0.5..0.9"),
        (planned(out=tmp_path), "is not empty"),
    ):
        with pytest.raises(BadInput, match=message):
            require_startable(other)
    path = plan.folder / "journal.log"
    path.write_bytes(path.read_bytes() + b'{"op_code":4,"wor')
    add_trials(journal_of(plan), 1, lambda _: 2)
    assert [each.score for each in Journal(plan.folder).trials()] == [1, 1, 2]
    path.write_bytes(b"<html>\n" + path.read_bytes())
    with pytest.raises(BadInput, match=r"journal\.log is damaged"):
        Journal(plan.folder)
