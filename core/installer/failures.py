"""Name the cause of a failed set-up from what pip printed."""

import re
import tempfile

from .checkout import VENV

LONG_PATH_ADVICE = (
    "Move Reins' folder to a shorter path, such as C:\\Reins, or have an administrator turn on long paths in Windows."
)
CPP_RUNTIME_ADVICE = (
    "torch needs a recent Microsoft Visual C++ runtime. Install it from https://aka.ms/vc14/vc_redist.x64.exe"
)
_PROXY_ADVICE = "Behind a proxy, set HTTPS_PROXY. For a mirror, set PIP_INDEX_URL."
# The first match wins. After any trouble with the network, pip also says that it has found no such package.
_CAUSES = (
    (
        r"Errno (28|122)\b|WinError 112\b|No space left",
        "The disk is full, or your quota is. Make room in {venv} and in {temporary}, where pip keeps its downloads.",
    ),
    (r"WinError 206\b|Long Path", "A path is too long for Windows. " + LONG_PATH_ADVICE),
    (
        r"Errno (13|30)\] (Permission|Read-only)|WinError (5|32)\b",
        "A file cannot be written. Close Reins and its runs, and check that you may write to {venv}.",
    ),
    (r"DO NOT MATCH THE HASHES", "A download was damaged on its way."),
    (r"\(from versions: \d", ""),  # the index has answered, whatever went wrong on the way
    (
        r"CERTIFICATE_VERIFY_FAILED|certificate verif",
        "The package index's certificate is not trusted. If your network has its own, set PIP_CERT to that file.",
    ),
    (r"ProxyError|connect to proxy", "The proxy does not answer, or refuses. Check HTTPS_PROXY and pip's settings."),
    (r"HTTP error 40[137]|401 Error|EOFError", "The package index refuses access. Check its address and password."),
    (
        r"Retrying|NewConnectionError|timed out|Connection broken|IncompleteRead|incomplete-download|HTTP error 5|"
        r"too many 5\d\d",
        "The package index cannot be reached, or the connection broke. Check the network. " + _PROXY_ADVICE,
    ),
)


class SetupError(Exception):
    """The set-up cannot go on. The message names the cause, and is shown without a traceback."""


class NoWheel(SetupError):
    """The package index has answered, but has no wheel of some package that suits this machine."""


def pip_failure(errors: str, exit_code: int) -> SetupError:
    """Return the error for a pip that has written `errors` to its standard error, and has failed."""
    if exit_code == -9:
        return SetupError("pip was killed, which the system does when memory runs out.")
    cause = next((cause for pattern, cause in _CAUSES if re.search(pattern, errors)), "")
    if cause:
        return SetupError(cause.format(venv=VENV, temporary=tempfile.gettempdir()))
    missing = re.search(r"No matching distribution found for ([^;\s]+)", errors)
    if missing:
        hint = " It lists no version at all: if you use a mirror, check its address." * ("versions: none" in errors)
        return NoWheel(f"The package index has no wheel of {missing.group(1)} for this system and Python.{hint}")
    if "ResolutionImpossible" in errors:
        return NoWheel("No wheels for this system and Python go together. pip names the conflict above.")
    return SetupError("pip has failed, for the reason that it gives above.")
