"""The window shows what the reward pays for, and how often the agent succeeds."""

import csv

from logs import stored_run
from PySide6.QtCore import QPoint
from PySide6.QtGui import QTextDocumentFragment
from scripted import CASES

from sb3_reins.gui.curves.reward_terms import term_colors
from sb3_reins.gui.dialogs.score_checkpoint import ScoringDialog
from sb3_reins.gui.panels.run_list_rows import summary_of
from sb3_reins.gui.theme import LIGHT


def cells(table, column):
    return [table.topLevelItem(index).text(column) for index in range(table.topLevelItemCount())]


def test_success_is_in_the_header_the_list_the_checkpoints_and_a_test(user):
    settings = {"algo": "a2c", "steps": 600, "eval.every": 300, "eval.deterministic": False}
    user.train(env=f"{CASES}/not_learning.py:Coins", **settings)
    user.wait_for_end()
    status = user.run.status
    assert user.figure("success") == f"{status.recent_success:.0%}"
    user.wait_for(user.page.summary.figures["success"].isVisible)
    assert len(user.page.charts.wide_metrics) == 1
    table = user.page.checkpoints.table
    assert dict(zip(cells(table, 1), cells(table, 3), strict=True))["best"] == f"{status.best_success:.0%}"
    assert "most successful" in cells(table, 1)
    rows = user.window.run_list.rows
    user.wait_for(lambda: rows.runs and f"{status.best_success:.0%} success" in summary_of(rows.runs[0]))
    user.press("Ctrl+Shift+T")
    scoring = user.dialog(ScoringDialog)
    assert scoring.actions_box.currentText() == "Stochastic"
    user.click(scoring.test_button)
    user.wait_for(scoring.detail.text)
    assert scoring.score.text().endswith("% success")
    scoring.close()


def test_the_terms_share_a_chart_whose_legend_keeps_their_names_as_text(launch):
    steps = [100, 200, 300]
    curves = {"episode/reward": 3, "reward_terms/<b>goal": -1, "reward_terms/speed": 4}
    ended = {"reward_terms/dropped": ([50, 60], [9, 9])}
    stored_run("terms", {name: (steps, [value] * 3) for name, value in curves.items()} | ended)
    user = launch()
    user.wait_for(lambda: user.listed)
    user.click_run(user.listed[0])
    user.wait_for(lambda: user.run and user.page.charts.wide_metrics)
    grid = user.page.charts
    chart = grid.chart(grid.wide_metrics[0])
    user.wait_for(chart.heading[1].text)
    legend = QTextDocumentFragment.fromHtml(chart.heading[1].text()).toPlainText()
    assert legend.split() == ["━", "speed", "4", "━", "<b>goal", "-1"]
    chart.canvas.hovered.emit(QPoint(chart.canvas.width() * 3 // 4, 30))
    assert chart.readout.text().splitlines() == ["speed: 4", "return: 3", "<b>goal: -1"]
    assert not user.page.summary.figures["success"].isVisible()
    grid.enlarge(chart.metric_info)
    assert (grid.wide_metrics, chart.isVisible()) == ([], True)


def test_a_term_has_one_colour_whatever_order_an_episode_lists_it_in():
    metrics = ["reward_terms/(remainder)", "reward_terms/speed", "episode/reward", "reward_terms/goal"]
    of_run = term_colors(metrics, LIGHT)
    assert list(of_run) == ["goal", "speed", "remainder"]
    assert term_colors(metrics, LIGHT, ["new", "speed", "remainder"]) == of_run | {"new": LIGHT.curves[3]}


def test_a_comparison_and_its_export_have_the_success_rate(launch, tmp_path):
    for seed, success in enumerate((0.2, 0.6)):
        stored_run("seed", {"eval/mean_reward": ([100], [5]), "eval/success_rate": ([100], [success])}, seed=seed)
    user = launch()
    user.wait_for(lambda: len(user.listed) == 2)
    user.press("Ctrl+Shift+A")
    user.wait_for(lambda: not user.window.workspace.comparison.is_loading)
    scores = user.window.pages.compare_page.final_scores.table
    assert (cells(scores, 3), scores.isColumnHidden(3)) == (["40%"], False)
    user.press("Shift+F8")
    user.save_as(tmp_path / "scores.csv")
    exported = csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())
    assert {row["final eval/success_rate"] for row in exported} == {"0.2", "0.6"}
