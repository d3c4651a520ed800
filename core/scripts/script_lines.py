"""Find the line of a user's script that a finding should point to."""

import linecache
import re
import sys
import traceback
from dataclasses import dataclass

from ..doctor.stacks import Line, Stack


@dataclass(frozen=True)
class CallSite:
    """A call site is the user's own part of the stack at one call, such as of `learn()`. The deepest line is first."""

    lines: tuple[Line, ...]

    @classmethod
    def here(cls) -> "CallSite":
        calls = traceback.walk_stack(sys._getframe())
        lines = ((frame.f_code.co_filename, number, frame.f_code.co_name) for frame, number in calls)
        stack = Stack("", tuple(lines)[::-1])
        return cls(tuple(stack.own_lines[::-1]))

    @property
    def place(self) -> str:
        return Stack("", self.lines[:1]).place

    def place_of(self, pattern: str) -> str:
        """Return the nearest line of code that matches, by preference up to this call, or else the call's own place."""
        for file, number, _ in self.lines:
            matching = [index for index, code in enumerate(_code_lines(file), 1) if re.search(pattern, code)]
            if matching:
                nearest = min(matching, key=lambda index: (index > number, abs(index - number)))
                return Stack("", ((file, nearest, ""),)).place
        return self.place

    def mentions(self, pattern: str) -> bool:
        """Say whether any code in these files matches."""
        return any(re.search(pattern, code) for file, _, _ in self.lines for code in _code_lines(file))


def _code_lines(file: str) -> list[str]:
    """Return a file's lines without their comments, and with its imports blank."""
    return [re.sub(r"#.*|^\s*(from|import) .*", "", line) for line in linecache.getlines(file)]
