import os
import subprocess

import cluster
import pytest
import torch
from cluster import one_node_cluster, slurm
from scripted import run
from stable_baselines3 import PPO
from studies import QUICK, bandit_in
from terminal import started, status_of, wait_for

from sb3_reins.__main__ import main
from sb3_reins.core.batches.parse_seeds_and_grid import BatchRequest
from sb3_reins.core.studies.journal import Ending, Journal
from sb3_reins.core.studies.lock import stop_study
from sb3_reins.core.util.remote_paths import path_on
from sb3_reins.gui.dialogs.batch import BatchDialog
from sb3_reins.gui.dialogs.connect import QuestionDialog

pytestmark = pytest.mark.skipif(not (cluster.AVAILABLE or os.environ.get("CI")), reason="needs Slurm and munge")

# It dawdles until it is let through, which gives the test time to act.
GATE = """
import os, time
from gymnasium.envs.classic_control import CartPoleEnv

class Gate(CartPoleEnv):
    def step(self, action):
        time.sleep(0 if os.path.exists(os.path.dirname(__file__) + "/open") else 0.02)
        return super().step(action)
"""


@pytest.mark.long
@pytest.mark.timeout(420)
def test_five_seeds_outlast_pre_emption_and_a_time_limit_and_make_one_curve(user, tmp_path, capsys):
    (tmp_path / "gate.py").write_text(GATE)
    settings = {"env": str(tmp_path / "gate.py"), "steps": 6400, "n_steps": 128, "batch_size": 128, "n_epochs": 1}
    command = [
        "batch",
        "--on",
        "slurm",
        "--out",
        str(tmp_path / "out"),
        "--set=eval.every=0",
        "--set=watch.probe=false",
    ]
    command += [f"--set={key}={value}" for key, value in settings.items()]
    runs = [tmp_path / "out" / f"gate_PPO_seed{seed}" for seed in range(5)]
    with one_node_cluster():
        assert main([*command, "--set", "slurm.partition=nowhere"]) == 1
        assert "nvalid partition" in capsys.readouterr().err
        held = BatchRequest({"env": "CartPole-v1", "slurm.options": {"hold": True}}, [0, 1], {}, "slurm")
        stopped, cancelled = (each.folder for each in held.start_in_the_background().members)
        assert main(["ctl", str(stopped.path), "stop"]) == 0
        slurm("scancel", status_of(cancelled.path).job)
        assert not slurm("squeue", "--noheader")
        with started(*command, "--set", "slurm.partition=main", "--set", "slurm.time=20m") as process:
            user.wait_for(lambda: status_of(runs[0]).steps and status_of(runs[1]).steps)
            assert slurm("squeue", "-h", "-j", status_of(runs[4]).job, "-o", "%P %l %T") == "main 20:00 PENDING"

            (runs[0] / "control" / "channel.json").unlink()  # as from another machine, where only files reach it
            user.window.workspace.open_paths([runs[0]])
            user.wait_for(lambda: user.run and user.run.status.steps)
            assert "shared folder" in user.window.controls["takeover"].toolTip()
            user.press("P")
            user.wait_for(lambda: user.figure("phase") == "Paused")
            user.press("Ctrl+S")
            user.wait_for(lambda: any(each.kind == "manual" for each in user.run.checkpoints))

            with subprocess.Popen(["scancel", "--signal=USR2", status_of(runs[0]).job]) as warning:  # of a time limit
                user.wait_for(lambda: user.figure("phase") == "Queued")
                warning.kill()  # it would try again for as long as the job lives
            slurm("sbatch", "--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=true")
            user.wait_for(lambda: status_of(runs[1]).state == "queued")
            (tmp_path / "open").touch()
            user.qtbot.waitUntil(lambda: process.poll() is not None, timeout=300_000)
            assert process.returncode == 0
            user.wait_for(lambda: status_of(cancelled.path).state == "failed")
            assert "has left Slurm's queue" in status_of(cancelled.path).findings[0].message

    assert [status_of(each).state for each in runs] == ["finished"] * 5
    assert all("Resuming" in (each / "log.txt").read_text() for each in runs[:2])
    undisturbed = run(**settings, seed=1).weights
    requeued = PPO.load(runs[1] / "final" / "model.zip").policy.state_dict()
    assert all(torch.equal(undisturbed[key], requeued[key]) for key in undisturbed)

    user.window.workspace.open_paths([tmp_path / "out"])
    user.wait_for(lambda: user.window.workspace.comparison.paths)
    board = user.window.pages.compare_page.charts
    user.wait_for(lambda: [each.count for each in board.chart(board.large_metric).group_curves if each.band] == [5])


@pytest.mark.long
@pytest.mark.timeout(420)
def test_a_study_submits_its_trials_and_leaves_them_to_slurm_when_it_is_interrupted(tmp_path, capsys):
    study = tmp_path / "study"
    settings = [f"--set={key}={value}" for key, value in QUICK.items()]
    command = ["tune", f"--env={bandit_in(tmp_path)}", "--trials=2", "--on=slurm", f"--out={study}", *settings]
    first = study / "bandit_A2C_trial0"
    with one_node_cluster():
        assert main([*command, "--set=slurm.partition=nowhere"]) == 1
        assert "nvalid partition" in capsys.readouterr().err
        assert "nvalid partition" in Journal(study).problem
        with started(*command) as process:
            wait_for(lambda: status_of(first).job and status_of(first).steps)
            process.terminate()
            process.wait()
        wait_for(lambda: status_of(first).state == "finished")
        with started(*command):
            wait_for(lambda: any(each.fresh_scores for each in Journal(study).trials()))
            stop_study(study)
        wait_for(lambda: not slurm("squeue", "--noheader"))
    assert [each.ending for each in Journal(study).trials()] == [Ending.FINISHED] * 2
    assert (study / "best.yml").exists()


@pytest.mark.long
@pytest.mark.timeout(420)
def test_a_job_is_submitted_and_steered_through_a_login_node_that_plays_nothing_unasked(lab, user):
    with one_node_cluster():
        lab.set_login(f"export SLURM_CONF={os.environ['SLURM_CONF']}")
        user.window.open_actions.open(path_on("lab", ""))
        user.wait_for(lambda: user.window.workspace.connections.names)
        user.press("Ctrl+Shift+B")
        dialog = user.dialog(BatchDialog)
        dialog.choose_machine("lab")
        dialog.place_box.setCurrentText("A Slurm cluster")
        user.type_into(dialog, steps="1e9")
        dialog.queue_fields["seeds"].line.setText("0")
        user.wait_for(dialog.start_button.isEnabled)
        user.confirm(dialog.start_button)
        user.wait_for(lambda: user.run)
        (folder,) = lab.reins_home.glob("batches/*/*_seed0")
        user.window.workspace.show(None)
        user.wait_for(lambda: status_of(folder).steps)
        assert slurm("squeue", "-h", "-j", status_of(folder).job, "-o", "%T") == "RUNNING"

        (folder / "control" / "channel.json").unlink()  # as from a login node, where only files reach it
        user.window.open_actions.open(path_on("lab", folder))
        user.wait_for(lambda: user.window.workspace.live and user.run.series)
        assert "shared folder" in user.window.controls["takeover"].toolTip()
        user.press("P")
        user.wait_for(lambda: status_of(folder).state == "paused")
        user.press("Ctrl+S")
        user.wait_for(lambda: any(each.kind == "manual" for each in user.run.checkpoints))
        user.press("Ctrl+.")
        user.wait_for_end()
        assert not user.window.findChildren(QuestionDialog)
        user.press("Ctrl+Y")
        user.wait_for(lambda: user.window.findChildren(QuestionDialog))
        assert "login node" in user.window.findChild(QuestionDialog).text_label.text()
        user.window.findChild(QuestionDialog).reject()
        user.wait_for(lambda: not slurm("squeue", "--noheader"))
