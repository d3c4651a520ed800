"""The window remembers how it was left."""

import pytest
from logs import stored_run
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import (
    QMenu,
)


def test_the_window_comes_back_as_it_was_left(launch, tmp_path):
    folder = stored_run("a & b", {"episode/reward": ([1, 2], [1, 2])})
    first = launch()
    first.window.open_actions.open(folder.path)
    first.wait_for(lambda: first.run)
    first.press("Ctrl+D")
    first.window.resize(790, 700)
    size = first.window.size()
    colors = first.window.theme.colors
    first.window.close()
    second = launch()
    second.window.show_restored()
    assert (second.window.height(), second.window.theme.colors) == (size.height(), colors)
    second.window.open_actions.list_recent(menu := QMenu())
    menu.actions()[0].trigger()
    second.wait_for(lambda: second.run and second.run.folder == folder)


@pytest.mark.parametrize("junk", ["", "-1 x", "[1, {", "7", '{"pinned": 1}', "@ByteArray(x)", ["a", "b"]])
def test_damaged_preferences_fall_back_to_defaults(launch, home, junk):
    keys = "theme recent window/geometry charts/arrangement compare/grouping compare/statistic runs/order runs/split"
    stored = QSettings(str(home / "window.ini"), QSettings.Format.IniFormat)
    for key in (*keys.split(), "run/side", "RunBoard/split", "presenter/display"):
        stored.setValue(key, junk)
    stored.sync()
    folder = stored_run("run", {"episode/reward": ([1, 2], [1, 2]), "train/loss": ([1], [1])})
    user = launch()
    user.window.show_restored()
    user.window.open_actions.open(folder.path)
    user.wait_for(lambda: user.run)
    assert ([each.title for each in user.page.charts.small_metrics], user.window.run_list.order.currentText()) == (
        ["Loss"],
        "Newest",
    )
