"""Emit a finding once when its problem appears, and once more when the problem is cleared."""

from collections.abc import Callable

from . import catalogue
from .finding import Code, Finding


class FindingReporter:
    """Keep a check that runs at every step from repeating its finding."""

    def __init__(self, emit: Callable[[Finding], None]) -> None:
        self._emit = emit
        self.active_codes: set[str] = set()
        """The codes that have been reported and not yet cleared."""

    def report(self, finding: Finding) -> None:
        if finding.code not in self.active_codes:
            self.active_codes.add(finding.code)
            self._emit(finding)

    def clear(self, code: Code) -> None:
        if code in self.active_codes:
            self.active_codes.remove(code)
            self._emit(catalogue.cleared(code))
