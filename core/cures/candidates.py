"""Choose the changes of settings that are worth a trial."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..config.parsers import LINEAR_PREFIX
from ..config.run_config import HYPERPARAM, RunConfig, Settings
from ..doctor.report import as_assignments
from ..errors import BadSetting
from ..findings.finding import Finding

_MOST_CANDIDATES = 5
_RATE_FACTOR = 4
_TRIED_KEYS = (HYPERPARAM, "repair.rescale_actions")
"""A time limit is not among them: it would change what a score means."""


@dataclass(frozen=True)
class Candidate:
    """A candidate is a change of settings that may cure a run."""

    settings: Settings
    reason: str

    @property
    def title(self) -> str:
        return ", ".join(as_assignments(self.settings))


def candidates_for(config: RunConfig, findings: Sequence[Finding]) -> list[Candidate]:
    """Return the findings' fixes, and then the usual suspects, up to a handful of distinct and valid changes."""
    fixes = [
        Candidate(each.fix, f"the fix for {each.code}")
        for each in findings
        if each.needs_attention and each.fix and all(key.startswith(_TRIED_KEYS) for key in each.fix)
    ]
    together = Candidate(
        {key: value for each in fixes for key, value in each.settings.items()}, "all the fixes together"
    )
    chosen = []
    known = [config]
    for candidate in (*fixes, together, *_usual_suspects(config)):
        with suppress(BadSetting):
            if (changed := config.changed(candidate.settings)) not in known:
                known.append(changed)
                chosen.append(candidate)
    return chosen[:_MOST_CANDIDATES]


def _usual_suspects(config: RunConfig) -> Iterator[Candidate]:
    values = config.hyperparams

    def change(reason: str, **hyperparams: object) -> Candidate:
        return Candidate({HYPERPARAM + key: value for key, value in hyperparams.items()}, reason)

    if not values["normalize"]:
        yield change("scaled observations and rewards", normalize=True)
    if values["gamma"] < 0.98:
        yield change("a longer horizon", gamma=0.99)
    text = str(values["learning_rate"])
    rate = float(text.removeprefix(LINEAR_PREFIX))
    usual = config.algorithm.hyperparams["learning_rate"].default
    # A rate that is far off is tried at the algorithm's default, which one factor would not reach.
    rates = {"larger updates": rate * _RATE_FACTOR, "smaller updates": rate / _RATE_FACTOR}
    if not usual / 10 <= rate <= usual * 30:
        rates = {"the usual rate": usual, "a little above the usual rate": usual * _RATE_FACTOR}
    for reason, each in rates.items():
        yield change(
            reason,
            learning_rate=f"{LINEAR_PREFIX}{each:.3g}" if text.startswith(LINEAR_PREFIX) else float(f"{each:.3g}"),
        )
    if config.algorithm.on_policy and values.get("ent_coef", 1) < 0.01:
        yield change("more exploration", ent_coef=0.02)
    elif values.get("exploration_fraction", 1) < 0.3:
        yield change("more exploration", exploration_fraction=0.5)
    elif "noise_type" in values:
        yield change("more exploration", noise_type="ornstein-uhlenbeck", noise_std=0.5)
    if values.get("target_update_interval", 0) > 1000:
        yield change("fresher targets", target_update_interval=500)
    if values["gamma"] >= 0.98:
        yield change("a shorter horizon", gamma=0.9)
