"""A real sshd on loopback with keys and a configuration of its own, and an `ssh` that reaches nothing else."""

import getpass
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
from cluster import PATH, daemon, free_port
from logs import list_runs
from terminal import wait_for

from sb3_reins.core.remote.machines import disconnect_all
from sb3_reins.core.supervisor.file_channel import stop_runs

SSH = shutil.which("ssh")
AVAILABLE = bool(SSH and shutil.which("sshd", path=PATH) and os.name == "posix")
REINS = Path(sys.executable).with_name("reins")

SERVER = """
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/key.pub
PidFile none
StrictModes no
UsePAM {pam}
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitUserRC no
PermitRootLogin prohibit-password
SetEnv HOME={folder}/lab
ForceCommand /bin/sh {folder}/login
"""

CLIENT = """
Host lab lab2
    HostName 127.0.0.1
    Port {port}
    ProxyCommand {python} -I -S {proxy} %p {folder}
Host *
    ProxyCommand /bin/sh -c "echo There is no such host >&2"
    User {user}
    IdentityFile {folder}/key
    IdentitiesOnly yes
    IdentityAgent none
    UserKnownHostsFile {folder}/known_hosts
    GlobalKnownHostsFile /dev/null
"""


class Host:
    """This is the machine that `ssh` knows as `lab`, and also as `lab2`."""

    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "lab"
        self.reins_home = self.home / ".local" / "share" / "reins"
        self.reins_home.mkdir(parents=True)
        (self.home / "bin").mkdir()
        (self.home / "bin" / "reins").symlink_to(REINS)
        self.set_login("")
        self.set_link(0, 1e12)

    def set_login(self, commands):
        """Have these run first at every login, as a user's profile would."""
        passed_on = {name: os.environ.get(name) for name in ("PYTHONPATH", "OMP_NUM_THREADS")}
        variables = {"PATH": f"{self.home}/bin:/usr/bin:/bin", "REINS_HOME": self.reins_home} | passed_on
        exports = " ".join(f"{name}={shlex.quote(str(value))}" for name, value in variables.items() if value)
        lines = ["cd", f"export {exports}", commands, 'exec /bin/sh -c "$SSH_ORIGINAL_COMMAND"', ""]
        (self.folder / "login").write_text("\n".join(lines))

    def set_link(self, round_trip, bits_a_second):
        (self.folder / "link.json").write_text(json.dumps([round_trip, bits_a_second]))

    def set_passphrase(self, text):
        subprocess.run(["ssh-keygen", "-qp", "-P", "", "-N", text, "-a", "1", "-f", self.folder / "key"], check=True)

    @property
    def bytes_passed(self):
        return (self.folder / "bytes").stat().st_size

    @property
    def logins(self):
        return (self.folder / "sshd.log").read_text().count("Accepted publickey")

    @contextmanager
    def link_down(self, how):
        """Have the link be "silent", as that of a closed laptop is, or "cut"."""
        (self.folder / how).touch()
        try:
            yield
        finally:
            (self.folder / how).unlink()

    @contextmanager
    def as_home(self):
        """Make the runs that are started meanwhile those of this host, which is quicker than doing so over SSH."""
        with patch.dict(os.environ, REINS_HOME=str(self.reins_home)):
            yield


def _answers(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def ssh_host():
    with TemporaryDirectory(prefix="sshd") as name:
        folder = Path(name).resolve()
        is_root = os.getuid() == 0
        if is_root:
            Path("/run/sshd").mkdir(exist_ok=True)
        for key in ("key", "host_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        port = free_port()
        proxy = Path(__file__).with_name("slow_link.py")
        values = {"folder": folder, "port": port, "user": getpass.getuser(), "python": sys.executable, "proxy": proxy}
        # Without PAM, an account that has no password counts as locked. Only root can use PAM.
        (folder / "sshd_config").write_text(SERVER.format(**values, pam="yes" if is_root else "no"))
        (folder / "ssh_config").write_text(CLIENT.format(**values))
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}")
        (folder / "bin").mkdir()
        (folder / "bin" / "ssh").write_text(f'#!/bin/sh\nexec {SSH} -F {folder}/ssh_config "$@"\n')
        (folder / "bin" / "ssh").chmod(0o755)
        with (
            daemon(folder, "sshd", "-D", "-e", "-f", folder / "sshd_config"),
            patch.dict(os.environ, PATH=f"{folder}/bin:{os.environ['PATH']}"),
        ):
            wait_for(lambda: _answers(port), 20)
            try:
                yield Host(folder)
            finally:
                disconnect_all()


@pytest.fixture
def lab(no_leaks):
    if not AVAILABLE:
        pytest.skip("needs ssh and sshd")
    with ssh_host() as host:
        yield host
        with host.as_home():
            stop_runs([each.folder for each in list_runs() if not each.status.state.is_over])
