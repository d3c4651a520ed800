import os
import shutil
import subprocess
import threading
import time

import pytest
import torch
from scripted import run
from stable_baselines3 import PPO
from stable_baselines3.common.monitor import load_results
from stable_baselines3.common.save_util import load_from_zip_file

from sb3_reins.core.protocol.commands import Resume, SaveCheckpoint, Stop
from sb3_reins.core.runs.status import Phase, load_status

DISK_BYTES = 4 * 2**20
SETTINGS = {"env": "CartPole-v1", "steps": 320, "n_steps": 32, "batch_size": 32, "checkpoint__every": 64}


@pytest.fixture
def small_disk(home):
    home.mkdir()
    if (
        not shutil.which("mount")
        or subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "none", home], check=False).returncode
    ):
        pytest.skip("needs the right to mount a small file system")
    yield home
    subprocess.run(["umount", "--lazy", home], check=True)


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(os.urandom(DISK_BYTES))


def test_a_full_disk_pauses_the_run_and_damages_nothing(small_disk):
    def script(training):
        yield from training.until_step(70)
        fill(small_disk)
        yield from training.until_phase(Phase.PAUSED)
        while (status := load_status(training.folder.status)).state != "paused" or not status.findings:
            time.sleep(0.02)
            yield None
        assert [(each.code, each.cleared) for each in status.findings] == [("disk", False)]
        newest = training.checkpoints[-1]
        # Not `PPO.load`, which would reseed the run's generators.
        assert load_from_zip_file(newest.path / "model.zip")[0]["num_timesteps"] == newest.step
        (small_disk / "filler").unlink()
        training.supervisor.send(Resume())
        yield None

    training = run(script, **SETTINGS)
    assert training.findings["disk"].cleared
    assert [each.step for each in training.checkpoints] == [64, 128, 192, 256, 320, 320]
    assert load_results(str(training.folder.path))["r"].tolist() == training.metrics["episode/reward"]["value"].tolist()
    torch.testing.assert_close(training.weights, run(**SETTINGS).weights, rtol=0, atol=0)


def obstruct(training):
    yield from training.until_step(40)
    training.folder.checkpoints.rename(training.folder.path / "moved")
    training.folder.checkpoints.write_text("in the way")
    yield from training.until_phase(Phase.PAUSED)


def test_a_checkpoint_that_cannot_be_written_waits_until_it_can():
    def script(training):
        yield from obstruct(training)
        assert training.progress.steps == 64
        training.folder.checkpoints.unlink()
        yield Resume()

    training = run(script, **SETTINGS)
    assert (training.folder.checkpoints / "64" / "model.zip").exists()
    assert "cannot be written" in training.findings["disk"].message


def test_stop_still_saves_what_it_can():
    def script(training):
        yield from obstruct(training)
        yield Stop()

    assert PPO.load(run(script, expect="stopped", **SETTINGS).folder.final / "model.zip").num_timesteps == 64


def test_a_checkpoint_that_was_given_up_is_not_called_saved():
    def script(training):
        yield from training.until_step(40)
        training.folder.checkpoints.rename(training.folder.path / "moved")
        training.folder.checkpoints.write_text("in the way")
        yield SaveCheckpoint()
        yield from training.until_phase(Phase.PAUSED)
        yield Stop()

    training = run(script, expect="stopped", **SETTINGS | {"checkpoint__every": 0})
    said = str(training.updates)
    assert "The checkpoint could not be saved" in said
    assert "Checkpoint saved" not in said


def test_a_tensorboard_that_cannot_be_imported_is_done_without(monkeypatch):
    monkeypatch.setattr("stable_baselines3.common.logger.SummaryWriter", None)  # as SB3 leaves it then
    training = run(**SETTINGS)
    assert training.steps_of("train/loss")
    assert not list(training.folder.path.rglob("events.*"))


def test_a_model_that_cannot_be_saved_fails_at_step_0(monkeypatch):
    def build_with_a_lock(model, build=PPO._setup_model):
        build(model)
        model.lock = threading.Lock()

    monkeypatch.setattr(PPO, "_setup_model", build_with_a_lock)
    training = run(expect="failed", **SETTINGS)
    assert (training.status.steps, training.checkpoints) == (0, [])
    assert "cannot pickle" in training.findings["exception"].message
