"""Find what the user names in a terminal, here or as `HOST:PATH`, and connect to that host."""

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from ..errors import BadInput
from ..remote.askpass import Question
from ..remote.machines import machine_named, on_machine
from ..remote.ssh import Prompts, ReinsNotFound, check_name
from ..runs.create_and_find import find_path, find_run, find_run_or_batch, runs_named
from ..runs.folder import RunFolder
from ..util.remote_paths import path_on, split_machine
from .terminal import ask_in_terminal

Found = TypeVar("Found")


def split_remote(text: str) -> tuple[str, str]:
    """Split `HOST:PATH`. The machine is empty if there is no host in it, or if something here has that whole name."""
    machine, rest = split_machine(text)
    if not machine or os.path.lexists(text) or runs_named(text):
        return "", text
    check_name(machine)
    return machine, rest


def connected(text: str) -> tuple[str, str]:
    """Split `HOST:PATH` as `split_remote` does, and connect to that host if there is one."""
    name, rest = split_remote(text)
    if name and not (machine := machine_named(name)).is_connected:
        machine.ask = _consent
        try:
            machine.connect(Prompts.TERMINAL)
        except ReinsNotFound as problem:
            if not (place := ask_in_terminal(f"{problem}.\nIf it is there, give its folder or its `reins` program:")):
                raise
            machine.remember_place(place)
            machine.connect(Prompts.TERMINAL)
    return name, rest


def allow_login_nodes(texts: Iterable[str]) -> None:
    """Let a policy be played on the hosts in `texts` without asking, as `--yes` does."""
    for name, _ in map(split_remote, texts):
        if name:
            machine_named(name).may_play = True


def locate_path(text: str) -> Path:
    """Return the path of a file, a folder, or a named run or batch. That of `HOST:` alone stands for all runs there."""
    machine, rest = connected(text)
    return path_on(machine, "") if machine and not rest else _find(machine, find_path, rest)


def locate_run_or_batch(text: str) -> Path:
    return _find_one(text, find_run_or_batch)


def locate_run(text: str) -> RunFolder:
    return _find_one(text, find_run)


def _find_one(text: str, find: Callable[[str], Found]) -> Found:
    machine, rest = split_remote(text)
    if machine and not rest:
        raise BadInput(f"name one run, as {machine}:NAME. To see them: reins list {machine}:")
    connected(text)
    return _find(machine, find, rest)


def _find(machine: str, find: Callable[[str], Found], name: str) -> Found:
    try:
        return on_machine(machine, find)(name)
    except BadInput as problem:
        raise BadInput(f"on {machine}, {problem}") if machine else problem from None


def _consent(question: Question) -> str | None:
    answer = ask_in_terminal(f"{question.text} [y/N]")
    if answer is None:
        print(f"reins: {question.text} To do that, add --yes", file=sys.stderr)
    return "yes" if (answer or "").lower() in ("y", "yes") else None
