import csv
import itertools
import re

import numpy as np
import pytest
from logs import MEAN, list_runs, stored_run, write_sb3_logs
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMenu
from terminal import status_of

from sb3_reins.core.runs.create_and_find import find_run
from sb3_reins.core.runs.labels import parse_tags
from sb3_reins.gui.curves.groups import styles_for
from sb3_reins.gui.dialogs.batch import BatchDialog
from sb3_reins.gui.dialogs.edit_labels import LabelsDialog
from sb3_reins.gui.dialogs.export_figure import FigureDialog
from sb3_reins.gui.panels.run_list_rows import ORDERS
from sb3_reins.gui.theme import LIGHT

STEPS = np.arange(100, 1001, 100)


def seeds(gamma, scores):
    curves = (
        {"episode/reward": (STEPS, [each] * 10), "eval/mean_reward": ([1000], [each]), "train/loss": (STEPS, STEPS)}
        for each in scores
    )
    return [stored_run(f"g{gamma}", metrics, seed=seed, gamma=gamma) for seed, metrics in enumerate(curves)]


def rows(tree):
    items = map(tree.topLevelItem, range(tree.topLevelItemCount()))
    return [[item.text(column) for column in range(tree.columnCount())] for item in items]


def group_curves(user):
    board = user.window.pages.compare_page.charts
    board.redraw()
    return board.chart(board.large_metric).group_curves


@pytest.fixture
def compared(launch):
    seeds(0.9, [0, 10, 20, 30, 1000])
    seeds(0.5, [1, 3])
    user = launch()
    user.wait_for(lambda: len(user.listed) == 7)
    user.press("Ctrl+Shift+A")
    user.wait_for(lambda: not user.window.workspace.comparison.is_loading)
    return user


def test_seeds_make_one_curve_in_a_band_beside_their_scores_and_settings(compared):
    page = compared.window.pages.compare_page
    few, many = group_curves(compared)
    assert (few.count, many.count, many.line[1].tolist()) == (2, 5, pytest.approx([20] * 10))
    assert (many.band[0] < 20).all()
    assert (many.band[1] > 20).all()
    assert [row[:2] for row in rows(page.final_scores.table)] == [["gamma=0.9 (5) ★", "20"], ["gamma=0.5 (2)", "2"]]
    assert rows(page.settings) == [["gamma=0.5", "0.5", "0, 1"], ["gamma=0.9", "0.9", "0, 1, 2, 3, 4"]]
    assert page.caution.text().startswith("gamma=0.5: only 2 seeds")
    page.statistic.setCurrentText("Mean")
    assert (group_curves(compared)[1].line[1][0], rows(page.final_scores.table)[0][1]) == (pytest.approx(212), "212")
    page.grouping.setCurrentText("Every run alone")
    assert (len(group_curves(compared)), page.caution.isVisible()) == (7, False)


def test_points_scores_and_figures_are_exported(compared, tmp_path):
    compared.press("F8")
    compared.save_as(tmp_path / "points.csv")
    assert len(list(csv.DictReader((tmp_path / "points.csv").read_text().splitlines()))) == 7 * 21
    compared.press("Shift+F8")
    compared.save_as(tmp_path / "scores.csv")
    assert {row["gamma"] for row in csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())} == {
        "0.5",
        "0.9",
    }
    for suffix in ("pdf", "svg", "png"):
        compared.press("F7")
        dialog = compared.dialog(FigureDialog)
        dialog.y_title.setText("<b>Return</b>")
        compared.click(dialog.save_button)
        compared.save_as(tmp_path / f"figure.{suffix}")
    assert float(re.search(rb"MediaBox \[0 0 ([\d.]+)", (tmp_path / "figure.pdf").read_bytes())[1]) == 5.5 * 72
    assert all(each in (tmp_path / "figure.svg").read_text() for each in ("gamma=0.9 (n = 5)", "&lt;b&gt;Return"))
    assert QImage(tmp_path / "figure.png").width() == 1650


def test_charts_are_pinned_hidden_and_filtered_and_that_is_remembered(compared, launch):
    def titles(board):
        return [topic.title for topic in board.small_metrics]

    def choose(title, words):
        compared.click(board.chart(next(each for each in board.metric_infos if each.title == title)).menu_button)
        menu = compared.dialog(QMenu)
        next(each for each in menu.actions() if each.text() == words).trigger()
        menu.close()

    board = compared.window.pages.compare_page.charts
    assert titles(board) == ["Evaluation", "Loss"]
    choose("Loss", "Pin to the top")
    assert titles(board) == ["Loss", "Evaluation"]
    choose("Evaluation", "Hide")
    assert (titles(board), board.unhide_button.text()) == (["Loss"], "Show 1 hidden chart")
    board.filter.setText("EVAL")
    assert titles(board) == ["Evaluation"]
    choose("Evaluation", "Enlarge")
    assert group_curves(compared)[1].line[1].tolist() == [pytest.approx(20)]
    again = launch()
    again.wait_for(lambda: again.listed)
    again.press("Ctrl+Shift+A")
    again.wait_for(lambda: titles(again.window.pages.compare_page.charts) == ["Loss"])


def test_runs_are_labelled_searched_sorted_ticked_and_trashed(launch, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    first, *_ = seeds(0.9, [1, 2, 3])
    user = launch()
    user.wait_for(lambda: user.listed == ["g0.9_3", "g0.9_2", "g0.9_1"])
    user.click_run("g0.9_1")
    user.wait_for(lambda: user.run)
    user.press("Shift+F2")
    dialog = user.dialog(LabelsDialog)
    QTest.keyClicks(dialog.name, "<i>mine</i>")
    QTest.keyClicks(dialog.tags, "paper, fig 2")
    QTest.keyClicks(dialog.note, "<img src=x> lucky")
    dialog.color.setCurrentText("Wine")
    user.confirm(dialog.save_button)
    user.wait_for(lambda: user.listed[2] == "<i>mine</i>")
    runs = user.window.run_list
    assert "&lt;img src=x&gt; lucky" in runs.rows.index(2).data(Qt.ItemDataRole.ToolTipRole)
    assert (find_run("<i>mine</i>"), user.window.windowTitle()) == (first, "<i>mine</i> – Reins")
    for words, found in (("#paper LUCKY", 1), ("finished", 3), ("failed", 0), ("", 3)):
        runs.search.setText(words)
        assert len(user.listed) == found
    runs.order.setCurrentText("Name")
    assert user.listed == ["<i>mine</i>", "g0.9_2", "g0.9_3"]

    for name in user.listed[:2]:
        user.click_run(name, x=14)
    user.wait_for(lambda: len(group_curves(user)) == 1 and group_curves(user)[0].count == 2)
    assert group_curves(user)[0].run_group.curve_style.own_color == "#882255"
    user.click_run("g0.9_2")
    user.wait_for(lambda: user.run)
    user.press("Ctrl+Shift+Delete")
    user.answer("Move to the trash")
    user.wait_for(lambda: user.listed == ["<i>mine</i>", "g0.9_3"])
    assert (user.run, user.window.workspace.comparison.ticked) == (None, [first.path])
    assert (tmp_path / "data" / "Trash" / "files" / "g0.9_2" / "status.json").exists()


def test_dropped_logs_are_followed_beside_a_run_and_leave_only_the_list(user, tmp_path):
    theirs = tmp_path / "theirs"
    (ours,) = seeds(0.9, [5])
    write_sb3_logs(theirs / "a" / "PPO_1", ["csv"], [80, 160])
    urls = QMimeData()
    urls.setUrls([QUrl.fromLocalFile(each) for each in (theirs, ours.path)])
    drop = QPointF(), Qt.DropAction.CopyAction, urls, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    user.window.dropEvent(QDropEvent(*drop))
    user.wait_for(lambda: user.window.workspace.comparison.paths and len(group_curves(user)) == 2)
    assert [(each.metric, each.line[1][-1]) for each in group_curves(user)] == [(MEAN, 20), ("episode/reward", 5)]
    write_sb3_logs(theirs / "a" / "PPO_1", ["csv"], [80, 160, 240])
    write_sb3_logs(theirs / "a" / "PPO_2", ["json"], [80])
    user.wait_for(lambda: group_curves(user)[0].line[1][-1] == 30 and "a/PPO_2" in user.listed)
    user.click_run("a/PPO_2")
    user.wait_for(lambda: user.window.pages.compare_page.title.text() == "a/PPO_2")
    user.press("Ctrl+Shift+Delete")
    user.answer("Take off")
    user.wait_for(lambda: "a/PPO_2" not in user.listed)
    assert [each.name for each in (theirs / "a" / "PPO_2").iterdir()] == ["progress.json"]


@pytest.mark.long
def test_a_batch_from_the_dialog_goes_on_without_the_window(launch):
    user = launch()
    user.press("Ctrl+Shift+B")
    dialog = user.dialog(BatchDialog)
    dialog.env_box.setCurrentText("CartPole-v1")
    user.type_into(dialog, steps="64", n_steps="64", **{"eval.every": "0"})
    QTest.keyClicks(dialog.queue_fields["seeds"].line, "7")
    QTest.keyClicks(dialog.queue_fields["parallel"].line, "1")
    dialog.lines_box.setPlainText("gamma=0.5,7")
    assert dialog.message_label.text() == "To go on, fix what is marked: grid"
    dialog.lines_box.setPlainText("gamma=0.5,0.7")
    user.wait_for(lambda: dialog.start_button.isEnabled() and dialog.start_button.text() == "Start 2 runs")
    user.confirm(dialog.start_button)
    user.wait_for(lambda: len(user.window.workspace.comparison.paths) == 2)
    assert user.window.close()
    assert "queued" in [status_of(each.path).state for each in list_runs()]
    user.wait_for(lambda: [each.status.state for each in list_runs()] == ["finished"] * 2)


def test_logs_are_smoothed_sorted_and_named_whole(user, tmp_path):
    for name, high in (("exp_1", 2), ("exp_2", 4)):
        lines = (f"{step},{step % 2 * high}\n" for step in range(1, 1001))
        (tmp_path / "logs" / name).mkdir(parents=True)
        (tmp_path / "logs" / name / "progress.csv").write_text(
            f"time/total_timesteps,{MEAN}\n{''.join(lines)}1001,{high}\n"
        )
    workspace = user.window.workspace
    page = user.window.pages.compare_page
    workspace.open_paths([tmp_path / "logs"])
    user.wait_for(lambda: workspace.comparison.paths and not workspace.comparison.is_loading)
    assert [each.line[1][100:] for each in group_curves(user)] == [pytest.approx(1, abs=0.2), pytest.approx(2, abs=0.4)]
    assert page.settings.columnWidth(0) >= page.settings.sizeHintForColumn(0)
    assert sorted(workspace.comparison.runs, key=ORDERS["Best score"])[0].name.endswith("exp_2")


def test_a_tag_may_be_typed_as_it_is_shown():
    assert parse_tags("#paper, paper, # first try,c#") == ("paper", "first try", "c#")


@pytest.mark.parametrize("count", [2, 5, 20])
def test_no_other_curve_looks_like_one_that_was_recoloured(count):
    for place, color in itertools.product(range(count), LIGHT.curves):
        looks = styles_for([color if each == place else "" for each in range(count)])
        assert len({(each.color(LIGHT), each.style) for each in looks}) == count


def test_of_many_curves_the_best_are_bold_and_on_top(launch):
    for number in range(12):
        seeds(0.5 + number / 100, [(number * 5) % 12])
    user = launch()
    user.wait_for(lambda: len(user.listed) == 12)
    user.press("Ctrl+Shift+A")
    comparison = user.window.workspace.comparison
    user.wait_for(lambda: not comparison.is_loading)
    board = user.window.pages.compare_page.charts
    board.redraw()
    chart = board.chart(board.large_metric)
    shapes = chart._plot(comparison.overlay, chart.view)
    assert sorted(round(each.y[-1]) for each in shapes[-5:]) == [7, 8, 9, 10, 11]
    assert max(each.width for each in shapes[:-5]) < min(each.width for each in shapes[-5:])
