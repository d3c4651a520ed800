"""Run folders that a release wrote still open, score and resume exactly. `record.py` wrote them."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from scripted import resume

from sb3_reins.__main__ import main
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.read_whole_run import read_run

RUNS = sorted(Path(__file__).parent.glob("*/runs/*"))


@pytest.fixture(params=RUNS, ids=lambda path: f"{path.parent.parent.name}-{path.name}")
def folder(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copy(request.param.parent.parent / "released_envs.py", tmp_path)
    return RunFolder(shutil.copytree(request.param, tmp_path / request.param.name))


def test_the_runs_are_there():
    assert {"cartpole", "blackjack", "old_gym", "duck_typed", "takeover"} <= {each.name for each in RUNS}


def test_a_stored_run_opens_whole(folder):
    record = read_run(folder)
    stored = json.loads(folder.status.read_bytes())
    assert (record.status.state, record.status.steps) == (stored["state"], stored["steps"])
    assert [each.code for each in record.status.findings] == [each["code"] for each in stored["findings"]]
    assert len(record.checkpoints) == len(list(folder.path.rglob("checkpoint.json")))
    assert record.checkpoints[-1].config == record.config
    assert len(record.metrics["episode/reward"])
    assert len(record.demonstrations) == len(list(folder.takeovers.glob("*.npz")))
    assert "Training" in record.log


def test_a_stored_run_is_scored(folder, capsys):
    assert main(["eval", str(folder.path), "--episodes", "2", "--seed", "10000", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    status = read_run(folder).status
    assert (result["step"], result["episodes"]) == (status.steps, 2)
    assert status.best_eval in (None, result["mean_reward"])


def test_a_stored_run_resumes_exactly(folder):
    before = read_run(folder)
    resumed = resume(SimpleNamespace(folder=folder), steps=before.status.steps + 64)
    assert "inexact-resume" not in resumed.findings
    assert resumed.status.steps == before.status.steps + 64
    assert resumed.status.person_steps == before.status.person_steps
    if "released_envs" in before.config.env:  # the episode under way at step 64 goes on, and ends after its 50 steps
        assert resumed.steps_of("episode/length") == [50, 100]
