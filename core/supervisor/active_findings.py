"""Keep track of a run's findings."""

from dataclasses import replace

from ..doctor.report import finding_text
from ..findings import catalogue
from ..findings.causes import cause_of, causes_first
from ..findings.finding import Code, Finding, ProbeFinding, Severity

_SEVERITY_RANK = {severity.value: rank for rank, severity in enumerate(Severity)}


class ActiveFindings:
    """Keep one finding for each code, and decide which findings are new enough to log."""

    def __init__(self) -> None:
        self._findings: dict[str, Finding] = {}
        self._ordered: tuple[Finding, ...] = ()

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Return the findings, with the likeliest cause first and its symptoms after it."""
        return self._ordered

    def active(self, code: str) -> Finding | None:
        """Return the finding with this code, unless there is none or it has been cleared."""
        finding = self._findings.get(code)
        return finding if finding and not finding.cleared else None

    def note(self, finding: Finding) -> str:
        """Record or clear a finding, and return its lines for the log, which are empty if it is not new.

        An active finding is replaced only by a more severe one, unless it came from the probe or is a stall. Internal
        errors add up, since each is of another part.
        """
        before = self._findings.get(finding.code)
        text = self._record(finding)
        if self._findings.get(finding.code) is not before:
            self._ordered = tuple(
                each
                for cause, symptoms in causes_first(self._findings.values())
                for each in (cause, *(catalogue.as_symptom(symptom, cause) for symptom in symptoms))
            )
        return text

    def _record(self, finding: Finding) -> str:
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
        if not is_new:
            return ""
        cause = cause_of(finding, self._findings.values())
        return finding_text(catalogue.as_symptom(finding, cause) if cause else finding)
