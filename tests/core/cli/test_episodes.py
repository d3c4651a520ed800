"""`reins episodes` lists and exports recorded episodes, and plays checkpoints."""

import csv
import io
import json

import numpy as np
import pytest
from scripted import CASES, run

from sb3_reins.__main__ import main
from sb3_reins.core.runs.demonstrations import add_demonstration, read_episodes
from sb3_reins.core.runs.recordings import find_episode

SETTINGS = {"env": "corridor:Corridor", "algo": "a2c", "steps": 40, "eval.every": 20, "eval.episodes": 3}


@pytest.fixture
def training():
    return run(**SETTINGS)


@pytest.fixture
def episodes(capsys):
    def episodes(training, *options):
        capsys.readouterr()
        assert main(["episodes", training.folder.name, *map(str, options)]) == 0
        return capsys.readouterr().out

    return episodes


def test_the_list_and_an_export_agree_with_the_recording(training, episodes, tmp_path):
    listed = json.loads(episodes(training, "--json"))
    assert [each["id"] for each in listed] == [
        f"{step}-{rank}" for step in (20, 40) for rank in ("worst", "median", "best")
    ]
    assert [line.split()[0] for line in episodes(training).splitlines()] == ["id", *(each["id"] for each in listed)]
    episodes(training, "--id", "40-best", "--csv", tmp_path / "steps.csv")
    text = episodes(training, "--id", "40-best", "--csv", "-")
    assert (tmp_path / "steps.csv").read_text(encoding="utf-8-sig").splitlines() == text.splitlines()
    rows = [row for row in csv.DictReader(io.StringIO(text)) if row["reward"]]
    assert len(rows) == listed[-1]["length"]
    assert sum(float(row["reward"]) for row in rows) == pytest.approx(listed[-1]["reward"], abs=1e-4)
    places = find_episode(training.folder, "40-best").observations[""][:-1, 0]
    np.testing.assert_allclose([float(row["observation/0"]) for row in rows], places, rtol=1e-6)


def test_a_run_without_recordings_is_played_from_a_checkpoint(training, episodes):
    best = json.loads(episodes(training, "--json"))[-1]
    unrecorded = run(**SETTINGS, record__enabled=False)
    assert "has no recorded episodes" in episodes(unrecorded)
    (played,) = json.loads(episodes(unrecorded, "--json", "--checkpoint", "final", "--seed", best["seed"]))
    assert played == best | {"id": f"40-seed-{best['seed']}"}


def test_an_evaluation_without_a_checkpoint_plays_with_its_kept_policy(training, episodes):
    worst = json.loads(episodes(training, "--json"))[0]
    (played,) = json.loads(episodes(training, "--json", "--checkpoint", "20", "--seed", worst["seed"]))
    assert played == worst | {"id": f"20-seed-{worst['seed']}"}


def test_a_seed_that_was_taught_on_is_marked_and_left_out_of_a_test(episodes, capsys):
    training = run(**SETTINGS, teach__controller=f"{CASES}/controllers.py:Counting", teach__controller_episodes=1)
    for seed in (10_000, 1_000_000):
        add_demonstration(training.folder, 40, read_episodes(training.folder.path)[0] | {"corrected_seed": seed})
    assert {each["seed"] for each in json.loads(episodes(training, "--json")) if each["taught"]} == {10_000}
    assert episodes(training).count("no longer held out") == 2
    assert main(["eval", training.folder.name, "--episodes", "2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["seed"] > 1_000_000


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--id", "40-bset"], "40-best"),
        (["--csv", "steps.csv"], "needs one episode"),
        (["--id", "40-best", "--seed", "1"], "goes without"),
        (["--seed", "many"], "seed"),
        (["--checkpoint", "7"], "7"),
    ],
)
def test_a_mistake_is_named(training, options, problem, capsys):
    assert main(["episodes", training.folder.name, *options]) == 2
    assert problem in capsys.readouterr().err
