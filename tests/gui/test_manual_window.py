"""Help opens the manual and the shortcuts, with no network."""

import re

from PySide6.QtCore import QUrl
from PySide6.QtGui import QTextDocument

from sb3_reins.gui.theme import Theme
from sb3_reins.gui.windows.manual_window import README, ManualWindow, anchor_of


def test_every_page_is_listed_and_every_link_between_them_arrives(user):
    user.press("F1")
    manual = user.dialog(ManualWindow)
    page = manual.page
    headings = {}
    for row in range(manual.titles.count()):
        manual.titles.setCurrentRow(row)
        blocks = map(page.document().findBlockByNumber, range(page.document().blockCount()))
        headings.setdefault(page.path, {anchor_of(each) for each in blocks})
    assert set(headings) == {README, *README.parent.glob("docs/*.md")}
    for path in headings:
        for file, heading in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", path.read_text(encoding="utf-8")):
            assert heading in headings[(path.parent / file).resolve() if file else path], (path.name, file, heading)


def test_a_link_opens_its_page_at_its_heading_with_the_pictures(user):
    user.press("F1")
    manual = user.dialog(ManualWindow)
    page = manual.page
    page.anchorClicked.emit(QUrl("docs/window.md#taking-over"))
    assert manual.titles.currentItem().text() == "The window"
    assert (
        page.cursorForPosition(page.viewport().rect().adjusted(30, 5, 0, 0).topLeft()).block().text() == "Taking over"
    )
    picture = page.document().resource(QTextDocument.ResourceType.ImageResource, QUrl("images/takeover.png"))
    assert 0 < picture.width() < page.viewport().width()


def test_the_sheet_of_shortcuts_has_every_action(user):
    user.press("Ctrl+F1")
    lines = user.dialog(ManualWindow).page.toPlainText().splitlines()
    assert {spec.help for spec in user.window.controls.specs.values()} <= set(lines)
    assert lines[lines.index("Take over") - 1] == "T"


def test_links_follow_the_theme(user):
    user.press("F1")
    document = user.dialog(ManualWindow).page.document()
    theme = user.window.findChild(Theme)
    for _ in range(2):
        theme.toggle()
        assert document.find("Getting started").charFormat().foreground().color().name() == theme.colors.accent
