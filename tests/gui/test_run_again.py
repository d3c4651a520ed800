"""After a first run: the form starts from it, a batch is one row of the list, and its best run trains on."""

import pytest
from logs import stored_run
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from scripted import run

from sb3_reins.core.runs.labels import STARTING_TAG, Labels, write_labels
from sb3_reins.core.runs.read_whole_run import read_config
from sb3_reins.core.runs.status import State
from sb3_reins.gui.dialogs.change_settings import ChangesDialog
from sb3_reins.gui.dialogs.new_run import NewRunDialog
from sb3_reins.gui.dialogs.run_script import ScriptDialog

ENV = """
from toy_envs import ActionRewardEnv

class Mine(ActionRewardEnv):
    def __init__(self, size=1):
        super().__init__()
        self.bonus = size * {factor}
"""


def form(user, shortcut):
    user.press(shortcut)
    user.wait_for(lambda: [each for each in user.window.findChildren(NewRunDialog) if each.isVisible()])
    dialog = user.dialog(NewRunDialog)
    user.wait_for(dialog.start_button.isEnabled)
    return dialog


@pytest.mark.long
def test_a_new_run_like_another_has_its_settings_a_name_and_the_present_code(user, tmp_path):
    (file := tmp_path / "mine.py").write_text(ENV.format(factor=1))
    first = run(env=f"{file}:Mine", env_kwargs={"size": 2}, algo="a2c", steps=20, gamma=0.5, seed=4, watch__probe=True)
    file.write_text(ENV.format(factor=100))
    user.wait_for(lambda: user.listed)
    user.click_run(first.folder.name)
    user.wait_for(lambda: user.run)
    dialog = form(user, "Ctrl+Shift+G")
    assert dialog.preset_box.currentText() == f"Like {first.folder.name}"
    assert not dialog.settings().keys() & {"threads", "hyperparams.policy", "workdir", "import_root"}
    QTest.keyClicks(dialog.name_line, "<b>second")
    user.confirm(dialog.start_button)
    user.wait_for(lambda: user.run.folder != first.folder)
    user.wait_for_end()
    assert user.run.config == read_config(first.folder)
    assert user.run.status.recent_reward >= 8 * 200
    user.wait_for(lambda: "<b>second" in user.listed)


@pytest.mark.long
def test_the_form_opens_as_it_was_left_and_offers_earlier_runs(launch, tmp_path):
    (file := tmp_path / "mine.py").write_text(ENV.format(factor=1))
    stored_run("earlier", {}, algo="dqn", gamma=0.5)
    user = launch()
    user.wait_for(lambda: user.listed)
    dialog = user.window.open_actions.new_run(file)
    user.wait_for(lambda: "hyperparams.env_kwargs.size" in dialog.fields)
    user.type_into(dialog, steps="64", n_steps="64", **{"env_kwargs.size": "7"})
    user.wait_for(dialog.start_button.isEnabled)
    typed = dialog.settings()
    user.confirm(dialog.start_button)
    user.wait_for_end()

    user = launch()
    user.wait_for(lambda: len(user.listed) == 2)
    dialog = form(user, "Ctrl+N")
    assert (dialog.settings(), dialog.preset_box.currentText()) == (typed, "The last run's form")
    dialog.preset_box.setCurrentText("Like earlier_1")
    user.wait_for(lambda: dialog.settings() == {"env": "CartPole-v1", "algo": "dqn", "hyperparams.gamma": "0.5"})
    assert dialog.preset_box.findText("The last run's form") == -1
    dialog.close()


def test_a_scripts_run_is_offered_again_with_its_arguments(user, tmp_path):
    (script := tmp_path / "train.py").write_text("print(1)")
    stored_run("script", {}, script=str(script), script_args=["--name", "two words"], workdir=str(tmp_path))
    user.wait_for(lambda: user.listed)
    user.click_run("script_1")
    user.wait_for(lambda: user.run)
    user.press("Ctrl+Shift+G")
    user.wait_for(lambda: user.window.findChild(ScriptDialog))
    assert user.dialog(ScriptDialog).arguments() == ["--name", "two words"]
    user.dialog(ScriptDialog).close()


@pytest.fixture
def batch(tmp_path):
    folder = tmp_path / "rates"
    folder.mkdir()
    (folder / "batch.json").write_text("{}")
    return folder


def titles(user):
    return [row.title for row in user.window.run_list.rows.rows]


def score_names(user):
    table = user.window.pages.compare_page.final_scores.table
    return [table.topLevelItem(index).text(0) for index in range(table.topLevelItemCount())]


def test_a_batch_is_one_row_that_opens_compares_and_ticks_its_runs(user, batch):
    stored_run("alone", {})
    for gamma, score in ((0.5, 1), (0.7, 9), (0.99, 5)):
        for seed in (0, 1):
            out = batch / f"CartPole-v1_PPO_gamma={gamma}_seed{seed}"
            member = stored_run("", {"eval/mean_reward": ([10], [score])}, out=out, gamma=gamma, seed=seed)
            write_labels(member.labels, Labels(tags=(STARTING_TAG,) * (gamma == 0.99)))
    runs = user.window.run_list
    user.wait_for(lambda: len(user.listed) == 7)
    assert (titles(user), runs.rows.rows[0].summary) == (["rates", "alone_1"], "6 runs")

    user.click_run("rates")
    comparison = user.window.workspace.comparison
    user.wait_for(lambda: len(comparison.paths) == 6 and not comparison.is_loading)
    assert (comparison.ticked, len(runs.chosen), len(runs.view.selectedIndexes())) == ([], 6, 1)
    assert score_names(user) == ["gamma=0.7 (2) ★", "gamma=0.99 (2) ◆", "gamma=0.5 (2)"]
    header = user.window.pages.compare_page.final_scores.table.header()
    orders = []
    for _ in range(2):
        QTest.mouseClick(header.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(20, 8))
        orders.append([name.split()[0] for name in score_names(user)])
    assert sorted(orders) == [["gamma=0.5", "gamma=0.7", "gamma=0.99"], ["gamma=0.99", "gamma=0.7", "gamma=0.5"]]

    QTest.keyClick(runs.view, Qt.Key.Key_Right)
    assert titles(user)[:3] == ["rates", "gamma=0.5, seed 0", "gamma=0.5, seed 1"]
    user.click_run("gamma=0.7, seed 1")
    user.wait_for(lambda: user.run and user.run.config.seed == 1)
    user.click_run("rates", x=runs.view.viewport().width() - 10)
    assert (titles(user), user.run.config.seed, len(runs.chosen)) == (["rates", "alone_1"], 1, 1)
    user.click_run("rates", x=14)
    assert len(comparison.ticked) == 6
    runs.search.setText("0.99")
    assert len(titles(user)) == 2


def test_a_queued_run_shows_no_false_difference(user, batch):
    stored_run("", {"eval/mean_reward": ([10], [1])}, out=batch / "a", gamma=0.5, policy="MlpPolicy", threads=1)
    stored_run("", {}, State.STOPPED, out=batch / "b", gamma=0.7)
    user.wait_for(lambda: len(user.listed) == 2)
    user.click_run("rates")
    user.wait_for(lambda: user.window.workspace.comparison.paths and not user.window.workspace.comparison.is_loading)
    settings = user.window.pages.compare_page.settings
    assert [settings.headerItem().text(index) for index in range(settings.columnCount())] == ["Run", "gamma"]


@pytest.mark.long
def test_the_best_of_the_compared_runs_trains_longer(user):
    settings = {"env": "toy_envs:Faulty", "algo": "a2c", "steps": 20, "eval__every": 20, "eval__episodes": 1}
    runs = [run(**settings, env_kwargs={"length": length}) for length in (2, 9, 4)]
    user.window.workspace.open_paths([each.folder.path for each in runs])
    scores = user.window.pages.compare_page.final_scores
    user.wait_for(lambda: user.window.workspace.comparison.paths and not user.window.workspace.comparison.is_loading)
    user.click(scores.longer_button)
    user.wait_for(lambda: user.window.findChild(ChangesDialog))
    user.confirm(user.dialog(ChangesDialog).go_button)
    user.wait_for(lambda: user.run.status.steps == 40)
    user.wait_for_end()
    assert user.run.folder == runs[1].folder
