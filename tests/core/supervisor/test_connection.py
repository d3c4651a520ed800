"""Both forms of `RunConnection`, to a real run."""

import json
import os
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from scripted import QUIET
from terminal import wait_for

from sb3_reins.core.hosts.thread import host_in_thread
from sb3_reins.core.launch.prepare_job import prepare_run
from sb3_reins.core.protocol.commands import HoldKeys, Pause, ReloadDemonstrations, Request, SetPace, Stop
from sb3_reins.core.protocol.link import Link, Reply
from sb3_reins.core.runs.liveness import read_status
from sb3_reins.core.runs.status import Pace, load_status, write_status
from sb3_reins.core.supervisor.connection import connect
from sb3_reins.core.supervisor.file_channel import CommandFiles, send_command
from sb3_reins.core.supervisor.folder_connection import FolderConnection


@pytest.fixture
def folder():
    job = prepare_run(QUIET | {"env": "CartPole-v1", "steps": "1e9"})
    link = Link()
    link.send(Pause())
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(host_in_thread, job, link, lambda _: None, lambda _: None)
        wait_for(lambda: read_status(job.folder.status).state == "paused")
        yield job.folder
        link.send(Stop())
        assert training.result().state == "stopped"


@pytest.mark.parametrize("protocol", ["the same", "a later one", "the first"])
def test_a_run_of_another_protocol_is_steered_through_its_folder(protocol, folder):
    file = folder.control / "channel.json"
    stored = json.loads(file.read_bytes())
    assert "address" not in stored  # or a window of the first protocol would connect
    first = {"address": stored["socket"], "key": stored["key"]}
    file.write_text(json.dumps({"a later one": stored | {"protocol": 99}, "the first": first}.get(protocol, stored)))
    replies = []
    with closing(connect(folder)) as connection:
        assert connection.has_keys_and_frames == (protocol == "the same")
        for message in (HoldKeys(("Left",)), SetPace(Pace.SLOW), Request("mine", Pause())):
            connection.send(message)
        for update in connection.updates(lambda: False):
            replies += update.replies
            if update.status.pace is Pace.SLOW and "mine" in [each.request_id for each in replies]:
                break
    assert not any(each.refusal for each in replies)


def test_a_wait_for_a_reply_can_be_cancelled_and_withdraws_the_command():
    folder = prepare_run(QUIET | {"env": "CartPole-v1"}).folder
    write_status(folder.status, replace(load_status(folder.status), supervisor_pid=os.getpid(), heartbeat=time.time()))
    files = CommandFiles(folder)  # of a supervisor that never reads them
    with pytest.raises(CancelledError):
        send_command(folder, Pause(), cancelled=lambda: True)
    assert files.collect() == []


def test_discarding_a_demonstration_reaches_a_run_through_its_folder(folder):
    with closing(FolderConnection(folder)) as connection:
        connection.send(Request("mine", ReloadDemonstrations()))
        replies = (reply for update in connection.updates(lambda: False) for reply in update.replies)
        assert next(replies) == Reply("mine")
