"""A script that uses every control, in every phase, without changing anything."""

import random

from sb3_reins.core.protocol.commands import (
    Evaluate,
    HandBack,
    Pause,
    Resume,
    SaveCheckpoint,
    SingleStep,
    Subscribe,
    TakeOver,
)
from sb3_reins.core.runs.status import Phase


def meddle(visits):
    def script(training):
        rng = random.Random(1)
        yield Subscribe(True)
        for phase in [Phase.COLLECTING, Phase.UPDATING, Phase.EVALUATING, Phase.UPDATING, Phase.COLLECTING]:
            yield from training.until_phase(phase)
            visits[phase] += 1
            yield from (Pause(), SaveCheckpoint(), Evaluate())
            yield from training.until_phase(Phase.PAUSED)
            yield from (TakeOver(countdown=60), None, HandBack(), Pause(), SingleStep())
            yield from training.until_phase(Phase.PAUSED)
            yield Resume()
            yield from [None] * rng.randint(1, 5)

    return script
