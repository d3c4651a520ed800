"""Read threads' stacks from Python's frames or from a `faulthandler` dump, and format them as text."""

import linecache
import os
import re
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

Line = tuple[str, int, str]
"""A file, a line number and a function."""

_ROOT = Path(__file__).parents[2]
_OURS = f"{_ROOT / 'core'}{os.sep}", f"{_ROOT / 'gui'}{os.sep}", str(_ROOT / "__main__.py")
_STANDARD = (sysconfig.get_paths()["stdlib"], "<frozen")
_INSTALLED = re.compile(r"[\\/](site|dist)-packages[\\/]")
_FRAMEWORKS = re.compile(r"[\\/](stable_baselines3|sb3_contrib|torch|numpy|tensorboard|gymnasium(?![\\/]envs))[\\/]")
_ANY_STANDARD = re.compile(r"[\\/](lib[\\/]python3\.\d+|Lib)[\\/]")
_DUMPED_LINE = re.compile(r'  File "(.*)", line (\d+) in (.*)')
_ESCAPE = re.compile(r"\\(?:x([89a-f][0-9a-f])|u([0-9a-f]{4})|U([0-9a-f]{8}))")
_MOST_LINES_SHOWN = 40


@dataclass(frozen=True)
class Stack:
    """A stack holds the calls that one thread is in, and tells the user's code from that of Reins and the libraries."""

    title: str
    lines: tuple[Line, ...]
    """Outermost first."""
    leads: bool = False
    """Whether it is the lead thread: the one that trains, or that steps a worker's environment."""

    @property
    def own_lines(self) -> list[Line]:
        """Return the lines in the user's own files, or else those in packages outside the framework."""
        candidates = [line for line in self.lines if not _is_framework(line[0])]
        return [line for line in candidates if not _INSTALLED.search(line[0])] or candidates

    @property
    def own_line(self) -> Line | None:
        """Return the deepest of `own_lines`, if there is any."""
        return next(reversed(self.own_lines), None)

    @property
    def is_in_environment(self) -> bool:
        """Say whether SB3 or Reins has called into the environment, or into other user code such as a callback."""
        in_framework = [_is_framework(file) for file, _, _ in self.lines]
        last_caller = max(
            (index for index, line in enumerate(self.lines) if _is_ours_or_sb3(line[0])), default=len(in_framework)
        )
        return not all(in_framework[last_caller:])

    @property
    def is_loading_library(self) -> bool:
        """Say whether an installed package is being imported, with none of the user's code below that."""
        for file, _, function in reversed(self.lines):
            if not (_INSTALLED.search(file) or _is_ours_or_standard(file)):
                return False
            if function == "<module>" and _INSTALLED.search(file):
                return True
        return False

    @property
    def is_rendering(self) -> bool:
        """Say whether the thread is rendering a frame for Reins' live view."""
        return any(file.startswith(_OURS) and Path(file).name == "renderer.py" for file, _, _ in self.lines)

    @property
    def place(self) -> str:
        """Return the file, line number and source of `own_line`, or else of the deepest line, for use in a message."""
        if not self.lines:
            return "a place that cannot be read"
        file, number, _ = self.own_line or self.lines[-1]
        source = linecache.getline(file, number).strip()
        return f"{Path(file).name}, line {number}{source and ': '}{source[:120]}"

    def text(self) -> str:
        """Format the stack like a traceback, from where SB3 or the user's code was entered.

        The calls that start a thread or a process are left out, since they are always the same.
        """
        entry = next((index for index, line in enumerate(self.lines) if not _is_ours_or_standard(line[0])), 0)
        shown = [(*line, None) for line in self.lines[entry:] if "importlib._bootstrap" not in line[0]][
            -_MOST_LINES_SHOWN:
        ]
        return f"{self.title}, most recent call last:\n{''.join(traceback.format_list(shown))}"


def stacks_here(process: str, lead_thread: int) -> list[Stack]:
    """Return the stacks of this process's threads, without those that only Reins uses. `process` is its title."""
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    stacks = []
    for ident, frame in sys._current_frames().items():
        title = (
            process
            if ident == lead_thread
            else f"Thread {names.get(ident, ident)} of {process[0].lower()}{process[1:]}"
        )
        stacks.append(Stack(title, lines_of(frame), ident == lead_thread))
    return _worth_showing(stacks)


def lines_of(frame: FrameType | None) -> tuple[Line, ...]:
    """Return the calls that have led to a frame, outermost first."""
    calls = reversed(list(traceback.walk_stack(frame))) if frame else ()
    return tuple((each.f_code.co_filename, number or 0, each.f_code.co_name) for each, number in calls)


def stacks_in_dump(text: str, process: str, lead_thread: int | None) -> list[Stack]:
    """Parse the stacks in a `faulthandler` dump.

    With no `lead_thread`, the dump's "Current thread" leads: in a crash, that is the one at fault.
    """
    stacks = []
    for kind, ident, body in re.findall(r"(Current thread|Thread) 0x(\w+) .*\n((?:  .*\n)*)", text):
        found = reversed(_DUMPED_LINE.findall(body))
        lines = tuple((_unescaped(file), int(number), name) for file, number, name in found)
        leads = int(ident, 16) == lead_thread if lead_thread else kind == "Current thread"
        stacks.append(Stack(process if leads else f"Another thread of {process[0].lower()}{process[1:]}", lines, leads))
    return _worth_showing(stacks)


def stack_of(error: BaseException) -> Stack:
    calls = traceback.walk_tb(error.__traceback__)
    return Stack("", tuple((frame.f_code.co_filename, number, frame.f_code.co_name) for frame, number in calls))


def blamed_stack(stacks: list[Stack]) -> Stack:
    """Return the trainer's stack, or that of a `SubprocVecEnv` worker whose environment the trainer is waiting for."""
    lead_stacks = [stack for stack in stacks if stack.leads]
    waits = lead_stacks and any("subproc_vec_env" in file for file, _, _ in lead_stacks[0].lines)
    busy = [stack for stack in lead_stacks[1:] if stack.is_in_environment] if waits else []
    return (busy or lead_stacks or [Stack("", ())])[0]


def stacks_text(stacks: list[Stack]) -> str:
    """Format all the stacks, the blamed one first."""
    first = blamed_stack(stacks)
    return "\n".join(stack.text() for stack in sorted(stacks, key=lambda stack: stack is not first))


def _worth_showing(stacks: Iterable[Stack]) -> list[Stack]:
    kept = (each for each in stacks if each.leads or each.own_line)
    return sorted(kept, key=lambda stack: not stack.leads)


def _is_ours_or_sb3(file: str) -> bool:
    return file.startswith(_OURS) or "stable_baselines3" in file or "sb3_contrib" in file


def _is_framework(file: str) -> bool:
    """Say whether a file belongs to Reins, the standard library, or SB3 and its main dependencies.

    Gymnasium's own environments do not count.
    """
    return _is_ours_or_standard(file) or bool(_INSTALLED.search(file) and _FRAMEWORKS.search(file))


def _is_ours_or_standard(file: str) -> bool:
    if file.startswith(_OURS) or file == "<string>":
        return True
    return not _INSTALLED.search(file) and (file.startswith(_STANDARD) or bool(_ANY_STANDARD.search(file)))


def _unescaped(file: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1] or match[2] or match[3], 16)), file)
