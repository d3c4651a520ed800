import os
import shutil

from scripted import run

from sb3_reins.core.runs.checkpoints import CheckpointLister, find_checkpoint, list_checkpoints, name_checkpoint

SETTINGS = {"env": "CartPole-v1", "algo": "a2c", "checkpoint__every": 5}


def numbered(training):
    return [each.step for each in training.checkpoints if each.kind != "final"]


def test_a_checkpoint_that_is_named_during_the_run_stays_however_far_back_it_is():
    def script(training):
        yield from training.until_step(127)
        for step in ("5", "120"):
            name_checkpoint(training.folder, find_checkpoint(training.folder, step), f"at {step}")
        shutil.rmtree(training.folder.checkpoints / "115")

    training = run(script, steps=200, checkpoint__keep=26, **SETTINGS)
    assert numbered(training) == [5, *range(65, 115, 5), *range(120, 205, 5)]


def test_a_lister_reads_again_only_what_has_changed():
    folder = run(steps=25, checkpoint__keep=9, **SETTINGS).folder
    for each in (*folder.checkpoints.iterdir(), folder.final):
        os.utime(each, (1, 1))  # a folder that has just changed is always read again
    lister = CheckpointLister(folder)
    before = lister.list()
    name_checkpoint(folder, find_checkpoint(folder, "10"), "early")
    shutil.rmtree(folder.checkpoints / "25")
    after = lister.list()
    assert after == list_checkpoints(folder)
    assert [each.name for each in after if not any(each is known for known in before)] == ["early"]
