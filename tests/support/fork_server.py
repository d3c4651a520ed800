"""Share one import of torch among the trainers and tasks that a test process starts.

A server imports torch and SB3 once, and forks for each child. The fork then runs Reins' real launcher, with the
arguments, pipes, folder and variables that `spawn` asked for. Whatever a real `reins` command, a detached supervisor
or a script's run starts, and whatever runs in another Python, still starts from nothing.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
from pathlib import Path

ENTRY_POINTS = ("trainer_main:main", "child_task_main:main")
LARGEST_REQUEST = 200_000


class ForkServer:
    def __init__(self):
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            command = [sys.executable, "-P", "-u", __file__, str(theirs.fileno())]
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)

    def close(self):
        self._socket.close()
        self._process.wait()

    def popen(self, command, **options):
        """Stand in for `subprocess.Popen` in `spawn`."""
        is_script = options["stdin"] is None  # it has the terminal
        if command[0] != sys.executable or not command[2].endswith(ENTRY_POINTS) or is_script:
            return subprocess.Popen(command, **options)
        output, their_output = os.pipe()
        status, their_status = os.pipe()
        request = {"argv": command[1:], "cwd": options["cwd"] or str(Path.cwd()), "env": options["env"]}
        socket.send_fds(
            self._socket, [json.dumps(request).encode()], [their_status, their_output, *options["pass_fds"]]
        )
        os.close(their_output)
        os.close(their_status)
        return ForkedProcess(status, output)


class ForkedProcess:
    """Offer the part of `Popen` that Reins uses."""

    stderr = returncode = None

    def __init__(self, status, output):
        self._status = status
        self.stdout = os.fdopen(output, "rb")
        self.pid = self._read_number()

    def wait(self, timeout=None):
        if self.returncode is None:
            self.returncode = self._read_number()
            os.close(self._status)
        return self.returncode

    def _read_number(self):
        return int(os.read(self._status, 12))


def serve(server):
    """Return only in a forked child, with its request and its descriptors."""
    for module in ("stable_baselines3", "torch._dynamo"):  # the first optimiser imports the second
        importlib.import_module(module)

    gc.freeze()  # or each child's first collection would copy all of torch's pages
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        request, descriptors, _, _ = socket.recv_fds(server, LARGEST_REQUEST, 4)
        if not request:
            os._exit(0)
        if not os.fork():
            server.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            status, *others = descriptors
            if not (pid := os.fork()):
                os.close(status)
                return json.loads(request), others
            report_exit(pid, status, others)
        for each in descriptors:
            os.close(each)


def report_exit(pid, status, others):
    try:
        for each in others:
            os.close(each)
        os.write(status, b"%12d" % pid)
        os.write(status, b"%12d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


if __name__ == "__main__":
    request, (output, reading, writing) = serve(socket.socket(fileno=int(sys.argv[1])))
    os.setsid()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")
        os.dup2(output, stream.fileno())
    os.close(output)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.path[:0] = [each for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]
    launcher, entry_point, _, _, *rest = request["argv"]
    sys.argv = [launcher, entry_point, str(reading), str(writing), *rest]
    runpy.run_path(launcher, run_name="__main__")
