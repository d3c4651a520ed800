"""Name the cause of a failed set-up from what pip printed."""

import re
import tempfile
from collections.abc import Callable

from .checkout import VENV

LONG_PATH_ADVICE = (
    "Move Reins' folder to a shorter path, such as C:\\Reins, or have an administrator turn on long paths in Windows."
)
CPP_RUNTIME_ADVICE = (
    "torch needs a recent Microsoft Visual C++ runtime. Install it from https://aka.ms/vc14/vc_redist.x64.exe"
)
FULL_DISK = "The disk is full, or your quota is. Make room in {venv}, and for pip's downloads in {temporary}."
# The first match wins.
_CAUSES_ON_THIS_MACHINE = (
    (r"Errno (28|122)\b|WinError 112\b|No space left", FULL_DISK),
    (r"WinError 206\b|Long Path", "A path is too long for Windows. " + LONG_PATH_ADVICE),
    (
        r"Errno (13|30)\] (Permission|Read-only)|WinError (5|32)\b",
        "A file cannot be written. Close Reins and its runs, and check that you may write to {venv}.",
    ),
)
_CAUSES_ON_THE_NETWORK = (
    (r"DO NOT MATCH THE HASHES", "A download was damaged on its way."),
    (
        r"CERTIFICATE_VERIFY_FAILED|certificate verif",
        "The package index's certificate is not trusted. If your network has its own, set PIP_CERT to that file.",
    ),
    (r"ProxyError|connect to proxy", "The proxy does not answer, or refuses. Check HTTPS_PROXY and pip's settings."),
    (
        r"HTTP error 40[137]|40[137] (Client )?Error|EOFError",
        "The package index refuses access. Check its address and password.",
    ),
    (
        r"HTTP error (5|429)|too many 5\d\d|5\d\d Server Error|429 Client Error",
        "The package index is out of order, or too busy. Wait a little.",
    ),
    (
        r"Retrying|NewConnectionError|timed out|Connection broken|IncompleteRead|incomplete-download",
        "The package index cannot be reached, or the connection broke. Check the network. "
        "Behind a proxy, set HTTPS_PROXY. For a mirror, set PIP_INDEX_URL.",
    ),
)


class SetupError(Exception):
    """The set-up cannot go on. The message names the cause, and is shown without a traceback."""


class NetworkError(SetupError):
    """A site has not delivered what it was asked for."""


class NoWheel(SetupError):
    """The package index has answered, but has no wheel of some package that suits this machine."""


def pip_failure(errors: str, exit_code: int, look_up: "Callable[[str], str]") -> SetupError:
    """Return the error for a pip that has written `errors` to its standard error, and has failed.

    Whatever goes wrong with the index, pip says that it has found no such package, and it keeps an HTTP error to
    itself. `look_up` therefore gets that requirement, and returns pip's detailed log of a dry run for it alone.
    """
    if exit_code == -9:
        return SetupError("pip was killed, which the system does when memory runs out.")
    cause = _first_cause(_CAUSES_ON_THIS_MACHINE, errors)
    if cause:
        return SetupError(cause.format(venv=VENV, temporary=tempfile.gettempdir()))
    missing = re.search(r"No matching distribution found for ([^;\s]+)", errors)
    log = look_up(missing.group(1)) if missing else ""
    if "Would install" in log:
        return NetworkError("The package index has failed for a moment.")
    refusals = "\n".join(re.findall(r"Could not fetch URL .*", log))
    has_answered = "Fetched page" in log and not re.search(r": (429|5\d\d) |too many", refusals)
    cause = _first_cause(_CAUSES_ON_THE_NETWORK, errors + refusals)
    if cause and not has_answered:
        return NetworkError(cause)
    if missing:
        hint = "" if has_answered else " It does not know the package at all: if you use a mirror, check its address."
        return NoWheel(f"The package index has no wheel of {missing.group(1)} for this system and Python.{hint}")
    if "ResolutionImpossible" in errors:
        return NoWheel("No wheels for this system and Python go together. pip names the conflict above.")
    return SetupError("pip has failed, for the reason that it gives above.")


def _first_cause(causes: "tuple[tuple[str, str], ...]", text: str) -> str:
    return next((cause for pattern, cause in causes if re.search(pattern, text)), "")
