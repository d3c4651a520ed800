"""Show the README and the pages under docs/, which are installed with Reins."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from PySide6.QtCore import QEvent, Qt, QUrl
from PySide6.QtGui import (
    QDesktopServices,
    QFontDatabase,
    QImage,
    QTextBlock,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextTable,
)
from PySide6.QtWidgets import QApplication, QListWidget, QTextBrowser, QWidget

from ..widgets import Card, Dialog, column, row

README = Path(__file__).resolve().parents[2] / "README.md"
_PICTURE_WIDTH = 720


class ManualPage(QTextBrowser):
    """Show one page of Markdown, with its pictures scaled to fit."""

    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self.setAccessibleName("The page")
        self.setMinimumWidth(_PICTURE_WIDTH + 60)
        self.document().setDocumentMargin(16)
        self.path = README

    def show_file(self, path: Path, heading: str = "") -> None:
        """Show a file, from the heading that a link names as it does on GitHub."""
        self.path = path
        self.setMarkdown(path.read_text(encoding="utf-8"))
        self._format()
        if block := next((each for each in self._blocks() if heading and anchor_of(each) == heading), None):
            self.verticalScrollBar().setValue(round(self.document().documentLayout().blockBoundingRect(block).top()))

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self._recolor()

    def loadResource(self, kind: int, name: QUrl | str) -> QImage | None:
        image = QImage(str(self.path.parent / QUrl(name).path()))
        if kind != QTextDocument.ResourceType.ImageResource or image.isNull():
            return None
        width = round(_PICTURE_WIDTH * self.devicePixelRatioF())
        image = image.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
        image.setDevicePixelRatio(self.devicePixelRatioF())
        return image

    def _blocks(self) -> Iterator[QTextBlock]:
        return map(self.document().findBlockByNumber, range(self.document().blockCount()))

    def _format(self) -> None:
        """Space headings and tables, and wrap and size code, since style sheets do not reach Markdown."""
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        code = QTextCharFormat()
        code.setFontFamilies([QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()])
        code.setFontPointSize(self.font().pointSizeF() * 0.95)
        for block in self._blocks():
            style = block.blockFormat()
            style.setNonBreakableLines(False)
            if style.headingLevel() > 1:
                style.setTopMargin(20)
            QTextCursor(block).setBlockFormat(style)
        self._merge_format(
            code, lambda block, text_format: text_format.fontFixedPitch() and not block.blockFormat().headingLevel()
        )
        for table in self._tables():
            grid = table.format()
            grid.setCellPadding(5)
            table.setFormat(grid)
        cursor.endEditBlock()
        self._recolor()

    def _recolor(self) -> None:
        """Give the links and the tables' lines the theme's colours, of which a document keeps its own copies."""
        palette = QApplication.palette()
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        link = QTextCharFormat()
        link.setForeground(palette.link())
        self._merge_format(link, lambda _, text_format: text_format.isAnchor())
        for table in self._tables():
            if (grid := table.format()).border():
                grid.setBorderBrush(palette.mid())
                table.setFormat(grid)
        cursor.endEditBlock()

    def _tables(self) -> list[QTextTable]:
        return [each for each in self.document().rootFrame().childFrames() if isinstance(each, QTextTable)]

    def _merge_format(self, change: QTextCharFormat, is_wanted: Callable[[QTextBlock, QTextCharFormat], bool]) -> None:
        cursor = QTextCursor(self.document())
        for block in self._blocks():
            for part in block.textFormats():
                if is_wanted(block, part.format):
                    cursor.setPosition(block.position() + part.start)
                    cursor.setPosition(cursor.position() + part.length, QTextCursor.MoveMode.KeepAnchor)
                    cursor.mergeCharFormat(change)


def anchor_of(block: QTextBlock) -> str:
    """Return the name under which links lead to a heading, or nothing for any other block."""
    return re.sub(r"[^\w -]", "", block.text().lower()).replace(" ", "-") if block.blockFormat().headingLevel() else ""


class ManualWindow(Dialog):
    """List the pages that the README's tables link to, beside the one that is open.

    `extra_pages` gives HTML by title, which is listed after the README.
    """

    def __init__(self, parent: QWidget, extra_pages: Mapping[str, str]) -> None:
        super().__init__(parent, "Manual")
        self.setWindowFlag(Qt.WindowType.WindowMaximizeButtonHint)
        listed = re.findall(r"^\| \[(.+?)\]\((docs/[\w-]+\.md)\)", README.read_text(encoding="utf-8"), re.MULTILINE)
        self._pages: dict[str, Path | str] = {"Reins": README, **extra_pages}
        self._pages |= {title: README.parent / path for title, path in listed}
        self.page = ManualPage()
        self.titles = QListWidget()
        self.titles.setAccessibleName("Pages")
        self.titles.addItems(list(self._pages))
        self.titles.setFixedWidth(self.titles.sizeHintForColumn(0) + 24)
        cards = Card(), Card()
        for card, content in zip(cards, (self.titles, self.page), strict=True):
            card.setLayout(column(content, margin=6))
        self.setLayout(row(*cards, margin=10, grow=cards[1]))
        self.resize(1120, 680)
        self.titles.currentTextChanged.connect(self._show_listed)
        self.page.anchorClicked.connect(self._follow_link)
        self.titles.setCurrentRow(0)

    def show_page(self, title: str) -> None:
        self.titles.setCurrentRow(list(self._pages).index(title))

    def _show_listed(self, title: str) -> None:
        if isinstance(page := self._pages[title], Path):
            self.page.show_file(page)
        else:
            self.page.setHtml(page)

    def _follow_link(self, url: QUrl) -> None:
        path = (self.page.path.parent / url.path()).resolve() if url.path() else self.page.path
        titles = [title for title, page in self._pages.items() if page == path]
        if url.isRelative() and titles:
            self.show_page(titles[0])
            self.page.show_file(self.page.path, url.fragment())
        else:
            QDesktopServices.openUrl(QUrl.fromLocalFile(path) if url.isRelative() else url)
