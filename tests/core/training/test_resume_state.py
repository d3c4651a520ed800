"""However an environment or a callback keeps its state, a resume is exact or says that it is not."""

import pytest
import torch
from random_programs import CALLBACK, HELPER, KEEPINGS, task_source
from scripted import branch, run

from sb3_reins.__main__ import main
from sb3_reins.core.runs.checkpoints import read_checkpoint
from sb3_reins.core.training.checkpoint import restore

SETTINGS = {"steps": 96, "checkpoint.every": 48, "n_steps": 16, "batch_size": 16, "n_epochs": 1, "watch.probe": True}
# The other ways are left to the differential test, since each costs two child processes.
SOME_KEEPINGS = [
    "view",
    "views in a dict",
    "bound NumPy",
    "module counter",
    "iterator",
    "tensor view",
    "module closure",
    "module iterator",
]


@pytest.fixture
def task(tmp_path, request):
    """Write the environment under a name of its own, since this process keeps the modules that it has imported."""

    def task(keeping):
        file = tmp_path / f"task_{abs(hash(request.node.name))}.py"
        file.write_text(task_source([KEEPINGS[keeping]]))
        (tmp_path / "helper.py").write_text(HELPER)
        return f"{file}:Task"

    return task


def is_same(one, other):
    return all(map(torch.equal, one.weights.values(), other.weights.values()))


def notices(training):
    return training.folder.log.read_text()


@pytest.mark.parametrize("keeping", SOME_KEEPINGS)
def test_a_resume_is_exact_or_says_that_it_is_not(keeping, task):
    straight = run(env=task(keeping), **SETTINGS)
    resumed = branch(straight, checkpoint="48")
    if KEEPINGS[keeping].can_be_restored:
        assert is_same(straight, resumed)
        assert "exactly from step 48" in notices(resumed)
    else:
        assert "episodes start afresh" in resumed.findings["inexact-resume"].message
        assert "exactly" not in notices(resumed)


@pytest.mark.long
def test_the_generators_of_subprocesses_are_restored(task, tmp_path):
    straight, resumed = tmp_path / "straight", tmp_path / "resumed"
    options = [f"--set={key}={value}" for key, value in (SETTINGS | {"vec_env": "subproc"}).items()]
    assert main(["train", "--env", task("global NumPy"), "--out", str(straight), *options]) == 0
    assert main(["resume", str(straight), "--checkpoint", "48", "--out", str(resumed)]) == 0
    assert read_checkpoint(resumed / "final").weights == read_checkpoint(straight / "final").weights
    assert "exactly from step 48" in (resumed / "log.txt").read_text()


def test_a_callback_goes_on_with_its_state_and_what_it_had_changed(tmp_path):
    (tmp_path / "anneal.py").write_text(CALLBACK)
    straight = run(env="CartPole-v1", callback=f"{tmp_path}/anneal.py:Anneal", **SETTINGS)
    resumed = branch(straight, checkpoint="48")
    assert resumed.model.gamma == straight.model.gamma < 0.9
    assert is_same(straight, resumed)


def test_without_a_trial_a_resume_does_not_claim_to_be_exact(task):
    resumed = branch(run(env=task("view"), **SETTINGS | {"watch.probe": False}), checkpoint="48")
    assert "no spare environment could be tried" in notices(resumed)
    assert "exactly" not in notices(resumed)


def test_the_device_in_use_is_compared_and_not_the_setting(monkeypatch):
    straight = run(env="CartPole-v1", **SETTINGS)
    here = restore.arithmetic_of(straight.model)
    monkeypatch.setattr(restore, "arithmetic_of", lambda _: here | {"device": "another card"})
    assert (
        "another device may round differently" in branch(straight, checkpoint="48").findings["inexact-resume"].message
    )
