"""A live run's connection through a real sshd."""

from contextlib import closing

import pytest
from terminal import status_of, training, wait_for

from sb3_reins.__main__ import main
from sb3_reins.core.protocol.commands import Request, TakeOver
from sb3_reins.core.remote.machines import machine_named
from sb3_reins.core.remote.run_connection import RemoteConnection
from sb3_reins.core.remote.ssh import Prompts
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.util.remote_paths import path_on


@pytest.mark.long
def test_a_dropped_connection_is_closed_and_a_takeover_that_has_ended_pauses_nothing(lab):
    run = lab.home / "run"
    folder = RunFolder(path_on("lab", run))
    machine = machine_named("lab")
    with training(run, "--env=CartPole-v1", "--algo=a2c", "--steps=1e9", "--set=eval.every=0"):
        machine.connect(Prompts.NOWHERE)
        dropped = RemoteConnection(folder)._channel
        assert dropped.is_closed

        with closing(RemoteConnection(folder)) as connection:
            updates = connection.updates(lambda: False)
            connection.send(Request("mine", TakeOver()))
            next(each for each in updates if each.replies and each.status.person_driving)
            assert main(["ctl", str(run), "handback"]) == 0
            next(each for each in updates if not each.status.person_driving)
            with lab.link_down("cut"):
                wait_for(lambda: not machine.is_connected)
                steps = status_of(run).steps
                wait_for(lambda: status_of(run).steps > steps + 3000 or status_of(run).state == "paused")
        assert status_of(run).state == "running"
