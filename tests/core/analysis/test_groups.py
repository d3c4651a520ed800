from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sb3_reins.core.analysis.groups import (
    ComparedRun,
    Grouping,
    cautions,
    common_measure,
    differing,
    grouped,
    score_rows,
)
from sb3_reins.core.analysis.intervals import Statistic, summarise
from sb3_reins.core.config.run_config import flatten, parse_config
from sb3_reins.core.runs.labels import STARTING_TAG, Labels
from sb3_reins.core.runs.listing import ListedRun
from sb3_reins.core.runs.status import Status


def compared_run(name, steps=100, score=1.0, labels=None, **settings):
    config = parse_config(flatten({"env": "CartPole-v1"} | settings))
    run = ListedRun(Path(name), name, Status(steps=steps), labels or Labels())
    return ComparedRun(run, config.to_settings(), {"eval/mean_reward": score})


@pytest.mark.parametrize("runs", [3, 5, 8, 21])
@pytest.mark.parametrize("statistic", Statistic)
def test_the_statistic_and_its_band_are_those_of_a_plain_bootstrap(runs, statistic):
    rng = np.random.default_rng(runs)
    scores = rng.normal(size=(runs, 3))
    cut = runs // 4 * (statistic is Statistic.IQM)
    draws = np.sort(scores[rng.integers(runs, size=(20_000, runs))], axis=1)[:, cut : runs - cut].mean(axis=1)
    state = np.random.get_state()[1].copy()
    middle, low, high = summarise(scores, statistic)
    assert middle == pytest.approx(np.sort(scores, axis=0)[cut : runs - cut].mean(axis=0))
    for end, share in ((low, 2.5), (high, 97.5)):
        assert (np.percentile(draws, share - 1, axis=0) - 1e-9 <= end).all()
        assert (end <= np.percentile(draws, share + 1, axis=0) + 1e-9).all()
    assert (np.random.get_state()[1] == state).all()


def test_only_runs_that_differ_by_seed_alone_are_grouped():
    compared_runs = [
        compared_run(f"{gamma}_{seed}", seed=seed, gamma=gamma) for gamma in (0.9, 0.99) for seed in (0, 10_000)
    ]
    compared_runs.append(compared_run("alone", seed=1, algo="a2c"))
    groups = grouped(compared_runs, Grouping.SEEDS)
    assert [(each.name, len(each.members)) for each in groups] == [("gamma=0.9", 2), ("gamma=0.99", 2), ("alone", 1)]
    assert differing(compared_runs[:4]) == ["seed", "hyperparams.gamma", "eval.seed"]
    assert len(grouped(compared_runs, Grouping.NONE)) == len(grouped(compared_runs, Grouping.TAG)) == 5


@pytest.mark.parametrize(
    ("seeds", "last_steps", "caution"),
    [
        (range(5), 99, None),
        (range(3), 100, "run: only 3 seeds"),
        (range(5), 50, "run: the runs differ in length"),
        (range(5), 0, "run: only 4 seeds have begun"),
        ([0, 0, 1, 2, 3], 100, "run: some runs have the same seed"),
    ],
)
def test_a_band_that_may_mislead_says_so(seeds, last_steps, caution):
    compared_runs = [
        compared_run(f"run_seed{n}", last_steps if n == 0 else 100, seed=seed) for n, seed in enumerate(seeds)
    ]
    told = cautions(grouped(compared_runs, Grouping.SEEDS))
    assert [each[: len(caution or "")] for each in told] == ([caution] if caution else [])


def test_a_table_of_scores_keeps_names_and_notes_as_text():
    labels = Labels("=1+1", ("@all",), "-cmd")
    compared_runs = [
        compared_run(str(n), score=score, labels=None if n else labels, seed=n)
        for n, score in enumerate([-5, 1, 2, 3, 99])
    ]
    header, first, *_ = score_rows(grouped(compared_runs, Grouping.SEEDS), Statistic.IQM)
    assert (common_measure(compared_runs), header[4], header[-1]) == (
        "eval/mean_reward",
        "final eval/mean_reward",
        "seed",
    )
    assert (first[:5], first[6]) == (("'=1+1", "'@all", "'-cmd", 100, -5), pytest.approx(2))


def test_a_seed_that_waits_is_grouped_with_those_that_have_started():
    started = compared_run("a", steps=0, seed=0, threads=1, policy="MlpPolicy")
    (group,) = grouped([started, compared_run("b", steps=0, seed=1)], Grouping.SEEDS)
    assert differing(group.members) == ["seed"]


def test_a_setting_that_only_some_runs_have_differs():
    runs = [
        ComparedRun(compared_run("").run, settings, {})
        for settings in ({"env": "x"}, {"env": "x", "normalize": True}, {})
    ]
    assert differing(runs) == ["normalize"]


def test_one_run_without_an_evaluation_does_not_change_the_measure():
    final_scores = [{"eval/mean_reward": 1, "episode/reward": 2}] * 4 + [{"episode/reward": 2}]
    assert common_measure([ComparedRun(compared_run("").run, {}, each) for each in final_scores]) == "eval/mean_reward"


@pytest.mark.parametrize(
    ("batch", "changes", "names"),
    [
        ("A_PPO_cures_0123abcd", [{"gamma": 0.5}], ["unchanged", "gamma=0.5"]),
        ("A_PPO_cures_0123abcd", [{"gamma": 0.5}, {"n_epochs": 2}], ["unchanged", "gamma=0.5", "n_epochs=2"]),
        (
            "A_PPO_0123abcd",
            [{"gamma": 0.5}, {"n_epochs": 2}],
            ["gamma=0.99, n_epochs=10", "gamma=0.5, n_epochs=10", "gamma=0.99, n_epochs=2"],
        ),
    ],
)
def test_cures_are_named_by_their_change_and_a_grids_points_by_all_their_values(batch, changes, names):
    starting = Labels(tags=(STARTING_TAG,))
    alone = (
        compared_run(f"{place}_{seed}", labels=None if change else starting, seed=seed, **change)
        for place, change in enumerate([{}, *changes])
        for seed in range(2)
    )
    compared_runs = [replace(each, run=replace(each.run, batch=Path(batch))) for each in alone]
    assert [each.name for each in grouped(compared_runs, Grouping.SEEDS)] == names
