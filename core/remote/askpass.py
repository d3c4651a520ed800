"""Pass the questions of `ssh`, such as for a passphrase, to the window that has started it.

`ssh` runs `reins-askpass`, which reaches the window by a local socket or a named pipe. No answer is stored.
"""

import json
import os
import secrets
import shutil
import sys
import sysconfig
import threading
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from multiprocessing import AuthenticationError, connection
from typing import NamedTuple

from ..util.socket_folder import shorten_multiprocessing_sockets

_ADDRESS = "REINS_ASKPASS"
_LONGEST_QUESTION = 100_000
_PROGRAM = "reins-askpass"


class Wanted(Enum):
    """This says what kind of answer a question wants."""

    SECRET = "secret"
    HOST_KEY = "host key"
    """The answer `yes` accepts a new host key."""
    CONSENT = "consent"
    NOTHING = "nothing"
    """It only tells the user something, such as to touch a security key."""


class Question(NamedTuple):
    """A question is what `ssh` or Reins has to ask the user about a host."""

    text: str
    wanted: Wanted


Ask = Callable[[Question], str | None]
"""A function that waits for the user's answer, and returns None if they decline."""


class AskpassServer:
    """Answer the questions of one `ssh` through `ask`, on a thread of its own."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        key = secrets.token_bytes(32)
        shorten_multiprocessing_sockets()
        self._listener = connection.Listener(authkey=key)
        self._is_closing = False
        self.is_asking = False
        self.was_declined = False
        self.has_asked_a_secret = False
        program = shutil.which(_PROGRAM, path=sysconfig.get_path("scripts")) or shutil.which(_PROGRAM) or _PROGRAM
        self.variables = {
            "SSH_ASKPASS": program,
            "SSH_ASKPASS_REQUIRE": "force",
            "DISPLAY": os.environ.get("DISPLAY") or "none",  # OpenSSH before 8.4 asks only if this is set
            _ADDRESS: json.dumps([self._listener.address, key.hex()]),
        }
        threading.Thread(target=self._serve, name="reins-askpass", daemon=True).start()

    def close(self) -> None:
        self._is_closing = True
        with suppress(OSError, EOFError):
            connection.Client(self._listener.address).close()  # nothing else wakes `accept`

    def _serve(self) -> None:
        with self._listener:
            while not self._is_closing:
                with suppress(OSError, EOFError, AuthenticationError), self._listener.accept() as pipe:
                    text, hint = json.loads(pipe.recv_bytes(_LONGEST_QUESTION))
                    question = Question(text, _wanted(text, hint))
                    self.has_asked_a_secret |= question.wanted is Wanted.SECRET
                    self.is_asking = True
                    answer = self._ask(question)
                    self.is_asking = False
                    if answer is not None:
                        pipe.send_bytes(answer.encode())
                        continue
                    # `ssh` would take no answer for an empty password, and try that. So it is kept waiting.
                    self.was_declined = True
                    pipe.poll(5)


def _wanted(text: str, hint: str) -> Wanted:
    hinted = {"confirm": Wanted.CONSENT, "none": Wanted.NOTHING}
    return hinted.get(hint, Wanted.HOST_KEY if "(yes/no" in text else Wanted.SECRET)


def main() -> int:
    """Run `reins-askpass`: ask the window the question in the arguments, and print the answer."""
    with suppress(KeyError, OSError, EOFError):
        address, key = json.loads(os.environ[_ADDRESS])
        with connection.Client(address, authkey=bytes.fromhex(key)) as pipe:
            pipe.send_bytes(json.dumps([" ".join(sys.argv[1:]), os.environ.get("SSH_ASKPASS_PROMPT", "")]).encode())
            sys.stdout.buffer.write(pipe.recv_bytes() + b"\n")
        return 0
    return 1
