import json
import os
import shlex
import shutil
import subprocess
import sys
import threading

import pytest
from scripted import TROUBLED, run

from sb3_reins.core.findings.finding import Finding
from sb3_reins.core.protocol.commands import Stop
from sb3_reins.core.runs.labels import Labels, write_labels
from sb3_reins.core.runs.status import State, Status
from sb3_reins.core.supervisor import resource_usage
from sb3_reins.core.supervisor.notifications import NotificationSettings, Notifier, write_notification_settings

SMALL = {"env": "CartPole-v1", "steps": 64, "n_steps": 64}
NASTY = "$(touch pwned); `id` <b>&"


@pytest.fixture
def told(tmp_path):
    """Return what the user's command has been given."""
    program = (
        "import os, sys; print(sys.stdin.read(), os.environ['REINS_NAME'], sep='\\t', file=open(sys.argv[1], 'a'))"
    )
    write_notification_settings(
        NotificationSettings(command=shlex.join([sys.executable, "-c", program, str(tmp_path / "to ld")]))
    )
    (tmp_path / "to ld").touch()
    return lambda: [line.split("\t") for line in (tmp_path / "to ld").read_text().splitlines()]


@pytest.fixture
def desktop(monkeypatch, tmp_path):
    """Start a session bus, act as the desktop on it, and yield the calls that it gets."""
    if not shutil.which("dbus-daemon") or sys.platform != "linux":
        pytest.skip("needs dbus-daemon")
    from jeepney import HeaderFields, MessageType, new_method_return
    from jeepney.bus_messages import message_bus
    from jeepney.io.blocking import open_dbus_connection

    def serve(bus):
        while not over.is_set():
            try:
                message = bus.receive(timeout=0.05)
            except TimeoutError:
                continue
            if message.header.message_type is MessageType.method_call:
                calls.append((message.header.fields[HeaderFields.member], message.body))
                bus.send(new_method_return(message, "u", (1,)))

    calls = []
    over = threading.Event()
    (tmp_path / "bus.conf").write_text(
        "<busconfig><listen>unix:tmpdir=/tmp</listen><policy context='default'><allow own='*'/>"
        "<allow send_destination='*'/><allow receive_sender='*'/></policy></busconfig>"
    )
    command = ["dbus-daemon", f"--config-file={tmp_path / 'bus.conf'}", "--print-address"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as daemon:
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", daemon.stdout.readline().strip())
        with open_dbus_connection() as bus:
            for name in ("org.freedesktop.Notifications", "org.gnome.SessionManager"):
                bus.send_and_get_reply(message_bus.RequestName(name))
            server = threading.Thread(target=serve, args=(bus,))
            server.start()
            yield calls
            over.set()
            server.join()
        daemon.terminate()


def test_the_command_and_the_desktop_get_a_runs_text_as_data(told, desktop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def rename(training):
        write_labels(training.folder.labels, Labels(NASTY))
        yield None

    folder = run(rename, **SMALL).folder
    ((event, name),) = told()
    assert json.loads(event) == {
        "event": "finished",
        "name": NASTY,
        "folder": str(folder.path),
        "steps": 64,
        "message": "At step 64.",
    }
    assert (name, (tmp_path / "pwned").exists()) == (NASTY, False)

    notifier = Notifier(folder, print)
    stall = Finding("stalled", "warning", 5, "In <module>")
    for findings in ((stall,), (stall,), ()):
        notifier.observe(Status(state=State.RUNNING, steps=5, findings=findings))
    notifier.wait()
    assert [body[3:5] for member, body in desktop if member == "Notify"] == [
        (f"{NASTY} has finished", "At step 64."),
        (f"{NASTY} has stalled", "At step 5. In &lt;module&gt;"),
    ]


def test_a_failure_is_told_with_its_cause_and_a_stop_is_not(told):
    run(lambda _: iter([Stop()]), expect="stopped", **SMALL)
    failed = run(expect="failed", env=f"{TROUBLED}:Raises", steps=5000)
    ((event, _),) = told()
    assert (json.loads(event)["event"], failed.status.findings[0].message in json.loads(event)["message"]) == (
        "failed",
        True,
    )


def test_a_command_that_fails_is_in_the_log_and_does_not_fail_the_run():
    write_notification_settings(NotificationSettings(command="no-such-program --flag"))
    assert "no-such-program cannot be run" in run(**SMALL).folder.log.read_text()


def test_a_run_measures_itself_and_keeps_the_machine_awake(desktop, monkeypatch):
    monkeypatch.setattr(resource_usage, "SECONDS_BEFORE_STAYING_AWAKE", 0)
    monkeypatch.setattr(resource_usage, "_FIRST_SECONDS", 0.5)

    def until_awake(training):
        yield from training.until(lambda: desktop and training.updates[-1].status.usage)
        yield Stop()

    done = run(until_awake, expect="stopped", env="CartPole-v1", steps="1e9")
    assert [member for member, _ in desktop] == ["Inhibit", "Uninhibit"]
    cpu, memory, disk = (done.metrics[f"system/{name}"]["value"][-1] for name in ("cpu", "memory", "disk"))
    assert (0 < cpu < 100 * os.cpu_count() + 20, 100 < memory < 20_000, 0.05 < disk < 5) == (True, True, True)


@pytest.mark.skipif(os.name != "posix", reason="a shell script stands in for the program")
def test_only_the_runs_own_card_and_memory_count(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(
        '#!/bin/sh\ncase $1 in *apps*) printf "7, GPU-b, 1000\\n8, GPU-a, 50\\n9, GPU-a, [N/A]\\n";;'
        ' *) printf "GPU-a, 99\\nGPU-b, 40\\n";; esac\n'
    )
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert resource_usage.gpu_usage({7}) == {"system/gpu": 40, "system/gpu_memory": pytest.approx(1048.576)}
    assert (resource_usage.gpu_usage({9}), resource_usage.gpu_usage({1})) == ({"system/gpu": 99}, {})
