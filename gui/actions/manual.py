"""Open the manual, with a page of shortcuts that is made from the table of actions."""

import html

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QWidget

from ..windows.manual_window import ManualWindow
from .spec import Menus

SHORTCUTS = "Keyboard shortcuts"


def show_manual(window: QWidget, menus: Menus, title: str = "") -> None:
    """Show the manual, at the page with this title if one is given. There is only one such window."""
    manual = window.findChild(ManualWindow) or ManualWindow(window, {SHORTCUTS: _shortcut_sheet(menus)})
    if title:
        manual.show_page(title)
    manual.show()
    manual.raise_()
    manual.activateWindow()


def _shortcut_sheet(menus: Menus) -> str:
    """Return HTML with a row for each action, by menu."""
    rows = []
    for menu, sections in menus.items():
        rows.append(f'<tr><td colspan="3"><h2>{menu.replace("&", "")}</h2></td></tr>')
        for spec in (each for section in sections for each in section):
            key = QKeySequence(spec.key).toString(QKeySequence.SequenceFormat.NativeText)
            key, title, text = map(html.escape, (key, spec.title.removesuffix("…"), spec.help))
            rows.append(f"<tr><td><b>{key}</b></td><td>{title}</td><td>{text}</td></tr>")
    return f'<h1>{SHORTCUTS}</h1><table cellpadding="3">{"".join(rows)}</table>'
