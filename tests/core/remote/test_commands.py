"""The commands that take `HOST:PATH`, against a real sshd."""

import json

import numpy as np
import pytest
from logs import MEAN, stored_run, write_sb3_logs
from scripted import QUIET, run
from terminal import status_of, wait_for

from sb3_reins.__main__ import main
from sb3_reins.core.batches.parse_seeds_and_grid import BatchRequest
from sb3_reins.core.runs.labels import Labels, write_labels

ODD_NAME = "a b'c\"$(touch ran);é*"


def reins(capsys, *words, code=0):
    capsys.readouterr()
    assert main(list(map(str, words))) == code, capsys.readouterr()
    printed = capsys.readouterr()
    return printed.err if code else printed.out


def test_a_hosts_runs_and_logs_are_listed_and_exported_as_they_are_there(lab, capsys):
    lab.set_login("echo Welcome to the lab; printf 'no line end'; echo Mind the robots >&2")
    with lab.as_home():
        steps = np.arange(1, 120_001)
        folder = stored_run("long", {MEAN: (steps, np.sin(steps))}, out=lab.home / ODD_NAME)
        write_labels(folder.labels, Labels("the long one"))
        write_sb3_logs(lab.home / "logs", ["csv"], [8, 16])
        wanted = reins(capsys, "export", folder.path, lab.home / "logs")
    (entry,) = json.loads(reins(capsys, "list", "lab:", "--json"))
    assert (entry["name"], entry["path"], entry["steps"]) == ("the long one", f"lab:{folder.path}", 120_000)
    assert reins(capsys, "export", f"lab:~/{ODD_NAME}", "lab:logs").replace("\nlab:", "\n") == wanted
    assert json.loads(reins(capsys, "ctl", "lab:the long one", "status", "--json"))["state"] == "finished"
    assert not list(lab.folder.rglob("ran"))
    assert json.loads(reins(capsys, "list", "--json")) == []


def test_what_cannot_be_reached_or_found_says_why(lab, capsys):
    assert "on lab, there is no run or folder called nothing" in reins(capsys, "eval", "lab:nothing", code=2)
    assert "name one run, as lab:NAME" in reins(capsys, "ctl", "lab:", "pause", code=2)
    assert "cannot connect to elsewhere: There is no such host" in reins(capsys, "list", "elsewhere:", code=1)
    for hostile in ("-oProxyCommand=touch ran:x", "lab;touch ran:x", "$(touch ran):x"):
        assert "cannot be a host" in reins(capsys, "list", "--", hostile, code=2)


def test_a_local_path_or_name_wins_and_some_prefixes_are_never_hosts(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")  # so that there is no ssh
    stored_run("", {}, out=tmp_path / "lab:one")
    write_labels(stored_run("named", {}).labels, Labels("lab:two"))
    assert [each["name"] for each in json.loads(reins(capsys, "list", "lab:one", "lab:two", "--json"))] == [
        "lab:one",
        "lab:two",
    ]
    for local in ("c:three", "./lab:three"):
        assert "there is no run or folder" in reins(capsys, "list", local, code=2)
    assert "Install the OpenSSH client" in reins(capsys, "list", "lab:three", code=1)


def test_ctl_finds_a_run_by_its_name_beside_a_project_of_that_name(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lander").mkdir()
    write_labels(stored_run("run", {}).labels, Labels("lander"))
    assert json.loads(reins(capsys, "ctl", "lander", "status", "--json"))["state"] == "finished"


@pytest.mark.long
def test_a_checkpoint_is_scored_played_exported_and_reported_where_it_lives(lab, capsys, tmp_path):
    with lab.as_home():
        folder = run(env="CartPole-v1", steps=128, n_steps=64, eval__every=64, eval__episodes=3).folder
        scoring = ["--episodes=3", "--json"]
        wanted = [reins(capsys, "eval", folder.name, *scoring), reins(capsys, "episodes", folder.name)]
        steps = reins(capsys, "episodes", folder.name, "--seed=5", "--csv=-")
    remote = f"lab:{folder.name}"
    assert [reins(capsys, "eval", remote, *scoring), reins(capsys, "episodes", remote)] == wanted
    assert reins(capsys, "episodes", remote, "--seed=5", "--csv=-") == steps
    assert "Its actions match SB3's" in reins(capsys, "export", remote, "--onnx", tmp_path / "policy.onnx")
    assert (tmp_path / "policy.onnx").stat().st_size > 10_000
    reins(capsys, "export", remote, "--report", tmp_path / "report.html")
    assert "<video" in (tmp_path / "report.html").read_text()


@pytest.mark.long
def test_a_login_node_plays_no_policy_unasked(lab, capsys, tmp_path):
    lab.set_login("export SLURM_CONF=/nowhere")
    (lab.home / "bin" / "sbatch").symlink_to("/bin/false")
    with lab.as_home():
        remote = f"lab:{run(env='CartPole-v1', steps=64, n_steps=64).folder.name}"
    assert "To do that, add --yes" in reins(capsys, "eval", remote, code=1)
    reins(capsys, "export", remote, "--report", tmp_path / "report.html")
    assert "no clip, since lab is a login node" in (tmp_path / "report.html").read_text()
    assert "expected" in reins(capsys, "eval", remote, "--yes", "--set=eval.deterministic=perhaps", code=2)


@pytest.mark.long
def test_a_batch_is_listed_and_steered_as_a_whole(lab, capsys):
    with lab.as_home():
        settings = QUIET | {"env": "CartPole-v1", "algo": "a2c", "steps": "1e9"}
        plan = BatchRequest(settings, [0, 1, 2], {}, parallel=2, out=lab.home / "sweep").start_in_the_background()
    runs = [each.folder.path for each in plan.members]

    def states():
        return [status_of(each).state.value for each in runs]

    wait_for(lambda: all(status_of(each).steps for each in runs[:2]))
    assert "since they wait in a queue: 1 run" in reins(capsys, "ctl", "lab:sweep", "pause")
    assert states() == ["paused", "paused", "queued"]
    heading, batch, *members = reins(capsys, "list", "lab:").splitlines()
    assert heading.split()[:3] == ["Name", "State", "Progress"]
    assert all(each in batch for each in ("lab:sweep", "2 paused", "0 of 3 runs ended"))
    assert [each.split()[0] for each in members] == [each.name for each in runs]
    assert "is for one run" in reins(capsys, "ctl", "lab:sweep", "takeover", code=2)
    assert reins(capsys, "ctl", "lab:sweep", "set", "gamma=2", code=2).count("gamma") == 2
    assert reins(capsys, "ctl", "lab:sweep", "stop") == "Stopped 3 runs\n"
    assert states() == ["stopped"] * 3
    assert "no run of sweep is training" in reins(capsys, "ctl", lab.home / "sweep", "resume", code=1)
