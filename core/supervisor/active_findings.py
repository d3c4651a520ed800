"""A run's findings, one for each code."""

from dataclasses import replace

from ..doctor.report import finding_text
from ..findings.finding import Code, Finding, ProbeFinding, Severity

_WEIGHT = {severity.value: place for place, severity in enumerate(Severity)}


class ActiveFindings:
    def __init__(self) -> None:
        self._findings: dict[str, Finding] = {}

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(self._findings.values())

    def standing(self, code: str) -> Finding | None:
        finding = self._findings.get(code)
        return finding if finding and not finding.cleared else None

    def note(self, finding: Finding) -> str:
        """Returns its lines for the log. While one stands, only a graver one replaces it, unless it is of the trial."""
        standing = self.standing(finding.code)
        if finding.cleared:
            if not standing:
                return ""
            self._findings[finding.code] = replace(standing, cleared=True)
            return f"cleared [{finding.code}]\n"
        is_news = (
            not standing or isinstance(standing, ProbeFinding) or _WEIGHT[finding.severity] > _WEIGHT[standing.severity]
        )
        if is_news or finding.code == Code.STALLED:  # a stall counts its seconds
            self._findings[finding.code] = finding
        return finding_text(finding) if is_news else ""
