"""Install the replacement `gym` package. `import gym` finds this file where the real one is not installed."""

import sys
import traceback

from sb3_reins.core.envs.legacy_gym.shim import install

_importer = next(
    frame for frame, _ in traceback.walk_stack(sys._getframe(1)) if "importlib" not in frame.f_code.co_filename
)
if _importer.f_globals.get("__name__", "").startswith(("stable_baselines3", "gymnasium", "shimmy", "ale_py")):
    raise ModuleNotFoundError("No module named 'gym'", name="gym")  # these only test for the real package
install()
