"""A study is started from a run, watched, stopped and continued in the window, and its best settings are trained."""

import sys

import pytest
from logs import stored_run
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from scripted import run
from studies import QUICK, add_trials, bandit_in, journal_of, planned

from sb3_reins.core.studies.lock import is_running, stop_study
from sb3_reins.gui.dialogs.tune import TuneDialog

RATE = "hyperparams.learning_rate"


def column_of(table, index):
    return [table.topLevelItem(row).text(index) for row in range(table.topLevelItemCount())]


@pytest.fixture
def study(tmp_path):
    """Write a study of 12 trials, whose score is their learning rate, and give its first two a run."""
    plan = planned("learning_rate=1e-4..1e-2:log", "normalize=false,true", trials=12, out=tmp_path / "<i>rates")
    journal = journal_of(plan)
    add_trials(journal, 12, lambda point: point[RATE] * 1000)
    (plan.folder / "batch.json").write_text("{}")
    for number in range(2):
        stored_run("", {"eval/mean_reward": ([100], [5])}, out=plan.folder_of(number).path)
    return journal


def test_the_page_shows_the_trials_the_charts_and_then_the_verdict(user, study, tmp_path):
    user.wait_for(lambda: user.listed)
    user.click_run("<i>rates")
    page = user.window.pages.study_page
    user.wait_for(lambda: page.results)
    best = max(study.trials(), key=lambda each: each.score)
    assert page.state.text() == "Stopped · 0 of 10 runs on fresh seeds ended"
    assert page.verdict.text().startswith(f"The best so far is trial {best.number},")
    assert column_of(page.trials.table, 0)[0] == str(best.number)
    assert page.charts.importances.rows[0][0].text() == "learning_rate"
    assert [each.title.text() for each in page.charts.settings] == ["learning_rate", "normalize"]
    user.press("Ctrl+D")
    user.wait_for(lambda: abs(page.charts.settings[0].width() - page.charts.settings[1].width()) <= 1)
    history = page.charts.history
    QTest.mouseClick(
        history.canvas.viewport(), Qt.MouseButton.LeftButton, pos=history.place_of(history.scatter.dots[1])
    )
    assert page.trials.selected == 1
    page.trials.table.header().setSortIndicator(3, Qt.SortOrder.AscendingOrder)
    rates = list(map(float, column_of(page.trials.table, 3)))
    assert (rates, page.trials.selected) == (sorted(rates), 1)

    for seed in study.plan.fresh_seeds:
        for number in (0, best.number):
            study.note_fresh_score(number, seed, seed - number)
    user.wait_for(lambda: page.state.text().startswith("Complete"))
    assert page.verdict.text().startswith("No trial is better")
    assert column_of(page.fresh, 0) == ["Trial 0 (start)", f"Trial {best.number}"]
    assert page.run_button.text() == "10 more trials"
    user.click(page.report_button)
    user.save_as(tmp_path / "report.html")
    assert "<h2>The search</h2>" in (tmp_path / "report.html").read_text(encoding="utf-8")

    QTest.keyClick(page.trials.table, Qt.Key.Key_Return)
    user.wait_for(lambda: user.run)
    assert user.run.folder == study.plan.folder_of(1)
    user.click_run("<i>rates")
    (study.plan.folder / "journal.log").write_text("a\nb\n")
    user.wait_for(lambda: "is damaged" in page.caution.text())
    assert not page.train_button.isEnabled()


def test_a_study_fills_in_the_form_for_another_and_goes_to_the_trash_whole(user, study, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    user.wait_for(lambda: user.listed)
    user.click_run("<i>rates")
    user.press("Ctrl+Shift+I")
    dialog = user.dialog(TuneDialog)
    user.wait_for(lambda: dialog.lines == ["learning_rate=0.0001..0.01:log", "normalize=false,true"])
    dialog.reject()
    user.come_back()
    user.press("Ctrl+Shift+Delete")
    assert "the study <i>rates" in user.question().text()
    user.answer("Move to the trash")
    user.wait_for(lambda: not user.listed)
    assert not study.plan.folder.exists()


def test_without_optuna_a_study_is_a_comparison(user, study, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    user.wait_for(lambda: user.listed)
    user.click_run("<i>rates")
    assert len(user.window.workspace.comparison.paths) == 2
    assert "the extra `tune`" in user.window.notice.text()


def test_the_form_follows_the_algorithm_until_its_space_is_edited(user):
    user.press("Ctrl+Shift+I")
    dialog = user.dialog(TuneDialog)
    user.wait_for(dialog.start_button.isEnabled)
    assert "n_epochs=5,10,20" in dialog.lines
    dialog.algo_box.setCurrentText("DQN")
    assert "train_freq=4,8,16" in dialog.lines
    dialog.lines_box.appendPlainText("tau=2..3")
    assert (dialog.lines_field.note.text(), dialog.start_button.isEnabled()) == ("Tau: must be at most 1, not 2", False)
    dialog.lines_box.setPlainText("gamma=0.9,0.95")
    dialog.algo_box.setCurrentText("PPO")
    assert dialog.lines == ["gamma=0.9,0.95"]
    assert dialog.queue_fields["trials"].note.text().startswith("Up to 3 trials")
    dialog.lines_box.setPlainText("env_kwargs.gravty=1..9")
    user.click(dialog.start_button)
    assert "gravty" in user.question().text()
    user.question().accept()
    assert dialog.isVisible()
    dialog.reject()


@pytest.mark.long
@pytest.mark.timeout(420)
def test_from_a_poor_run_through_a_study_to_a_better_one(user, tmp_path, home):
    settings = QUICK | {"env": bandit_in(tmp_path), "learning_rate": 1e-7, "eval.every": 400}
    poor = run(**settings).folder
    user.window.workspace.open(poor)
    user.wait_for(lambda: user.run and user.window.run_list.chosen)
    user.press("Ctrl+Shift+I")
    dialog = user.dialog(TuneDialog)
    user.wait_for(lambda: dialog.start_button.isEnabled() and dialog.fields[RATE].text == "1e-07")
    dialog.lines_box.setPlainText("learning_rate=0.003,0.01")
    dialog.name_line.setText("mine")
    (tmp_path / "slow").touch()
    user.confirm(dialog.start_button)
    folder = home / "studies" / "mine"
    try:
        user.wait_for(lambda: user.window.workspace.study == folder)
        page = user.window.pages.study_page
        user.wait_for(lambda: any("running" in each for each in column_of(page.trials.table, 2)))
        user.press("Shift+F6")
        user.answer("Stop")
        user.wait_for(lambda: page.run_button.text() == "Continue" and page.run_button.isEnabled())
        assert not any(each.ending for each in page.results.trials)
        (tmp_path / "slow").unlink()
        user.click(page.run_button)
        user.wait_for(lambda: page.state.text().startswith("Running") and page.results.fresh)
        user.click(page.run_button)
        user.wait_for(lambda: page.run_button.text() == "Continue")
        assert not is_running(folder)
    finally:
        stop_study(folder)
    best = page.results.best
    user.click(page.train_button)
    user.wait_for_end()
    assert user.run.config.hyperparams["learning_rate"] == best.point[RATE]
    assert user.run.status.best_eval == best.score > page.results.trials[0].score + 0.3
