"""Turn the exceptions and crashes that end a run, or a part of it, into findings."""

import signal
import threading
import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..config.code_references import NO_RENDERING
from ..envs.description import UnsupportedSpace
from ..envs.importing import missing_import
from ..envs.legacy_gym.shim import lacking_import
from ..errors import BadInput
from ..findings import catalogue
from ..findings.catalogue import SIMULATOR_ADVICE
from ..findings.finding import Finding, Severity
from ..installer.failures import CPP_RUNTIME_ADVICE
from .observation_checks import mismatch_in_traceback
from .stacks import Stack, blamed_stack, stack_of, stacks_in_dump, stacks_text

_DLL_ERRORS = (126, 127, 1114)
"""Windows' codes for a library that is missing, lacks a function, or fails to start."""


class FindingError(Exception):
    """An error has occurred whose finding is already known."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return self.finding.message


def explain(error: BaseException, step: int) -> Finding:
    """Return the finding for an exception, with advice where its cause is recognised."""
    if isinstance(error, FindingError):
        return replace(error.finding, step=step, detail=error.finding.detail or traceback_of(error))
    if isinstance(error, UnsupportedSpace):
        return catalogue.unsupported_space(step, error.problem)
    if isinstance(error, BadInput):
        return catalogue.bad_input(step, str(error))
    if mismatch := mismatch_in_traceback(error):
        return replace(mismatch, severity=Severity.ERROR, step=step, detail=traceback_of(error))
    stack = stack_of(error)
    advice = f"Look at {stack.place}" if stack.own_line else ""
    if lacking := lacking_import(error):
        advice = lacking
    elif isinstance(error, ModuleNotFoundError):
        advice = missing_import(error)
    elif getattr(error, "winerror", None) in _DLL_ERRORS and "torch" in str(error):
        advice = CPP_RUNTIME_ADVICE
    elif isinstance(error, ConnectionError | TimeoutError) and stack.own_line:
        advice = SIMULATOR_ADVICE
    return catalogue.exception(step, exception_summary(error), traceback_of(error), advice)


def exception_summary(error: BaseException) -> str:
    """Return an exception's type and message as text."""
    if isinstance(error, SystemExit):
        return f"SystemExit: sys.exit({error.code!r}) was called"
    return f"{type(error).__name__}: {error}"


def traceback_of(error: BaseException) -> str:
    return "".join(traceback.format_exception(error))


def background_finding(error: BaseException, thread: threading.Thread | None) -> Finding:
    """Return the finding for an uncaught exception in a background thread."""
    name = thread.name if thread else ""
    return catalogue.background_exception(name, exception_summary(error), traceback_of(error), stack_of(error).place)


def with_rendering_fix(finding: Finding, stack: Stack) -> Finding:
    """Offer to turn rendering off as the finding's fix, if the stack was rendering for the live view."""
    if not stack.is_rendering:
        return finding
    advice = "Reins made that call, for its view; training does not need it."
    return replace(finding, advice=advice, fix={"watch.draw": NO_RENDERING})


def was_killed(exit_code: int) -> bool:
    """Say whether an exit code means that a signal, or on Windows an NTSTATUS error, ended the process."""
    return exit_code < 0 or 0xC0000000 <= exit_code < 0xD0000000


def crash_finding(title: str, code: int | None, dump: Path, step: int, last_output: str = "") -> Finding:
    """Return the finding for a process that ended without reporting why.

    `code` is its exit code, if that is known, and `dump` is the file that `faulthandler` wrote to.
    """
    text = ""
    with suppress(OSError):
        text = dump.read_text(errors="replace")
    how = "ended without a word" if code is None else f"exited with status {code}"
    if code and -code in set(signal.Signals):
        how = f"was ended by {signal.Signals(-code).name}"
    elif code and was_killed(code):
        how = f"crashed with status {code:#x}"
    stacks = stacks_in_dump(text, title, None)
    place = f" at {blamed_stack(stacks).place}" if blamed_stack(stacks).lines else "."
    cause = "Something killed it, often the system when memory runs out. " if "SIGKILL" in how else ""
    cause = "Native code failed: a simulator, a driver or a C extension. " if stacks else cause
    evidence = (text.partition("\n")[0], stacks_text(stacks), last_output and f"Its last output:\n{last_output}")
    finding = catalogue.crashed(step, f"{title}'s process {how}{place}", "\n".join(filter(None, evidence)), cause)
    return with_rendering_fix(finding, blamed_stack(stacks))
