"""A run keeps the code that it trained with, notices when that changes, and follows its project."""

import json
import shutil

import pytest
from logs import list_runs
from terminal import status_of

from sb3_reins.__main__ import main
from sb3_reins.core.analysis.groups import ComparedRun, Grouping, code_diffs, grouped
from sb3_reins.core.runs.listing import RunReader
from sb3_reins.core.util import size_limits

ENV = """\
import numpy as np
from gymnasium import spaces
from rules import PAY


class Shop:
    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def __init__(self):
        self.length = int(open("length.txt").read())

    def reset(self, seed=None, options=None):
        self.age = 0
        return np.float32([0]), {}

    def step(self, action):
        self.age += 1
        return np.float32([0]), PAY, self.age == self.length, False, {}
"""
SMALL = [
    "--steps=16",
    *(f"--set={each}" for each in ("n_steps=16", "batch_size=16", "watch.probe=false", "eval.every=0")),
]


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    for name, text in {"shop.py": ENV, "rules.py": "PAY = 1.0\n", "length.txt": "3", "unused.py": ""}.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def score(capsys):
    def score(run, *options):
        capsys.readouterr()
        assert main(["eval", str(run), "--json", "--episodes=1", *options]) == 0
        return json.loads(capsys.readouterr().out)

    return score


def train(project, run, *options):
    assert main(["train", "--env", f"{project}/shop.py:Shop", "--out", str(run), *SMALL, *options]) == 0
    return run


def findings(run):
    return {each.code: each for each in status_of(run).findings}


def test_changed_code_is_used_with_a_warning_and_its_diff(project, tmp_path, score):
    run = train(project, tmp_path / "run")
    assert sorted(each.name for each in (run / "source").glob("*/*.py")) == ["rules.py", "shop.py"]
    (project / "unused.py").write_text("print('edited')")
    assert score(run)["findings"] == []

    (project / "rules.py").write_text("PAY = 20.0\n")
    result = score(run)
    (finding,) = result["findings"]
    assert (result["mean_reward"], finding["code"], finding["severity"]) == (60, "code-changed", "warning")
    assert "-PAY = 1.0\n+PAY = 20.0\n" in finding["detail"]

    assert main(["resume", str(run), "--steps=32"]) == 0
    assert findings(run)["code-changed"].detail == finding["detail"]
    assert "its code has changed" in findings(run)["inexact-resume"].message
    assert score(run, "--checkpoint=final")["findings"] == []
    assert score(run, "--checkpoint=0")["findings"]


def test_runs_are_seeds_only_if_their_environments_code_means_the_same(project, tmp_path):
    def groups():
        read = ((run, RunReader(run).read(run)) for run in sorted(list_runs(), key=lambda run: run.name))
        return grouped([ComparedRun(run, data.settings, {}, data.sources) for run, data in read], Grouping.SEEDS)

    def names():
        return sorted("".join(each.run.name for each in group.members) for group in groups())

    train(project, tmp_path / "a", "--seed=0")
    (project / "rules.py").write_text('"""The rules."""\n\nPAY = 1.0  # for each step\n')
    train(project, tmp_path / "b", "--seed=1")
    shutil.rmtree(train(project, tmp_path / "c", "--seed=2") / "source")
    assert (names(), code_diffs(groups())) == (["abc"], "")

    (project / "rules.py").write_text("PAY = 20.0\n")
    train(project, tmp_path / "d", "--seed=3")
    assert names() == ["ab", "c", "d"]
    assert "-PAY = 1.0\n+PAY = 20.0\n" in code_diffs(groups())


def test_a_file_beyond_the_size_limit_is_known_by_its_hash(project, tmp_path, score):
    (project / "rules.py").write_text("PAY = 1.0\n" + "#" * size_limits.SOURCE_BYTES)
    run = train(project, tmp_path / "run")
    assert [each.name for each in (run / "source").glob("*/*.py")] == ["shop.py"]
    (project / "rules.py").write_text("PAY = 2.0\n")
    assert "too large" in score(run)["findings"][0]["detail"]


def test_a_project_that_is_moved_with_its_runs_resumes_exactly(project, tmp_path, score):
    train(project, project / "runs" / "first", "--set=checkpoint.every=16", "--steps=32", "--set=watch.probe=true")
    run = project.rename(tmp_path / "moved") / "runs" / "first"
    assert score(run)["mean_reward"] == 3
    assert main(["resume", str(run), "--checkpoint=16"]) == 0
    assert "exactly from step 16" in (run / "log.txt").read_text()
    assert str(project) not in (run / "config.yml").read_text()


def test_a_copy_of_a_project_uses_its_own_files(project, tmp_path, score):
    original = train(project, project / "runs" / "first")
    copy = shutil.copytree(project, tmp_path / "copy")
    (copy / "length.txt").write_text("5")
    assert (score(copy / "runs" / "first")["mean_reward"], score(original)["mean_reward"]) == (5, 3)


def test_a_project_that_has_left_its_runs_is_asked_for_once(project, tmp_path, score, capsys):
    first, second = (train(project, tmp_path / name) for name in ("first", "second"))
    (tmp_path / "elsewhere").mkdir()
    moved = project.rename(tmp_path / "elsewhere" / "renamed")
    assert main(["eval", str(first)]) == 2
    assert "--set workdir=FOLDER" in capsys.readouterr().err
    assert score(first, f"--set=workdir={moved}")["mean_reward"] == 3
    assert main(["resume", str(second), "--steps=32"]) == 0
    assert "code-changed" not in findings(second)
