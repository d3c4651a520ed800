import importlib.util
import json
from collections import Counter

import numpy as np
import pytest
from PySide6.QtCore import QEvent, Qt, QThread
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit, QMenu
from scripted import TROUBLED, run
from stable_baselines3 import PPO
from toy_envs import Faulty

from sb3_reins.core.envs.frames import ImageFrame, TraceFrame
from sb3_reins.core.runs.liveness import read_status
from sb3_reins.core.runs.metrics import read_metrics
from sb3_reins.core.runs.status import Pace, Phase, State
from sb3_reins.gui.curves.metric_info import METRIC_INFO
from sb3_reins.gui.theme import DARK, LIGHT
from sb3_reins.gui.workers.run_worker import TrainingWorker

BOTH_HOSTS = pytest.mark.parametrize("host", ["thread", "process"])


def test_training_runs_in_the_qthread_and_streams_every_point(user, monkeypatch):
    threads = set()
    step = Faulty.step
    monkeypatch.setattr(Faulty, "step", lambda *args: threads.add(type(QThread.currentThread())) or step(*args))
    user.train(env="toy_envs:Faulty", steps=1024, n_steps=256, n_epochs=1)
    user.wait_for_end()
    assert threads == {TrainingWorker}
    stored = read_metrics(user.run.folder.metrics)
    assert len(stored["episode/reward"]) == 204
    assert {name: len(series) for name, series in user.run.series.items()} == {k: len(v) for k, v in stored.items()}
    assert (user.figure("phase"), user.figure("steps"), user.figure("reward")) == ("Finished", "1,024", "5")


@BOTH_HOSTS
def test_each_control_answers_at_once_and_takes_effect(user):
    window = user.window
    user.train(n_steps=64)
    user.wait_for(lambda: isinstance(user.page.env.display.frame, ImageFrame))

    # Each answer is checked before the event loop runs again: it does not depend on the trainer.
    user.press("P")
    assert (window.notice.text(), window.controls["pause"].text()) == ("Paused", "Resume")
    user.wait_for(lambda: user.figure("phase") == "Paused")
    steps = user.run.status.steps
    user.press(".")
    user.wait_for(lambda: user.figure("steps").startswith(f"{steps + 1:,} of "))

    user.press("Ctrl+E")
    assert window.notice.text() == "Evaluating…"
    user.wait_for(lambda: window.notice.text().startswith(f"Evaluation at step {steps + 1:,}"))
    user.press("Ctrl+S")
    assert window.notice.text() == "Saving a checkpoint…"
    user.wait_for(lambda: user.page.checkpoints.table.findItems("by hand", Qt.MatchFlag.MatchExactly, 1))
    assert user.run.status.steps == steps + 1

    user.press("Ctrl+3")
    assert window.notice.text() == "Pace: slow motion"
    user.press("P")
    user.wait_for(lambda: user.run.status.steps > steps + 2)
    assert (user.run.status.pace, user.run.status.state) == (Pace.SLOW, State.RUNNING)

    user.press("Ctrl+.")
    assert window.notice.text() == "Stopping and saving…"
    user.wait_for_end()
    assert user.figure("phase") == "Stopped"
    assert PPO.load(user.run.folder.final / "model.zip").num_timesteps == user.run.status.steps


def test_every_action_has_its_own_shortcut_and_says_why_it_is_off(user):
    menus = [action.menu() for action in user.window.menuBar().actions()]
    actions = [
        action for menu in menus for action in QMenu.actions(menu) if not (action.isSeparator() or action.menu())
    ]
    shortcuts = Counter(action.shortcut().toString() for action in actions)
    assert "" not in shortcuts
    assert set(shortcuts.values()) == {1}
    controls = user.window.controls
    assert not controls["stop"].isEnabled()
    assert "No run is training" in controls["stop"].toolTip()
    user.train()
    assert "Pause first" in controls["step"].toolTip()
    assert "process of its own" in controls["force_stop"].toolTip()
    assert "still training" in controls["resume"].toolTip()


@BOTH_HOSTS
def test_keys_drive_only_while_the_environment_has_the_focus(user):
    env = user.page.env

    def drive_on():
        target = user.run.status.person_steps + 6
        user.wait_for(lambda: user.run.status.person_steps >= target)
        return user.run.status.steps

    user.train(env="MountainCar-v0", env_kwargs={"max_episode_steps": 100_000})
    assert (env.badge.text(), env.legend.isVisible()) == ("AGENT", False)
    user.press("T")
    assert (env.badge.text(), env.legend.isVisible(), env.display.hasFocus()) == ("YOU", True, True)
    user.wait_for(lambda: env.display.overlay.isdigit())
    user.key("Right", down=True)
    assert [cap.property("role") for cap in env.legend.caps.values()] == ["key", "held-key"]
    held = drive_on()

    field = QLineEdit(user.window)
    field.show()
    field.setFocus()  # with Right still down
    assert env.display.overlay == "Click here to drive"
    user.key("Left", down=True)
    QTest.keyClicks(field, "tp.")
    released = drive_on()
    assert (field.text(), env.badge.text()) == ("tp.", "YOU")

    user.click(env.display)
    user.key("Left", down=True)
    again = drive_on()
    user.press("Esc")
    assert env.badge.text() == "AGENT"
    user.wait_for(lambda: user.run.status.phase is not Phase.TAKEOVER and user.run.status.pace is Pace.MAX)
    (path,) = user.run.folder.takeovers.glob("*.npz")
    with np.load(path) as stretch:
        actions = dict(zip(stretch["steps"].tolist(), stretch["actions"].tolist(), strict=True))
    assert (actions[held], actions[released], actions[again]) == (2, 1, 0)


def test_a_repeat_that_qt_takes_for_a_release_leaves_the_key_held(user):
    screen = user.page.env.display
    seen = []
    screen.listen_for(frozenset({"Left"}))
    screen.keys_changed.connect(seen.append)
    down = QEvent.Type.KeyPress
    up = QEvent.Type.KeyRelease
    for kind, time in ((down, 100), (up, 600), (down, 600), (up, 640), (down, 641), (up, 700)):
        event = QKeyEvent(kind, Qt.Key.Key_Left, Qt.KeyboardModifier.NoModifier)
        event.setTimestamp(time)
        screen.event(event)
    user.wait_for(lambda: seen[-1] == ())
    assert seen == [("Left",), (), ("Left",), ()]


@BOTH_HOSTS
def test_looking_away_hands_back(user):
    user.train()
    live = user.run
    user.press("T")
    user.wait_for(lambda: read_status(live.folder.status).person_driving)
    user.press("Ctrl+G")
    user.wait_for(lambda: not read_status(live.folder.status).person_driving)
    assert user.window.pages.gallery.isVisible()


def test_closing_asks_first_and_loses_nothing(user):
    user.train()
    folder = user.run.folder
    user.window.close()
    user.answer("Cancel")
    steps = user.run.status.steps
    user.wait_for(lambda: user.run.status.steps > steps)
    assert user.window.isVisible()

    user.window.close()
    user.click(user.question().defaultButton())
    user.wait_for(lambda: not user.window.isVisible())
    status = json.loads(folder.status.read_text())
    assert status["state"] == "stopped"
    assert PPO.load(folder.final / "model.zip").num_timesteps == status["steps"] > steps


def test_closing_just_after_stop_asks_nothing(user):
    user.train()
    folder = user.run.folder
    user.press("Ctrl+.")
    user.window.close()
    user.wait_for(lambda: not user.window.isVisible())
    assert json.loads(folder.status.read_text())["state"] == "stopped"


@BOTH_HOSTS
def test_an_exception_shows_its_traceback_now_and_after_a_restart(launch):
    first = launch()
    first.train(env="toy_envs:Faulty", env_kwargs={"raises_at": 30, "prints": True})
    first.wait_for_end()
    first.window.close()
    second = launch()
    second.wait_for(lambda: second.listed)
    second.click_run(second.listed[0])
    second.wait_for(lambda: second.run)
    assert second.page.banner.isVisible()
    for user in (first, second):
        assert (
            user.page.banner.message.text() == "The run failed at step 29. KeyError: 'waypoint <17> is not on the map'"
        )
        assert 'toy_envs.py", line' in user.page.banner.detail.toPlainText()
        assert "<b>step 30</b>" in user.page.log.text.toPlainText()
        assert (user.figure("phase"), len(user.run.series["episode/reward"])) == ("Failed", 5)


@BOTH_HOSTS
def test_an_environment_that_cannot_render_shows_traces(user):
    user.train(env=f"{TROUBLED}:Walk")
    display = user.page.env.display
    user.wait_for(lambda: isinstance(display.frame, TraceFrame) and len(display.frame.rewards) > 50)
    image = display.grab().toImage()
    colors = {image.pixelColor(x, y).name() for x in range(0, image.width(), 2) for y in range(image.height())}
    assert set(user.window.theme.colors.series[:2]) <= colors


@pytest.mark.parametrize(
    "settings",
    [
        {"algo": "ppo", "n_steps": 200, "clip_range_vf": 1, "n_epochs": 1, "batch_size": 200},
        {"algo": "a2c"},
        {"algo": "trpo", "n_steps": 200, "batch_size": 200},
        {"algo": "dqn", "env": "CartPole-v1"},
        {"algo": "sac", "learning_starts": 195},
    ],
    ids=lambda settings: settings["algo"],
)
def test_every_metric_has_a_chart_that_explains_it(user, settings):
    training = run(**{"env": "Pendulum-v1", "steps": 200, "eval.every": 200, "eval.episodes": 1} | settings)
    user.window.workspace.open(training.folder)
    user.wait_for(lambda: user.run)
    user.press("Ctrl+T")  # the step counter is charted only against time
    shown = [user.page.charts.large_metric, *user.page.charts.small_metrics]
    assert set(training.metrics) <= {metric for topic in shown for metric in topic.metrics}
    assert all(topic in METRIC_INFO and topic.meaning and topic.healthy for topic in shown)


def test_a_missing_extra_says_how_to_get_it(launch, monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *more: None if name == "Box2D" else find_spec(name, *more)
    )
    user = launch()
    user.click(user.window.pages.gallery.cards[-1])
    assert 'pip install "gymnasium[box2d]"' in user.question().text()
    user.answer("OK")
    assert user.window.pages.gallery.cards[0].isEnabled()


def test_the_theme_is_remembered(launch):
    first = launch()
    assert first.window.theme.colors is LIGHT
    first.press("Ctrl+D")
    assert launch().window.theme.colors is DARK


def test_the_window_fits_a_small_screen(user):
    user.train(env="Taxi-v4")
    user.press("T")
    size = user.window.minimumSizeHint()
    assert size.width() <= 1280
    assert size.height() <= 640
    assert user.window.controls.toolbar.sizeHint().width() <= 1280
