"""Call one of Reins' entry points in any Python, which need not have Reins installed."""

import pkgutil
import sys
from pathlib import Path

if __name__ == "__main__":
    if (here := str(Path(__file__).parent)) not in sys.path:
        sys.path.insert(0, here)
    from sb3_reins.core.process.pipes import Pipes
    from sb3_reins.core.util.ast_race import retry_interrupted_parses
    from sb3_reins.core.util.error_log import start_error_log
    from sb3_reins.core.util.import_hooks import import_without_sys_path

    sys.path.remove(here)
    import_without_sys_path("sb3_reins", Path(here))
    entry_point, reading, writing, error_log = sys.argv[1:]
    del sys.argv[1:]  # a user's environment may parse them
    start_error_log(lambda: Path(error_log))
    retry_interrupted_parses()
    pkgutil.resolve_name(entry_point)(Pipes.inherited(int(reading), int(writing)))
