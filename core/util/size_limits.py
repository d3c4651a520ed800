"""Define the size limits above which input is refused.

Each limit is well above real use. `docs/reference.md` lists them.
"""

from ..errors import BadInput

SOURCE_BYTES = 5_000_000
CONFIG_BYTES = 1_000_000
CONFIG_DEPTH = 32
CONFIG_VALUES = 100_000
"""The number of values in a configuration file, with every YAML alias expanded."""
EVALUATION_BYTES = 1_000_000_000
"""The uncompressed size of the arrays in an `.npz` file of evaluations."""
EPISODE_BYTES = 4_000_000_000
"""The uncompressed size of the arrays in an `.npz` file of episodes."""
TABLE_BYTES = 1_000_000_000
LINE_CHARACTERS = 1_000_000
EVENT_BYTES = 256_000_000
MESSAGE_BYTES = 256_000_000
"""The uncompressed size of one message from or to another machine."""
METRICS = 10_000
FOLDERS_SEARCHED = 100_000
RUNS_IN_A_BATCH = 10_000
TRIALS_IN_A_STUDY = 2_000


def require_within(limit: int, amount: int, what: str) -> None:
    """Raise `BadInput` if `amount` exceeds `limit`.

    `what` starts the message, with `{}` in place of the amount, as in `a line has {} characters`.
    """
    if amount > limit:
        raise BadInput(f"{what.replace('{}', f'{amount:,}')}, and the limit is {limit:,}")
