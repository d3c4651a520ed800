import itertools
import signal
import socket
import threading
import time
from dataclasses import replace

import pytest
from logs import list_runs, stored_run
from terminal import started, status_of, wait_for

from sb3_reins.__main__ import main
from sb3_reins.core.batches import capacity, follow
from sb3_reins.core.batches.local_queue import run_queue
from sb3_reins.core.batches.parse_seeds_and_grid import BatchRequest, read_grid, read_seeds
from sb3_reins.core.batches.slurm_settings import split_off_slurm
from sb3_reins.core.batches.titles import member_titles
from sb3_reins.core.config.presets import find_preset
from sb3_reins.core.config.yaml_io import read_settings
from sb3_reins.core.errors import BadInput
from sb3_reins.core.runs.labels import read_labels
from sb3_reins.core.runs.liveness import read_status
from sb3_reins.core.runs.logs.reader import natural_order
from sb3_reins.core.runs.status import State, load_status, write_status
from sb3_reins.core.supervisor.queue_state import cancel

SMALL = "env: CartPole-v1\nsteps: 128\nhyperparams: {n_steps: 64, n_epochs: 1}\neval: {every: 0}\n"


def test_seeds_and_grids_are_read_as_people_type_them():
    assert read_seeds("0-2, 7;9 – 10 2") == [0, 1, 2, 7, 9, 10]
    assert read_grid(["policy_kwargs.net_arch=[64,64], [8]", "algo=ppo,a2c"]) == {
        "hyperparams.policy_kwargs.net_arch": ["[64,64]", "[8]"],
        "algo": ["ppo", "a2c"],
    }


@pytest.mark.parametrize(("text", "minutes"), [("90", 90), ("1.5h", 90), ("4:00:00", 240), ("1-00:10:00", 1450)])
def test_slurms_time_means_the_same_in_a_file(tmp_path, text, minutes):
    (tmp_path / "c.yml").write_text(f"{SMALL}slurm:\n  time: {text}\n  memory: 2G\n")
    rest, slurm = split_off_slurm(read_settings(tmp_path / "c.yml"))
    assert (slurm["slurm.time"], slurm["slurm.memory"], "slurm.time" in rest) == (minutes, 2048, False)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--seeds 4-0", "runs backwards"),
        ("--seeds many", "such as 0-4"),
        ("--seeds 0-99999999", "the limit for a batch is 10,000"),
        ("--grid gama=0.9,0.8", "Did you mean gamma"),
        ("--grid gamma=0.9,2", "at most 1"),
        ("--grid gamma=0.9,9e-1", "the same settings"),
        ("--grid seed=1,2", "for the seeds"),
        ("--env Pendulum-v1 --grid algo=ppo,dqn", "DQN cannot take"),
        ("--set slurm.tme=1h", "Did you mean slurm.time"),
    ],
)
def test_bad_input_makes_no_run(tmp_path, capsys, words, cause):
    assert main(["batch", "--env", "CartPole-v1", "--out", str(tmp_path / "out"), *words.split()]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.long
def test_a_batch_is_stopped_finished_by_the_same_command_and_goes_past_a_failure(tmp_path, capsys):
    (tmp_path / "gate.py").write_text(
        "import os, time\nfrom gymnasium.envs.classic_control import CartPoleEnv\n"
        "class Gate(CartPoleEnv):\n"
        "    def __init__(self, fails=False):\n        super().__init__()\n        assert not fails, 'on purpose'\n"
        "    def step(self, action):\n        time.sleep(0 if os.path.exists('open') else 0.2)\n"
        "        return super().step(action)\n"
    )
    (tmp_path / "c.yml").write_text(SMALL.replace("CartPole-v1", "gate.py") + "watch: {probe: false}\n")
    command = ["batch", str(tmp_path / "c.yml"), "--seeds", "3", "--grid", "env_kwargs.fails=true,false"]
    command += ["--grid", "n_epochs=1", "--parallel", "1", "--out", str(tmp_path / "out")]
    bad, good = (tmp_path / "out" / f"gate_PPO_env_kwargs.fails={each}_n_epochs=1_seed3" for each in ("true", "false"))
    with started(*command[:3], "3,4", *command[4:]) as process:
        wait_for(lambda: (good / "status.json").exists() and status_of(good).steps)
        assert [each.status.state for each in list_runs()] == ["queued", "queued", "running", "failed"]
        assert main(["ctl", list_runs()[0].name, "pause"]) == 1
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 1
    assert [each.status.state for each in list_runs()] == ["stopped", "stopped", "stopped", "failed"]

    (tmp_path / "open").touch()
    assert main([*command[:5], "env_kwargs.fails=false", *command[6:]]) == 0
    assert (status_of(good).state, status_of(good).steps >= 128) == ("finished", True)
    assert "Resuming" in (good / "log.txt").read_text()
    assert "on purpose" in status_of(bad).findings[0].message
    finished = status_of(good)
    assert main([*command[:5], "env_kwargs.fails=false", *command[6:]]) == 0
    assert status_of(good) == finished
    assert main([*command, "--set", "gamma=0.5"]) == 2
    assert "was made with other settings" in capsys.readouterr().err


def test_a_queue_whose_process_has_gone_reads_as_stopped():
    folder = stored_run("waiting", {}, State.QUEUED)
    with started("--version") as process:
        process.wait()
    write_status(
        folder.status, replace(load_status(folder.status), supervisor_pid=process.pid, host=socket.gethostname())
    )
    assert status_of(folder.path).state == "stopped"


def test_the_queue_leaves_room_for_the_runs_that_are_there(monkeypatch):
    monkeypatch.setattr(capacity, "usable_cores", lambda: 4)
    (member,) = BatchRequest({"env": "CartPole-v1", "threads": 2}, [0], {}).plan().members
    assert capacity.has_capacity(replace(member, cores=64, memory=10**15), list_runs(), [])  # or it would never start
    other = stored_run("other", {}, State.RUNNING, threads=2)
    write_status(other.status, replace(load_status(other.status), heartbeat=time.time() + 60))
    assert capacity.has_capacity(member, list_runs(), [])
    assert not capacity.has_capacity(replace(member, cores=3), list_runs(), [])
    assert not capacity.has_capacity(replace(member, memory=10**15), list_runs(), [])


@pytest.mark.long
def test_a_paused_batch_starts_no_further_run(tmp_path, monkeypatch):
    monkeypatch.setattr(capacity, "usable_cores", lambda: 1)
    request = BatchRequest({"env": "CartPole-v1", "algo": "a2c", "steps": 1e9}, [0, 1], {}, out=tmp_path / "batch")
    first, second = waiting = request.enqueue(request.plan())
    stop = threading.Event()
    (queue := threading.Thread(target=run_queue, args=(waiting, None, stop))).start()
    try:
        wait_for(lambda: status_of(first.folder.path).steps)
        assert main(["ctl", "batch", "pause"]) == 0
        paused_at = status_of(first.folder.path).heartbeat
        wait_for(lambda: status_of(first.folder.path).heartbeat > paused_at + 2)
        assert status_of(second.folder.path).state == "queued"
        assert main(["ctl", str(first.folder.path), "stop"]) == 0
        wait_for(lambda: status_of(second.folder.path).steps)
    finally:
        stop.set()
        queue.join()
        main(["ctl", str(tmp_path / "batch"), "stop"])


def test_a_presets_hyperparameters_are_for_its_own_algorithm():
    ours, other = (
        BatchRequest({}, [0], {"algo": ["ppo", "dqn"]}, preset=find_preset("cartpole").settings).plan().members
    )
    assert (ours.config.n_envs, other.config.n_envs) == (8, 1)


@pytest.mark.long
def test_a_status_that_cannot_be_read_never_stops_a_run(tmp_path, monkeypatch):
    def read_status_now_and_then(path):
        if next(reads) % 3 < 2:
            raise BadInput(f"cannot read {path}: Stale file handle")
        return read_status(path)

    reads = itertools.count()
    monkeypatch.setattr(follow, "read_status", read_status_now_and_then)
    (tmp_path / "c.yml").write_text(SMALL)
    assert main(["batch", str(tmp_path / "c.yml"), "--seeds", "0"]) == 0
    assert [(each.status.state, each.status.steps) for each in list_runs()] == [("finished", 128)]


def test_the_runs_with_the_starting_settings_are_tagged(tmp_path):
    request = BatchRequest({"env": "CartPole-v1"}, [0], {"hyperparams.gamma": ["0.5", "0.990"]}, out=tmp_path / "batch")
    members = request.enqueue(request.plan())
    assert [read_labels(each.folder.labels).tags for each in members] == [(), ("starting settings",)]
    for each in members:
        cancel(each.folder)


@pytest.mark.parametrize(
    ("names", "titles"),
    [
        (["my_env_PPO_seed0", "my_env_PPO_seed10"], ["seed 0", "seed 10"]),
        (["A_PPO_n_steps=8_seed1", "A_PPO_n_steps=80_seed1"], ["n_steps=8, seed 1", "n_steps=80, seed 1"]),
        (["my_env_PPO_seed1", "my_env_DQN_seed1"], ["PPO, seed 1", "DQN, seed 1"]),
        (["A_PPO_seed1", "A_PPO_gamma=0.5_seed1"], ["seed 1", "gamma=0.5, seed 1"]),
        (["first", "second"], ["first", "second"]),
    ],
)
def test_a_batchs_runs_are_called_by_what_differs(names, titles):
    assert member_titles(names) == titles


def test_runs_are_ordered_by_the_values_in_their_names():
    names = ["rate=0.0007_seed2", "rate=0.0007_seed10", "rate=0.01_seed0", "rate=2_seed0", "rate=10.5_seed0"]
    assert sorted(names[2:] + names[1::-1], key=natural_order) == names
