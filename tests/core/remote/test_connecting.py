"""Signing in, finding Reins on the host, and what happens when the link fails."""

import os
import subprocess
import sys
from concurrent.futures import CancelledError
from functools import partial

import numpy as np
import pytest
from logs import MEAN, stored_run
from scripted import TESTS
from ssh_host import REINS
from terminal import wait_for

from sb3_reins.core.errors import BadInput, CommandFailed
from sb3_reins.core.launch.prepare_job import prepare_run
from sb3_reins.core.remote import ssh
from sb3_reins.core.remote.askpass import Wanted
from sb3_reins.core.remote.channels import ConnectionLost
from sb3_reins.core.remote.files import download_folder
from sb3_reins.core.remote.machines import NotOnALoginNode, machine_named
from sb3_reins.core.remote.points import RemoteReader, missing_points, read_all
from sb3_reins.core.remote.ssh import NeedsTheUser, Prompts, ReinsNotFound, SignInRefused
from sb3_reins.core.runs.listing import runs_below
from sb3_reins.core.runs.metrics import MetricWriter, points_of, read_metrics
from sb3_reins.core.util.data_folder import home
from sb3_reins.core.util.remote_paths import path_on


def connected(name="lab"):
    machine = machine_named(name)
    machine.connect(Prompts.NOWHERE)
    return machine


def test_a_new_host_key_and_a_passphrase_are_asked_for_and_never_assumed(lab):
    known_hosts = lab.folder / "known_hosts"
    known_hosts.write_text("")
    lab.set_passphrase("open sesame")
    machine = machine_named("lab")
    with pytest.raises(SignInRefused, match="Host key verification failed"):
        machine.connect(Prompts.NOWHERE)
    with pytest.raises(CancelledError):
        machine.connect(lambda _: None)
    assert not known_hosts.read_text()
    questions = []
    answers = iter(["yes", "a wrong one", "open sesame"])
    machine.connect(lambda question: questions.append(question) or next(answers))
    assert [each.wanted for each in questions] == [Wanted.HOST_KEY, Wanted.SECRET, Wanted.SECRET]
    assert "SHA256:" in questions[0].text
    assert machine.home == path_on("lab", lab.reins_home)
    assert lab.logins == 1


@pytest.mark.parametrize(("setting", "asked"), [("no", 1), ("accept-new", 1), ("yes", 0)])
def test_no_configuration_has_a_host_key_accepted_silently(lab, setting, asked):
    (known_hosts := lab.folder / "known_hosts").write_text("")
    with (lab.folder / "ssh_config").open("a") as config:
        config.write(f"StrictHostKeyChecking {setting}\n")
    questions = []
    for prompts in (Prompts.NOWHERE, questions.append):
        with pytest.raises((SignInRefused, CancelledError)):
            machine_named("lab").connect(prompts)
    assert (len(questions), known_hosts.read_text(), lab.logins) == (asked, "", 0)


def test_a_quiet_ssh_still_tells_of_a_refusal(lab):
    (lab.folder / "key.pub").write_text("")
    with (lab.folder / "ssh_config").open("a") as config:
        config.write("LogLevel QUIET\n")
    with pytest.raises(SignInRefused, match="Permission denied"):
        connected()


def test_a_login_that_hangs_is_given_up(lab, monkeypatch):
    monkeypatch.setattr(ssh, "_SECONDS_TO_START", 1)
    lab.set_login("cat >/dev/null")
    with pytest.raises(ConnectionLost, match="has not answered within 1 s"):
        machine_named("lab").connect(lambda _: None)


def test_agreeing_to_play_on_a_login_node_is_not_agreeing_to_train(lab):
    lab.set_login("export SLURM_CONF=/nowhere")
    (lab.home / "bin" / "sbatch").symlink_to("/bin/false")
    machine = connected()
    machine.may_play = True
    answers = ["yes", None]
    machine.ask = lambda _: answers.pop(0)
    machine.require_consent("train")
    with pytest.raises(NotOnALoginNode):
        machine.start(partial(prepare_run, {"env": "CartPole-v1"}))


def test_a_runs_settings_are_sent_again_only_once_they_have_changed(lab):
    with lab.as_home():
        folder = stored_run("run", {}, gamma=0.5)
    (run,) = connected().call(runs_below, None)
    ask = partial(machine_named("lab").call, missing_points, run.path, (), {}, wants_outline=False)
    mark = ask(details_mark="").details_mark
    assert ask(details_mark=mark).details is None
    assert [read_all(run).settings["hyperparams.gamma"] for _ in range(2)] == [0.5, 0.5]
    folder.config.write_text(folder.config.read_text().replace("gamma: 0.5", "gamma: 0.25"))
    assert read_all(run).settings["hyperparams.gamma"] == 0.25


def test_a_changed_host_key_is_refused_without_a_question(lab):
    known_hosts = lab.folder / "known_hosts"
    known_hosts.write_text(f"{known_hosts.read_text().split()[0]} {(lab.folder / 'key.pub').read_text()}")
    with pytest.raises(NeedsTheUser, match="the key of lab has changed"):
        machine_named("lab").connect(lambda _: "yes")


def test_reins_is_found_where_start_last_ran_it_or_where_the_user_says(lab):
    (lab.home / "bin" / "reins").unlink()
    with pytest.raises(ReinsNotFound, match="python3 start"):
        connected()
    place = lab.home / "it's $(here)" / ".venv" / "bin"
    place.mkdir(parents=True)
    (place / "reins").symlink_to(REINS)
    machine_named("lab2").remember_place("~/it's $(here)")
    assert connected("lab2").is_connected
    if REINS.parent.parent == TESTS.parent / ".venv":
        with lab.as_home():
            subprocess.run([sys.executable, TESTS.parent / "start", "--version"], check=True)
        assert connected().is_connected


@pytest.mark.parametrize("damaged", ['{"lab": "~/rei', '["lab"]', '{"lab": null}'])
def test_a_damaged_list_of_where_reins_is_on_hosts_is_named_and_kept(lab, damaged):
    home().mkdir(parents=True, exist_ok=True)
    path = home() / "reins_on_hosts.json"
    path.write_text(damaged)
    for attempt in (connected, partial(machine_named("lab2").remember_place, "~/reins")):
        with pytest.raises(NeedsTheUser, match=path.name):
            attempt()
    assert path.read_text() == damaged


@pytest.mark.parametrize(
    ("program", "complaint"),
    [
        ("echo reins-link 0 0.1; cat >/dev/null", "Update the one on lab"),
        ("echo reins-link 999 9.0; cat >/dev/null", "Update the one on this machine"),
        ("echo \"reins: error: argument COMMAND: invalid choice: 'serve'\" >&2; exit 2", "on lab is too old"),
        ("echo 'No module named numpy' >&2; exit 1", "did not start on lab. No module named numpy"),
    ],
)
def test_a_host_whose_reins_does_not_fit_says_what_to_do(lab, program, complaint):
    (reins := lab.home / "bin" / "reins").unlink()
    reins.write_text(f"#!/bin/sh\n{program}\n")
    reins.chmod(0o755)
    with pytest.raises(NeedsTheUser, match=complaint):
        connected()


def test_a_damaged_stream_ends_that_connection_only(lab):
    healthy = connected("lab2")
    lab.set_login("(while [ ! -e noise ]; do sleep 0.05; done; echo 'The system goes down at noon') &")
    machine = connected()
    (lab.home / "noise").touch()
    wait_for(lambda: not machine.is_connected)
    assert "the stream from lab was damaged" in machine.stale
    with pytest.raises(ConnectionLost, match="nothing was sent"):
        machine.call(home)
    assert healthy.call(home) == healthy.home


def test_a_host_offers_only_what_is_listed_and_takes_no_path_of_another_machine(lab):
    machine = connected()
    with pytest.raises(CommandFailed, match="does not offer"):
        machine.call(read_metrics, machine.home)
    with pytest.raises(BadInput, match="is not on lab"):
        machine.call(runs_below, lab.home)


def test_a_long_run_gives_an_outline_first_and_later_only_what_was_missed(lab):
    steps = np.arange(1, 200_001)
    with lab.as_home():
        folder = stored_run("long", {MEAN: (steps, np.random.default_rng(0).normal(size=len(steps)))})
    (run,) = connected().call(runs_below, None)
    outline = RemoteReader(run).read(run)
    assert outline.is_partial
    assert len(outline.points[MEAN]) < 25_000
    assert outline.points[MEAN]["step"][[0, -1]].tolist() == [1, 200_000]
    assert np.array_equal(read_all(run).points[MEAN], read_metrics(folder.metrics)[MEAN])

    with lab.link_down("cut"):
        wait_for(lambda: not machine_named("lab").is_connected)
        writer = MetricWriter(folder.metrics)
        writer.add({MEAN: points_of([200_001], [2e9], [7.0])})
        writer.flush()
    connected()
    before = lab.bytes_passed
    assert np.array_equal(read_all(run).points[MEAN], read_metrics(folder.metrics)[MEAN])
    assert lab.bytes_passed - before < 10_000


def test_a_download_is_whole_or_leaves_nothing(lab, tmp_path):
    (source := lab.home / "checkpoint").mkdir()
    (source / "model.zip").write_bytes(data := os.urandom(3_000_000))
    (source / "empty").touch()
    machine = connected()
    (downloads := tmp_path / "downloads").mkdir()
    download_folder(path_on("lab", source), downloads / "whole", lambda *_: None, lambda: False)
    assert {each.name: each.read_bytes() for each in (downloads / "whole").iterdir()} == {
        "model.zip": data,
        "empty": b"",
    }
    with pytest.raises(BadInput, match="never overwritten"):
        download_folder(path_on("lab", source), downloads / "whole", lambda *_: None, lambda: False)
    lab.set_link(0, 20e6)
    connected()
    with pytest.raises(ConnectionLost):
        download_folder(path_on("lab", source), downloads / "cut", lambda *_: machine.disconnect(), lambda: False)
    assert [each.name for each in downloads.iterdir()] == ["whole"]
