"""Another machine's runs in the window, through a real sshd."""

import numpy as np
import psutil
import pytest
from logs import MEAN, list_runs, stored_run, write_sb3_logs
from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QInputDialog
from scripted import run
from ssh_host import REINS
from stable_baselines3 import A2C
from studies import add_trials, bandit_in, journal_of, planned
from terminal import status_of, training, wait_for

from sb3_reins.core.remote.machines import machine_named
from sb3_reins.core.runs.loading_snippet import loading_snippet
from sb3_reins.core.runs.metrics import EPISODE_REWARD, read_metrics
from sb3_reins.core.util.remote_paths import path_on, plain_path
from sb3_reins.gui.dialogs.batch import BatchDialog
from sb3_reins.gui.dialogs.change_settings import ChangesDialog
from sb3_reins.gui.dialogs.connect import ConnectDialog, QuestionDialog
from sb3_reins.gui.dialogs.find_cure import CureDialog
from sb3_reins.gui.dialogs.new_run import NewRunDialog
from sb3_reins.gui.dialogs.remote_file_picker import RemoteFilePicker
from sb3_reins.gui.dialogs.score_checkpoint import ScoringDialog
from sb3_reins.gui.windows.playback_window import PlaybackWindow

CURVE = {MEAN: ([100, 200], [1, 2])}


def shown_dialog(user, kind):
    user.wait_for(lambda: any(each.isVisible() for each in user.window.findChildren(kind)))
    return user.dialog(kind)


def connect(user, typed="lab"):
    user.press("Ctrl+Shift+M")
    dialog = user.dialog(ConnectDialog)
    QTest.keyClicks(dialog.host_line, typed)
    user.confirm(dialog.connect_button)


def heading(user):
    return next((row.summary for row in user.window.run_list.rows.rows if row.title == "lab"), "")


def open_remote(user, folder):
    user.window.open_actions.open(path_on("lab", folder))
    user.wait_for(lambda: user.run)


def test_a_hosts_runs_are_listed_compared_remembered_and_taken_off(lab, launch):
    stored_run("here", CURVE)
    with lab.as_home():
        there = stored_run("there", CURVE, seed=1, gamma=0.9)
    write_sb3_logs(lab.home / "logs", ["csv"], [8, 16])
    user = launch()
    connect(user, "lab:~/logs")
    user.wait_for(lambda: heading(user) == "Connected · 2 runs")
    assert [row.title for row in user.window.run_list.rows.rows][:2] == ["here_1", "lab"]
    user.press("Ctrl+Shift+A")
    comparison = user.window.workspace.comparison
    user.wait_for(lambda: len(comparison.paths) == 3 and not comparison.is_loading)
    assert all(MEAN in curves for group in comparison.overlay.run_groups for curves in group.runs)
    user.click_run(there.name)
    user.wait_for(lambda: user.run)
    assert user.window.windowTitle() == f"{there.name} on lab – Reins"
    assert user.run.series[MEAN].values.tolist() == [1, 2]
    assert "no trash" in user.window.controls["trash"].toolTip()
    user.window.close()

    user = launch()
    user.wait_for(lambda: there.name in user.listed)
    user.click_run("lab")
    assert there.name not in [row.title for row in user.window.run_list.rows.rows]
    user.press("Ctrl+Shift+W")
    assert (heading(user), user.listed) == ("", ["here_1"])


def test_a_run_opens_though_the_window_sees_the_link_before_it_hears_that_connecting_has_ended(lab, user):
    with lab.as_home():
        there = stored_run("there", CURVE)
    user.window.open_actions.open(path_on("lab", there.path))
    wait_for(lambda: not machine_named("lab").stale)  # this handles no events
    for timer in user.window.workspace.connections.findChildren(QTimer):
        timer.timeout.emit()
    user.wait_for(lambda: user.run)
    assert heading(user) == "Connected · 1 run"


def test_disconnect_gives_up_a_first_connection_that_hangs(lab, user):
    def ssh_processes():
        return [each for each in psutil.Process().children() if each.name() == "ssh"]

    lab.set_login("cat >/dev/null")
    connect(user)
    user.wait_for(lambda: user.window.controls["disconnect"].isEnabled() and ssh_processes())
    assert "Disconnect" in user.window.notice.text()
    user.press("Ctrl+Shift+W")
    user.wait_for(lambda: not ssh_processes())
    assert heading(user) == ""
    assert not user.window.controls["disconnect"].isEnabled()
    lab.set_login("")
    connect(user)
    user.wait_for(lambda: heading(user).startswith("Connected"))


def test_disconnect_is_not_advised_when_it_would_act_on_another_host(lab, user):
    with lab.as_home():
        there = stored_run("there", CURVE)
    connect(user, "lab2")
    user.wait_for(lambda: user.window.workspace.connections.names == ["lab2"])
    open_remote(user, there.path)
    user.wait_for(lambda: heading(user) == "Connected · 1 run")
    lab.set_login("cat >/dev/null")
    machine_named("lab2").disconnect()
    user.wait_for(lambda: machine_named("lab2").stale)
    user.window.open_actions.open(path_on("lab2", ""))
    user.wait_for(lambda: user.window.notice.text().startswith("Connecting"))
    assert user.window.run_list.chosen_machine == "lab"
    assert user.window.notice.text() == "Connecting to lab2…"


def test_signing_in_happens_in_dialogs_and_a_lost_link_does_not_ask_again(lab, user):
    (lab.folder / "known_hosts").write_text("")
    (lab.home / "bin" / "reins").unlink()
    lab.set_passphrase("open sesame")

    def give_passphrase():
        user.wait_for(lambda: "passphrase" in shown_dialog(user, QuestionDialog).text_label.text())
        QTest.keyClicks(user.dialog(QuestionDialog).secret_line, "open sesame\r")

    connect(user)
    question = shown_dialog(user, QuestionDialog)
    assert "SHA256:" in question.text_label.text()
    assert not question.accept_button.isDefault()
    assert question.focusWidget() is not question.accept_button
    user.click(question.accept_button)
    give_passphrase()
    dialog = shown_dialog(user, ConnectDialog)
    assert "Reins was not found on lab" in dialog.problem_label.text()
    QTest.keyClicks(dialog.place_line, f"{REINS}\r")
    give_passphrase()
    user.wait_for(lambda: heading(user).startswith("Connected"))

    with lab.link_down("cut"):
        user.wait_for(lambda: heading(user).startswith("Out of reach"))
    user.wait_for(lambda: heading(user) == "Click to sign in")
    assert not user.window.findChildren(QuestionDialog)
    user.click_run("lab")
    give_passphrase()
    user.wait_for(lambda: heading(user).startswith("Connected"))


@pytest.mark.long
@pytest.mark.parametrize("how", ["silent", "cut"])
def test_a_takeover_whose_link_drops_pauses_and_the_window_catches_up(lab, user, how):
    lab.set_link(0.05, 10e6)
    folder = lab.home / "run"
    with training(folder, "--env=CartPole-v1", "--algo=a2c", "--steps=1e9", "--set=eval.every=0"):
        open_remote(user, folder)
        user.wait_for(lambda: user.run.frame and user.run.keymap)
        user.press("T")
        user.key("Right", down=True)
        user.wait_for(lambda: user.run.status.person_steps > 5)
        with lab.link_down(how):
            user.wait_for(lambda: status_of(folder).state == "paused" and not status_of(folder).person_driving)
            user.wait_for(lambda: user.figure("phase") == "Out of date" and heading(user).startswith("Out of reach"))
            assert "does not answer" in user.window.controls["pause"].toolTip()
        user.key("Right", down=False)
        user.wait_for(lambda: user.window.workspace.live and user.figure("phase") == "Paused")
        assert not user.window.workspace.live.driving
        user.wait_for(lambda: user.run.frame)
        before = user.run.status.steps
        user.press(".")
        user.wait_for(lambda: user.run.status.steps == before + 1)
        user.press("P")
        user.wait_for(lambda: user.run.status.steps > before + 500)
        user.press("Ctrl+U")
        user.wait_for(lambda: user.run.player_state)
        user.press("Ctrl+.")
        user.wait_for_end()
    stored = read_metrics(folder / "metrics")[EPISODE_REWARD]["value"]
    user.wait_for(lambda: np.array_equal(user.run.series[EPISODE_REWARD].values, stored))
    assert user.run.demonstrations


@pytest.mark.long
def test_a_remote_checkpoint_is_replayed_played_scored_named_downloaded_and_resumed(lab, user, tmp_path):
    with lab.as_home():
        folder = run(env="corridor:Corridor", algo="a2c", steps=100, eval__every=100, eval__episodes=3).folder
    open_remote(user, folder.path)
    with lab.link_down("cut"):
        user.wait_for(lambda: heading(user).startswith("Out of reach"))
        user.press("F3")
    tab = user.page.episodes
    user.wait_for(lambda: tab.cards[0].note.text() == "The replay matches the recording.")
    user.wait_for(lambda: tab.map_card.heat_map.grid is not None)
    user.press("F3")

    user.press("Ctrl+Y")
    window = shown_dialog(user, PlaybackWindow)
    user.wait_for(lambda: window.cards[0].display.frame)
    window.save_episode(tmp_path / "episode.gif")
    user.wait_for(lambda: window.note.text().startswith("Saved"))
    assert (tmp_path / "episode.gif").read_bytes().startswith(b"GIF")
    window.close()
    user.come_back()

    user.press("Ctrl+Shift+T")
    scoring = user.dialog(ScoringDialog)
    user.click(scoring.test_button)
    user.wait_for(lambda: scoring.score.text().startswith("Mean reward"))
    scoring.close()
    user.come_back()

    user.press("F2")
    user.dialog(QInputDialog).setTextValue("keep")
    user.dialog(QInputDialog).accept()
    user.come_back()
    user.wait_for(lambda: "keep" in [each.name for each in user.run.checkpoints])

    user.press("Ctrl+Shift+V")
    user.dialog(QFileDialog).setDirectory(str(tmp_path))
    user.dialog(QFileDialog).accept()
    user.wait_for(lambda: user.window.notice.text().startswith("Saved"))
    assert A2C.load(tmp_path / f"{folder.name}_100" / "model.zip").num_timesteps == 100
    user.come_back()

    user.press("Ctrl+Return")
    dialog = user.dialog(ChangesDialog)
    dialog.fields["steps"].line.setText("200")
    dialog.accept()
    user.wait_for(lambda: user.run.status.state == "finished" and user.run.status.steps == 200)
    assert not list_runs()


@pytest.mark.long
def test_a_run_and_a_batch_start_on_the_hosts_files_and_outlive_the_window(lab, user):
    (project := lab.home / "my project").mkdir()
    bandit_in(project)
    connect(user)
    user.wait_for(lambda: heading(user))
    user.press("Ctrl+N")
    dialog = user.dialog(NewRunDialog)
    with lab.link_down("cut"):
        user.wait_for(lambda: heading(user).startswith("Out of reach"))
        dialog.choose_machine("lab")
        user.wait_for(lambda: "once lab answers" in str(dialog.probe.result))
    user.wait_for(lambda: dialog.probe.description)
    dialog.source.picker.file(dialog, "Environment", "Python files (*.py)", dialog.source.choose)
    picker = user.dialog(RemoteFilePicker)
    for name in ("my project/", "bandit.py"):
        user.wait_for(lambda name=name: picker.entries.findItems(name, Qt.MatchFlag.MatchExactly))
        picker.entries.setCurrentItem(picker.entries.findItems(name, Qt.MatchFlag.MatchExactly)[0])
        QTest.keyClick(picker.entries, Qt.Key.Key_Return)
    user.wait_for(lambda: "hyperparams.env_kwargs.bonus" in dialog.fields)
    user.type_into(dialog, steps="1e9")
    dialog.name_line.setText("far away")
    user.wait_for(dialog.start_button.isEnabled)
    user.confirm(dialog.start_button)
    user.wait_for(lambda: user.run and user.run.status.steps and "far away" in user.listed)
    assert user.run.config.env == f"{project}/bandit.py:Bandit"
    first = lab.reins_home / "runs" / user.run.folder.name

    user.press("Ctrl+Shift+B")
    dialog = user.dialog(BatchDialog)
    assert dialog.machine == "lab"
    dialog.queue_fields["seeds"].line.setText("0-1")
    dialog.name_line.setText("sweep")
    user.wait_for(dialog.start_button.isEnabled)
    user.confirm(dialog.start_button)
    user.wait_for(lambda: len(user.window.workspace.comparison.paths) == 2)
    assert plain_path(user.window.workspace.comparison.paths[0].parent) == str(lab.reins_home / "batches" / "sweep")
    user.window.close()
    steps = status_of(first).steps
    user.wait_for(lambda: status_of(first).steps > steps + 3000)
    assert not list_runs()


@pytest.mark.long
def test_a_remote_study_is_shown_and_a_login_node_asks_before_it_trains(lab, user):
    lab.set_login("export SLURM_CONF=/nowhere")
    (lab.home / "bin" / "sbatch").symlink_to("/bin/false")
    plan = planned("learning_rate=1e-4..1e-2:log", trials=3, out=lab.home / "study")
    add_trials(journal_of(plan), 3, lambda point: point["hyperparams.learning_rate"])
    (plan.folder / "batch.json").write_text("{}")
    stored_run("", CURVE, out=plan.folder_of(0).path)
    user.window.open_actions.open(path_on("lab", "study"))
    page = user.window.pages.study_page
    user.wait_for(lambda: page.results)
    assert page.verdict.text().startswith("The best so far is trial")
    user.click(page.train_button)
    question = shown_dialog(user, QuestionDialog)
    assert "login node" in question.text_label.text()
    question.reject()
    user.wait_for(lambda: "you have not agreed to train there" in user.question().text())
    assert not (lab.reins_home / "runs").exists()


@pytest.mark.long
def test_finding_a_cure_goes_on_after_a_lost_link_and_the_python_says_where_it_runs(lab, user):
    with lab.as_home():
        folder = run(env="CartPole-v1", algo="a2c", steps=100).folder
    open_remote(user, folder.path)
    assert loading_snippet(user.run.checkpoints[0]).startswith("# Run this on lab")
    with lab.link_down("cut"):
        user.wait_for(lambda: heading(user).startswith("Out of reach"))
        user.press("Ctrl+Shift+D")
        dialog = user.dialog(CureDialog)
        user.wait_for(lambda: dialog.conclusion.text().startswith("Waiting for lab"))
    user.wait_for(lambda: dialog.ranking)
    assert dialog.summary.isVisible()
    dialog.close()
