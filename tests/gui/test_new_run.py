import pytest
from PySide6.QtTest import QTest

from sb3_reins.core.config.presets import presets
from sb3_reins.core.config.run_config import parse_config
from sb3_reins.gui.dialogs.new_run import NewRunDialog


@pytest.fixture
def dialog(user):
    user.press("Ctrl+N")
    dialog = user.window.findChild(NewRunDialog)
    user.wait_for(dialog.start_button.isEnabled)
    return dialog


def retype(line, text):
    line.clear()
    QTest.keyClicks(line, text)


def offered(dialog):
    return [dialog.algo_box.itemText(index) for index in range(dialog.algo_box.count())]


def test_only_algorithms_that_fit_are_offered(user, dialog):
    assert offered(dialog) == ["PPO", "A2C", "DQN", "QRDQN", "TRPO", "RecurrentPPO"]
    dialog.algo_box.setCurrentText("DQN")
    field = dialog.fields["hyperparams.buffer_size"]
    assert (field.line.placeholderText(), field.note.text()) == ("1,000,000", "Steps that the replay buffer holds.")

    dialog.env_box.setCurrentText("LunarLander-v3")
    retype(dialog.fields["hyperparams.env_kwargs"].line, "dict(continuous=True)")
    user.wait_for(dialog.start_button.isEnabled)
    assert offered(dialog) == ["PPO", "A2C", "SAC", "TD3", "DDPG", "TQC", "TRPO", "CrossQ", "RecurrentPPO"]
    assert dialog.settings() == {
        "env": "LunarLander-v3",
        "algo": "ppo",
        "hyperparams.env_kwargs": "dict(continuous=True)",
    }


def test_it_validates_as_you_type(user, dialog):
    steps = dialog.fields["steps"]
    gamma = dialog.fields["hyperparams.gamma"]
    retype(steps.line, "10")
    assert steps.note.text() == "10 steps becomes 2,048: PPO collects whole rollouts"
    retype(gamma.line, "2")
    retype(steps.line, "10x")
    assert gamma.note.text() == "Must be at most 1, not 2"
    assert steps.note.text().startswith("Expected a whole number")
    assert not dialog.start_button.isEnabled()
    retype(gamma.line, "")
    retype(steps.line, "100k")
    assert dialog.start_button.isEnabled()

    dialog.env_box.setCurrentText("Pendulm-v1")
    assert dialog.env_field.note.text().endswith("Did you mean Pendulum-v1?")
    assert not dialog.start_button.isEnabled()
    dialog.env_box.setCurrentText("Blackjack-v1")
    user.wait_for(lambda: dialog.env_field.note.text().startswith("Observes 3 choices"))
    assert dialog.start_button.isEnabled()


def test_each_preset_fills_the_form_with_itself(user, dialog):
    for index, preset in enumerate(presets(), start=1):
        dialog.preset_box.setCurrentIndex(index)
        user.wait_for(dialog.start_button.isEnabled)
        assert parse_config(dialog.settings()) == parse_config(preset.settings)


def test_start_trains_what_was_typed(user, dialog):
    retype(dialog.fields["steps"].line, "1e2")
    retype(dialog.fields["hyperparams.n_steps"].line, "64")
    user.click(dialog.start_button)
    user.wait_for_end()
    assert (user.figure("phase"), user.figure("steps")) == ("Finished", "128")


def hyperparams(dialog):
    return {key.partition(".")[2]: text for key, text in dialog.settings().items() if key.startswith("hyperparams.")}


def test_a_familys_settings_come_and_go_with_the_environment(dialog):
    retype(dialog.fields["steps"].line, "5000")
    retype(dialog.env_box.lineEdit(), "ALE/Pong-v5")
    assert dialog.preset_box.currentText() == "RL Zoo's settings"
    assert {"env_wrapper": "atari", "frame_stack": "4", "n_envs": "8"}.items() < hyperparams(dialog).items()
    assert (dialog.settings()["steps"], dialog.settings()["eval.deterministic"]) == ("5000", "false")
    assert dialog.fields["steps"].note.text().endswith("\nRL Zoo's settings have 10,000,000 steps.")

    retype(dialog.fields["hyperparams.n_envs"].line, "2")
    retype(dialog.env_box.lineEdit(), "Breakout-v4")
    assert {"env_wrapper": "atari", "n_envs": "2"}.items() < hyperparams(dialog).items()
    dialog.algo_box.setCurrentText("DQN")
    assert {"env_wrapper": "atari", "buffer_size": "100000"}.items() < hyperparams(dialog).items()
    assert "n_envs" not in hyperparams(dialog)

    retype(dialog.env_box.lineEdit(), "Acrobot-v1")
    assert dialog.settings() == {"env": "Acrobot-v1", "algo": "dqn", "steps": "5000"}
    assert "RL Zoo" not in dialog.fields["steps"].note.text()
    assert dialog.preset_box.currentText() == "SB3's defaults"


def test_a_preset_or_sb3s_defaults_are_kept_and_the_familys_settings_only_offered(user, dialog):
    dialog.preset_box.setCurrentText("CartPole preset")
    before = hyperparams(dialog)
    retype(dialog.env_box.lineEdit(), "Hopper-v5")
    assert hyperparams(dialog) == before
    assert dialog.family_settings.text.text().startswith("RL Zoo's settings are not in use.")
    user.click(dialog.family_settings.button)
    assert hyperparams(dialog) == before | {"normalize": "true"}
    assert not dialog.family_settings.isVisible()

    dialog.preset_box.setCurrentText("SB3's defaults")
    assert dialog.settings() == {"env": "Hopper-v5", "algo": "ppo"}
    assert dialog.family_settings.isVisible()


@pytest.mark.parametrize(
    ("typed", "env", "algo"),
    [
        ({"steps": "1M", "hyperparams.normalize": "true"}, "Hopper-v5", "PPO"),
        ({"hyperparams.env_kwargs": "dict(difficulty=1)"}, "Pong-v4", "PPO"),
        ({"hyperparams.env_kwargs": "0"}, "Breakout-v4", "PPO"),
        ({}, "Hopper-v5", "A2C"),
    ],
)
def test_leaving_a_family_takes_out_only_what_the_form_put_in(dialog, typed, env, algo):
    for key, text in typed.items():
        retype(dialog.fields[key].line, text)
    retype(dialog.env_box.lineEdit(), env)
    if env == "Pong-v4":
        assert parse_config(dialog.settings()).env_kwargs == {"frameskip": 1, "difficulty": 1}
    dialog.algo_box.setCurrentText(algo)
    retype(dialog.env_box.lineEdit(), "Pendulum-v1")
    assert dialog.settings() == {"env": "Pendulum-v1", "algo": algo.lower()} | typed
    assert dialog.preset_box.currentText() == "SB3's defaults"


def test_a_files_settings_stay_and_the_last_forms_suggested_ones_go(user, dialog, tmp_path):
    (tmp_path / "config.yml").write_text("env: Hopper-v5\nhyperparams: {normalize: true}")
    dialog.load_settings(tmp_path / "config.yml")
    user.wait_for(lambda: dialog.source.name == "Hopper-v5")
    retype(dialog.env_box.lineEdit(), "Pendulum-v1")
    assert (dialog.preset_box.currentText(), hyperparams(dialog)) == ("config.yml", {"normalize": "true"})

    dialog.restore({"env": "Pong-v4", "hyperparams.env_wrapper": "atari", "hyperparams.gamma": "0.9"}, None, "")
    retype(dialog.env_box.lineEdit(), "CartPole-v1")
    assert hyperparams(dialog) == {"gamma": "0.9"}


def test_the_form_leaves_drawing_to_reins_and_counts_stacked_frames(user, dialog, tmp_path):
    (tmp_path / "pole.py").write_text(
        "from gymnasium.envs.classic_control import CartPoleEnv\n"
        "def make_env(render_mode=None, is_sparse=False):\n"
        "    return CartPoleEnv(is_sparse, render_mode)\n"
    )
    dialog.env_box.setCurrentText(f"{tmp_path}/pole.py:make_env")
    retype(dialog.fields["hyperparams.frame_stack"].line, "3")
    user.wait_for(lambda: dialog.env_field.note.text().endswith("The agent sees the last 3 observations at once."))
    assert list(dialog.source.arguments) == ["hyperparams.env_kwargs.is_sparse"]


def test_a_familys_settings_outlast_a_change_between_algorithms_that_share_them(dialog):
    dialog.env_box.setCurrentText("Swimmer-v5")
    for algo in ("A2C", "TRPO"):
        dialog.algo_box.setCurrentText(algo)
        assert hyperparams(dialog) == {"gamma": "0.9999"}
