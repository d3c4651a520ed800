"""Work around a race in `ast.parse` of Python 3.11.5 to 3.11.7, 3.12.0 and 3.12.1 (CPython's gh-106905).

These keep the depth of the tree being built in one variable for all threads. If a garbage collection lets another
thread parse meanwhile, the first raises `SystemError`. `np.load` parses each array's header, and torch parses as it is
imported, so a lock around Reins' own calls would not do.
"""

import ast
import functools
import sys
from typing import Any

_IS_AFFECTED = (3, 11, 5) <= sys.version_info < (3, 11, 8) or (3, 12) <= sys.version_info < (3, 12, 2)


@functools.cache
def retry_interrupted_parses() -> None:
    """Make `ast.parse` try again after that error, in the whole process. Other versions of Python are left alone."""
    if not _IS_AFFECTED:
        return
    original = ast.parse

    @functools.wraps(original)
    def parse(*args: Any, **kwargs: Any) -> Any:
        while True:
            try:
                return original(*args, **kwargs)
            except SystemError as error:
                if "recursion depth mismatch" not in str(error):
                    raise

    ast.parse = parse
