"""Run the system's `ssh`, have it start Reins on the host, and say why if that fails."""

import os
import re
import shlex
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from enum import Enum
from typing import IO

import psutil

from ..errors import BadInput
from ..util.external_programs import NO_CONSOLE
from ..version import __version__
from .askpass import Ask, AskpassServer
from .channels import ConnectionLost, Streams
from .interface import GREETING, PROTOCOL

_NAME = re.compile(r"\w[\w.+-]*(@\w[\w.+-]*)*")
_OPTIONS = (
    *("-T", "-x"),
    *("-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none"),
    *("-o", "LogLevel=INFO"),  # a quiet `ssh` would not say that it was refused, and be tried again and again
    *("-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=30", "-o", "ServerAliveCountMax=10"),
)
_NOT_FOUND = 93
_SSH_HAS_FAILED = 255
_LONGEST_BANNER = 1_000_000
_LONGEST_ERROR = 2000
_SECONDS_TO_START = 120
_SECONDS_TO_END = 1.0
_SECONDS_FOR_SETTINGS = 5

# This goes to `sh` on its standard input, so that the user's login shell, which may be of any kind, sees nothing of it.
_START_REINS = f"""{{
try() {{ [ -f "$1" ] && [ -x "$1" ] && exec "$1" serve; }}
case $given in "~/"*) given=$HOME/${{given#"~/"}};; [!/]*) given=$HOME/$given;; esac
if [ -n "$given" ]; then try "$given"; try "$given/.venv/bin/reins"; try "$given/bin/reins"; fi
try "$(command -v reins)"
for data in "$REINS_HOME" "${{XDG_DATA_HOME:-$HOME/.local/share}}/reins" "$HOME/Library/Application Support/reins"; do
    [ -f "$data/last-start" ] && try "$(cat "$data/last-start")"
done
try "$HOME/.local/bin/reins"
exit {_NOT_FOUND}
}}
"""
_HOW_TO_UPDATE = "In its checkout: git pull, and then python3 start --version"


class Prompts(Enum):
    """This says where `ssh` asks its questions, if not through a function."""

    TERMINAL = "terminal"
    NOWHERE = "nowhere"


class NeedsTheUser(ConnectionLost):
    """Connecting has failed in a way that trying again by itself would not mend."""


class SignInRefused(NeedsTheUser):
    """The host wants a passphrase, a second factor or a decision on its key, and has not had it."""


class ReinsNotFound(NeedsTheUser):
    """The host has no Reins in any of the usual places."""

    def __init__(self, machine: str) -> None:
        super().__init__(
            f"Reins was not found on {machine}. To install it, clone Reins there, and run `python3 start --version` in "
            "the clone. It needs no display"
        )


def check_name(machine: str) -> None:
    """Raise `BadInput` for a name that `ssh` might read as an option, or pass to a shell in a ProxyCommand."""
    if len(machine) < 2 or not _NAME.fullmatch(machine):
        raise BadInput(
            f"{machine!r} cannot be a host. Give a name of two characters or more, such as lab or me@lab.example.org. "
            "A port or a jump host belongs in ~/.ssh/config"
        )


class SshSession:
    """Hold one `ssh` process, at whose other end Reins answers. Making one waits until that is so.

    `reins` is where the user has said that Reins is on the host, if they have.
    """

    def __init__(self, machine: str, reins: str, prompts: Prompts | Ask, cancelled: Callable[[], bool]) -> None:
        check_name(machine)
        self._machine = machine
        self._errors = b""
        self._greeting: list[str] | None = None
        askpass = None if isinstance(prompts, Prompts) else AskpassServer(prompts)
        try:
            self._process = _start_ssh(machine, prompts, askpass)
            self._error_reader = _in_a_thread(self._read_errors, self._process.stderr)
            try:
                self.streams = self._start_reins(
                    reins,
                    lambda: cancelled() or bool(askpass and askpass.was_declined),
                    lambda: prompts is Prompts.TERMINAL or bool(askpass and askpass.is_asking),
                )
            except BaseException:
                self._kill()
                with suppress(OSError):
                    self._process.stdin.close()  # type: ignore[union-attr]
                raise
        finally:
            if askpass:
                askpass.close()
        self.has_asked_a_secret = bool(askpass and askpass.has_asked_a_secret)

    @property
    def last_words(self) -> str:
        """Return the last lines that `ssh` or Reins on the host has printed as errors."""
        lines = [each.strip() for each in self._errors.decode(errors="replace").splitlines() if each.strip()]
        return "\n".join("".join(filter(str.isprintable, each)) for each in lines[-4:])

    def close(self) -> None:
        """End the connection. What is queued is sent first, unless the host has fallen silent."""
        if self.streams.silent_seconds < _SECONDS_TO_END:
            self.streams.flush(_SECONDS_TO_END)
        self.streams.end()
        self._kill()
        self.streams.join(_SECONDS_TO_END)

    def _start_reins(self, reins: str, cancelled: Callable[[], bool], may_be_asking: Callable[[], bool]) -> Streams:
        reading = self._process.stdout
        writing = self._process.stdin
        assert reading is not None
        assert writing is not None
        with suppress(OSError):  # `ssh` has ended already, and its output says why
            writing.write(f"given={shlex.quote(reins)}\n{_START_REINS}".encode(errors="replace"))
            writing.flush()
        reader = _in_a_thread(self._read_greeting, reading)
        start = time.monotonic()
        while reader.is_alive():
            if cancelled():
                raise CancelledError
            if may_be_asking():
                start = time.monotonic()
            elif time.monotonic() - start > _SECONDS_TO_START:
                raise ConnectionLost(f"{self._machine} has not answered within {_SECONDS_TO_START} s")
            reader.join(0.05)
        if not self._greeting:
            raise self._failure()
        protocol, version = self._greeting
        if int(protocol) != PROTOCOL:
            reading.close()
            older = f"on {self._machine}" if int(protocol) < PROTOCOL else "on this machine"
            raise NeedsTheUser(
                f"Reins {version} on {self._machine} cannot work with Reins {__version__} here. "
                f"Update the one {older}. {_HOW_TO_UPDATE}"
            )
        return Streams(reading, writing, self._machine)

    def _read_greeting(self, stream: IO[bytes]) -> None:
        """Skip whatever the login prints, up to Reins' first line."""
        skipped = 0
        while skipped < _LONGEST_BANNER and (line := stream.readline(_LONGEST_BANNER)):
            skipped += len(line)
            if match := re.fullmatch(GREETING + rb" (\d{1,9}) ([!-~]{1,40})\n", line):
                self._greeting = [each.decode() for each in match.groups()]
                return
        stream.close()

    def _read_errors(self, stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(_LONGEST_ERROR):
                self._errors = (self._errors + line)[-_LONGEST_ERROR:]

    def _failure(self) -> ConnectionLost:
        """Explain why `ssh` has given no greeting."""
        machine = self._machine
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_END)
        self._error_reader.join(_SECONDS_TO_END)
        code = self._process.returncode
        words = self.last_words
        if code == _NOT_FOUND:
            return ReinsNotFound(machine)
        if b"invalid choice: 'serve'" in self._errors:
            return NeedsTheUser(f"Reins on {machine} is too old to be reached over SSH. Update it. {_HOW_TO_UPDATE}")
        if code != _SSH_HAS_FAILED:
            return NeedsTheUser(f"Reins did not start on {machine}. {words or 'The login printed no reason.'}")
        if b"IDENTIFICATION HAS CHANGED" in self._errors or b"has changed and you have requested" in self._errors:
            return NeedsTheUser(f"the key of {machine} has changed, so it may be another machine.\n{words}")
        is_refusal = re.search("Permission denied \\(|Host key verification failed|authentication failures", words)
        return (SignInRefused if is_refusal else ConnectionLost)(f"cannot connect to {machine}: {words}")

    def _kill(self) -> None:
        """End `ssh` and its helpers. A master that it has sent to the background is no child of it, and stays."""
        if self._process.poll() is None:
            with suppress(psutil.Error):
                helpers = psutil.Process(self._process.pid).children(recursive=True)
                self._process.terminate()  # so that it restores a terminal at which it is asking
                for each in helpers:
                    with suppress(psutil.Error):
                        each.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_END)
        self._process.kill()
        self._process.wait()


def _start_ssh(machine: str, prompts: Prompts | Ask, askpass: AskpassServer | None) -> "subprocess.Popen[bytes]":
    in_terminal = prompts is Prompts.TERMINAL
    options = list(_OPTIONS)
    variables = os.environ | (askpass.variables if askpass else {})
    if prompts is Prompts.NOWHERE:
        options += ["-o", "BatchMode=yes"]
        variables["SSH_ASKPASS_REQUIRE"] = "never"  # options do not reach the `ssh` for a jump host
    try:
        if not _is_strict_about_keys(machine):
            options += ["-o", "StrictHostKeyChecking=ask"]
        return subprocess.Popen(
            ["ssh", *options, "--", machine, "sh"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=variables,
            start_new_session=not in_terminal,
            creationflags=0 if in_terminal else NO_CONSOLE,
        )
    except OSError as error:
        raise NeedsTheUser(f"ssh cannot be run: {error.strerror}. Install the OpenSSH client") from None


def _is_strict_about_keys(machine: str) -> bool:
    """Return whether the user's configuration refuses unknown host keys, which asking about them would loosen."""
    with suppress(subprocess.TimeoutExpired):
        settings = subprocess.run(
            ["ssh", "-G", "--", machine],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS_FOR_SETTINGS,
            creationflags=NO_CONSOLE,
            check=False,
        )
        return b"stricthostkeychecking true" in settings.stdout.splitlines()
    return False


def _in_a_thread(read: Callable[[IO[bytes]], None], stream: IO[bytes] | None) -> threading.Thread:
    thread = threading.Thread(target=read, args=(stream,), name="reins-ssh", daemon=True)
    thread.start()
    return thread
