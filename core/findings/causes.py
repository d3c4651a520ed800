"""Say which findings follow from which, so that the likeliest cause is shown first."""

from collections.abc import Iterable

from .finding import Code, Finding, Severity

_NOT_LEARNING = (Code.CONSTANT_ACTION, Code.EVAL_GAP, Code.FORGETTING, Code.NOT_IMPROVING)
_BLOWING_UP = (Code.DIVERGING, *_NOT_LEARNING)

SYMPTOMS: dict[str, tuple[Code, ...]] = {
    Code.OBSERVATION_SCALE: _BLOWING_UP,
    Code.REWARD_SCALE: _BLOWING_UP,
    Code.ACTION_RANGE: (Code.NO_SIGNAL, *_NOT_LEARNING),
    Code.NO_SIGNAL: _NOT_LEARNING,
    Code.COUNTER_RESTART: (Code.LEARNING_RATE_ZERO, *_NOT_LEARNING),
    Code.LEARNING_RATE_ZERO: (Code.NOT_IMPROVING,),
    Code.MISSING_STATISTICS: (Code.EVAL_GAP, Code.FORGETTING),
    Code.MISSING_MASKS: (Code.EVAL_GAP, Code.EVAL_CAPPED, Code.ENDLESS_EPISODE),
    Code.EMPTY_BUFFER: (Code.FORGETTING,),
    Code.TRUNCATION: (Code.REWARD_MISMATCH, *_NOT_LEARNING),
    Code.SHORT_HORIZON: (Code.REWARD_MISMATCH, *_NOT_LEARNING),
    Code.ENDS_EARLY: (Code.REWARD_MISMATCH, *_NOT_LEARNING),
    Code.REWARD_MISMATCH: (Code.CONSTANT_ACTION,),
    Code.SAME_EPISODE: (Code.EVAL_GAP, Code.CONSTANT_ACTION),
    Code.NO_EXPLORATION: (Code.CONSTANT_ACTION, Code.NOT_IMPROVING),
    Code.DIVERGING: _NOT_LEARNING,
    Code.FORGETTING: (Code.CONSTANT_ACTION, Code.EVAL_GAP, Code.NOT_IMPROVING),
    Code.NOT_IMPROVING: (Code.CONSTANT_ACTION, Code.EVAL_GAP),
}
"""The warnings that each cause may bring about. The likelier of two causes comes first."""

_SEVERITY_RANKS = {severity.value: rank for rank, severity in enumerate(reversed(Severity))}
_CAUSE_RANKS = {code: rank for rank, code in enumerate((Code.STALLED, *SYMPTOMS))}
"""A stall comes first, since it is what is wrong at this moment."""


def cause_of(finding: Finding, findings: Iterable[Finding]) -> Finding | None:
    """Return the likeliest of `findings` that this one is a symptom of, if any."""
    if finding.cleared or finding.severity != Severity.WARNING:
        return None
    causes = (each for each in findings if each.needs_attention and finding.code in SYMPTOMS.get(each.code, ()))
    return min(causes, key=lambda each: _CAUSE_RANKS[each.code], default=None)


def causes_first(findings: Iterable[Finding]) -> list[tuple[Finding, list[Finding]]]:
    """Return each finding that is no symptom, with its symptoms: the most severe and likely first, the cleared last."""
    ordered = sorted(
        findings,
        key=lambda each: (
            each.cleared,
            _SEVERITY_RANKS.get(each.severity, 1),
            _CAUSE_RANKS.get(each.code, len(_CAUSE_RANKS)),
        ),
    )
    groups: list[tuple[Finding, list[Finding]]] = []
    for finding in ordered:
        cause = cause_of(finding, ordered)
        group = next((each for each in groups if cause is each[0] or cause in each[1]), None)
        if group:
            group[1].append(finding)
        else:
            groups.append((finding, []))
    return groups
