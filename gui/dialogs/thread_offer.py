"""Offer a count of torch's threads in the New run form."""

from PySide6.QtWidgets import QLineEdit

from ..widgets import OfferRow


class ThreadOffer(OfferRow):
    """Say that more threads would be faster, with a button that types their count into `field`."""

    def __init__(self, field: QLineEdit) -> None:
        super().__init__("", "Set threads. auto never takes more unasked.")
        self._field = field
        self._count: int | None = None
        self.button.clicked.connect(lambda: field.setText(str(self._count)))

    def offer(self, count: int | None) -> None:
        """Show the offer, unless there is no `count` or the user has chosen one."""
        self._count = count
        self.text.setText(
            f"On the CPU, networks of this size update faster on {count} threads, while that many cores are idle. "
            "The count changes the weights, as another seed would."
        )
        self.button.setText(f"Use {count} threads")
        self.setVisible(bool(count) and self._field.text().strip() in ("", "auto"))
