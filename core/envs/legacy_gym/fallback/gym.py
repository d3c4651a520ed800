"""Install the replacement `gym` package. `import gym` finds this file where the real one is not installed."""

import sys
import traceback

from sb3_reins.core.envs.legacy_gym.patches import manages_without_gym
from sb3_reins.core.envs.legacy_gym.shim import install

_importer = next(
    frame for frame, _ in traceback.walk_stack(sys._getframe(1)) if "importlib" not in frame.f_code.co_filename
)
if manages_without_gym(_importer):
    raise ModuleNotFoundError("No module named 'gym'", name="gym")
install()
