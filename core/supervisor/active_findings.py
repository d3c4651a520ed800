"""Keep track of a run's findings."""

from dataclasses import replace

from ..doctor.report import finding_text
from ..findings.finding import Code, Finding, ProbeFinding, Severity

_SEVERITY_RANK = {severity.value: rank for rank, severity in enumerate(Severity)}


class ActiveFindings:
    """Keep one finding for each code, and decide which findings are new enough to log."""

    def __init__(self) -> None:
        self._findings: dict[str, Finding] = {}

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(self._findings.values())

    def active(self, code: str) -> Finding | None:
        """Return the finding with this code, unless there is none or it has been cleared."""
        finding = self._findings.get(code)
        return finding if finding and not finding.cleared else None

    def note(self, finding: Finding) -> str:
        """Record or clear a finding, and return its lines for the log, which are empty if it is not new.

        An active finding is replaced only by a more severe one, unless it came from the probe or is a stall. Internal
        errors add up, since each is of another part.
        """
        active = self.active(finding.code)
        if finding.cleared:
            if not active:
                return ""
            self._findings[finding.code] = replace(active, cleared=True)
            return f"cleared [{finding.code}]\n"
        if active and finding.code == Code.INTERNAL_ERROR:
            message = f"{active.message}\n{finding.message}"
            self._findings[finding.code] = replace(active, message=message, detail=f"{active.detail}\n{finding.detail}")
            return finding_text(finding)
        is_new = (
            not active
            or isinstance(active, ProbeFinding)
            or _SEVERITY_RANK[finding.severity] > _SEVERITY_RANK[active.severity]
        )
        if is_new or finding.code == Code.STALLED:  # a repeated stall updates its duration
            self._findings[finding.code] = finding
        return finding_text(finding) if is_new else ""
