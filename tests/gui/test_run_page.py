"""The run page shows the environment large, and always offers what comes next."""

import shutil

import pytest
from logs import stored_run
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from sb3_reins.core.batches.plan import enqueue_missing
from sb3_reins.core.cures.plan import plan_cures
from sb3_reins.core.envs.keymaps.keymap import Binding, KeyMap
from sb3_reins.core.runs.status import State
from sb3_reins.core.supervisor.file_channel import stop_runs
from sb3_reins.gui.curves.metric_info import REWARD
from sb3_reins.gui.dialogs.change_settings import ChangesDialog
from sb3_reins.gui.dialogs.keymap_editor import KeyMapEditor
from sb3_reins.gui.panels.key_legend import KeyLegend
from sb3_reins.gui.plots.axes import tick_values
from sb3_reins.gui.windows.playback_window import PlaybackWindow


def primary_button(user):
    return user.window.controls.toolbar.widgetForAction(user.window.controls["pause"])


@pytest.mark.parametrize("host", ["thread", "process"])
def test_one_click_resumes_a_stopped_run_where_it_trained(user, host):
    user.train(n_steps=64)
    button = primary_button(user)
    assert button.text() == "Pause"
    user.press("Ctrl+.")
    user.wait_for_end()
    stopped = user.run
    assert (button.text(), button.isEnabled()) == ("Resume", True)

    user.click(button)
    user.wait_for(lambda: user.window.workspace.live and user.run.status.steps > stopped.status.steps)
    assert (user.run.folder, button.text()) == (stopped.folder, "Pause")
    assert user.run.status.has_own_process == (host == "process")
    user.press("Ctrl+.")
    user.wait_for_end()


def test_a_finished_run_is_offered_twice_its_steps(user):
    user.train(n_steps=64, steps=128)
    user.wait_for_end()
    assert (primary_button(user).text(), user.figure("steps")) == ("Train longer", "128")
    user.click(primary_button(user))
    user.confirm(user.dialog(ChangesDialog).go_button)
    user.wait_for(lambda: user.run.status.state is State.FINISHED and user.run.status.steps == 256)


def test_a_stray_key_does_not_resume_a_simulator(user):
    user.train(n_steps=64, **{"simulator.single_instance": True})
    user.press("Ctrl+.")
    user.wait_for_end()
    user.press("P")
    assert user.dialog(ChangesDialog).windowTitle() == "Resume run"
    assert not user.window.workspace.preparing
    assert not user.window.workspace.live


def test_a_stray_key_does_not_set_steps_aside(user):
    user.train(n_steps=64)
    user.press("Ctrl+.")
    user.wait_for_end()
    shutil.rmtree(user.run.folder.final)
    user.window.workspace.open(user.run.folder)
    user.wait_for(lambda: [each.step for each in user.run.checkpoints] == [0])
    user.press("P")
    assert user.dialog(ChangesDialog).windowTitle() == "Resume run"
    assert not user.window.workspace.preparing


def test_a_simulator_is_watched_in_one_window_and_not_resumed_meanwhile(user):
    user.train(n_steps=64, steps=64, **{"simulator.single_instance": True})
    user.wait_for_end()
    assert not user.page.env.play_button.isVisible()
    for _ in range(2):
        user.window.controls["watch"].trigger()
    user.wait_for(lambda: "one instance is in use" in user.window.notice.text())
    (window,) = user.window.findChildren(PlaybackWindow)
    user.press("Ctrl+Return")
    assert not user.window.findChildren(ChangesDialog)
    window.reject()


def test_a_simulator_is_not_watched_while_trials_wait_for_it(user):
    user.train(n_steps=64, steps=64, **{"simulator.single_instance": True})
    user.wait_for_end()
    trials = enqueue_missing(plan_cures(user.run.folder).only({0}).batch)
    user.window.controls["watch"].trigger()
    assert "is using a simulator" in user.question().text()
    assert not user.window.findChildren(PlaybackWindow)
    stop_runs([each.folder for each in trials])


def test_a_visitors_stray_key_opens_no_form_over_the_presenter(user):
    user.train(n_steps=64, steps=64)
    user.wait_for_end()
    user.window.controls["present"].trigger()
    presenter = user.window.windows.presenter
    user.wait_for(presenter.isActiveWindow)
    user.wait_for(lambda: "practice" in presenter.legend.text())
    assert "you" not in presenter.legend.text()
    assert presenter.title.text() == "An AI agent has practised CartPole, by trial and error"
    QTest.keyClick(presenter, Qt.Key.Key_P)
    assert not QApplication.activeModalWidget()
    presenter.close()
    user.come_back()
    user.press("P")
    user.dialog(ChangesDialog).reject()


def test_the_environment_is_large(user):
    user.train(n_steps=64)
    user.wait_for(lambda: user.run.frame and user.page.env.opinion.isVisible())
    view = user.page.env.display
    user.wait_for(lambda: view.width() >= 420 and view.height() >= 280)


def test_an_ended_run_plays_its_agent_only_when_asked(user):
    user.train(n_steps=64, steps=128)
    user.wait_for_end()
    panel = user.page.env
    assert panel.play_button.isVisible()
    assert not user.window.view.is_active

    user.click(panel.play_button)
    user.wait_for(lambda: user.run.player_state and panel.opinion.rows)
    assert panel.hint.text() == "Playing the policy of step 128"
    assert [name for name, *_ in panel.opinion.rows] == ["Push left", "Push right"]
    assert not panel.play_button.isVisible()

    user.press("Shift+P")
    assert panel.play_button.isVisible()
    assert user.run.player_state is None
    user.press("Shift+P")
    user.wait_for(lambda: panel.display.placeholder == "Loading the agent…")
    user.press("Ctrl+G")
    assert not user.window.view.is_active


def test_a_checkpoint_that_cannot_be_played_is_reported_and_offered_again(user):
    user.train(n_steps=64, steps=128)
    user.wait_for_end()
    (user.window.pages.checkpoint.path / "model.zip").write_bytes(b"damaged")
    user.press("Shift+P")
    assert user.question().text().startswith("The checkpoint cannot be played")
    assert user.page.env.play_button.isVisible()


def test_watch_says_resume_while_it_is_paused(user):
    user.train(n_steps=64, steps=64)
    user.wait_for_end()
    user.press("Ctrl+Y")
    user.wait_for(lambda: user.window.findChild(PlaybackWindow))
    window = user.window.findChild(PlaybackWindow)
    texts = []
    for _ in range(2):
        user.click(window.pause_button)
        texts.append((window.pause_button.text(), window.pause_button.shortcut().toString()))
    assert texts == [("Resume", "P"), ("Pause", "P")]
    window.reject()


def test_the_presenter_names_only_the_keys_that_work(user):
    user.train(n_steps=64)
    user.window.controls["present"].trigger()
    presenter = user.window.windows.presenter
    user.wait_for(lambda: presenter.footer.text().startswith("T lets you drive"))
    user.window.controls["takeover"].trigger()
    user.wait_for(lambda: presenter.footer.text() == "T or Esc lets the agent drive")
    user.window.controls["pause"].trigger()
    user.wait_for(lambda: presenter.footer.text() == "P resumes  ·  T or Esc lets the agent drive")
    user.wait_for(lambda: presenter.env.hint.text() == "Your turn is paused. P resumes.")
    user.window.controls["stop"].trigger()
    user.wait_for_end()
    user.wait_for(lambda: presenter.footer.text().startswith("Shift+P plays the agent  ·  F5 starts a new agent"))
    assert presenter.env.play_button.isVisible()
    QTest.keySequence(presenter, QKeySequence("Shift+P"))
    user.wait_for(lambda: user.run.player_state and presenter.footer.text().startswith("F5 starts a new agent"))
    QTest.keyClick(presenter, Qt.Key.Key_Escape)
    assert not user.window.windows.is_presenting


def test_a_dialog_over_the_presenter_has_the_usual_type(user):
    user.train(env="toy_envs:ActionRewardEnv", n_steps=64)
    user.window.controls["present"].trigger()
    presenter = user.window.windows.presenter
    with user.qtbot.waitActive(presenter):
        presenter.activateWindow()
    user.wait_for(lambda: presenter.footer.text().startswith("T lets you drive") and user.run.keymap)
    user.window.controls["takeover"].trigger()
    editor = presenter.findChild(KeyMapEditor)
    assert editor.rate.fontMetrics().height() == user.window.fontMetrics().height() != presenter.fontMetrics().height()
    editor.reject()
    presenter.close()


def test_the_legend_leaves_out_a_chord_that_only_joins_its_keys(qtbot):
    labels = {
        ("Up",): "Up",
        ("Down",): "Down",
        ("Space",): "Fire",
        ("Space", "Up"): "Up fire",
        ("Down", "Space"): "Dig",
    }
    bindings = tuple(Binding(keys, name, value) for value, (keys, name) in enumerate(labels.items(), 1))
    qtbot.addWidget(legend := KeyLegend())
    legend.show_keymap(KeyMap(bindings, (0,), "Do nothing", turn_based=False))

    def highlighted(*held):
        legend.highlight(held)
        return [each.label for each, cap in legend.caps.items() if cap.property("role") == "held-key"]

    assert [each.label for each in legend.caps] == ["Up", "Down", "Fire", "Dig"]
    assert (highlighted("Up", "Space"), highlighted("Down", "Space")) == (["Up", "Fire"], ["Dig"])


def test_the_step_counter_is_charted_only_against_time(user):
    points = [1, 2], [1, 2]
    user.window.workspace.open(stored_run("run", {REWARD.metric: points, "time/total_timesteps": points}))
    user.wait_for(lambda: user.run)
    assert not user.page.charts.small_metrics
    user.press("Ctrl+T")
    assert [each.metric for each in user.page.charts.small_metrics] == ["time/total_timesteps"]


@pytest.mark.parametrize(("low", "high"), [(0.55, 0.99), (-0.699, -0.651), (101, 149), (5.1, 9.9), (-0.4, 0.4)])
def test_the_shortest_axis_has_two_labels(low, high):
    assert 2 <= len(tick_values("linear", low, high, 1.5)) <= 5
