import json
import math
from concurrent.futures import CancelledError

import numpy as np
import pytest
from scripted import CASES, run
from user_scripts import reins

from sb3_reins.core.config.run_config import flatten, parse_config
from sb3_reins.core.config.step_budget import Budget
from sb3_reins.core.config.threads import helpful_threads
from sb3_reins.core.doctor.config_checks import Memory
from sb3_reins.core.errors import CommandFailed
from sb3_reins.core.launch.resolve_paths import resolve_paths
from sb3_reins.core.runs.checkpoints import find_checkpoint
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.speed import search
from sb3_reins.core.speed.candidates import effects_on_learning, env_series, thread_series
from sb3_reins.core.training.checkpoint.restore import read_snapshot

SLOW = CASES / "slow.py"


def config_of(**settings):
    return resolve_paths(parse_config(flatten({"env": "Pendulum-v1", **settings})))


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(search, "SECONDS_EACH", 0.1)
    monkeypatch.setattr(search, "usable_cores", lambda: 1)


def tried(config):
    return [config.changed(each) for series in env_series(config, 2) for each in series]


def test_more_environments_keep_the_rollouts_size():
    config = config_of()
    assert {Budget.of(each).rollout for each in tried(config)} == {2048}
    assert {(each.n_envs, each.vec_env) for each in tried(config)} == {
        (count, kind) for count in (4, 8, 16) for kind in ("dummy", "subproc")
    }


@pytest.mark.parametrize("algo", ["sac", "dqn", "td3"])
def test_more_environments_keep_the_updates_for_each_step(algo):
    config = config_of(algo=algo, n_envs=2)
    ratios = {each.hyperparams["gradient_steps"] / Budget.of(each).rollout for each in (config, *tried(config))}
    assert len(ratios) == 1


def test_what_allows_one_environment_gets_no_more():
    assert tried(config_of(simulator={"single_instance": True})) == []
    assert tried(config_of(algo="td3", train_freq=[1, "episode"])) == []


def test_threads_are_tried_up_to_the_cores_and_down_to_one():
    assert thread_series(1, 6) == [[{"threads": 2}, {"threads": 4}], []]
    assert thread_series(4, 4) == [[], [{"threads": 1}]]


def test_each_change_says_what_it_does_to_the_learning():
    config = config_of(n_envs=4)
    (more_envs, *_), (in_processes, *_) = env_series(config, 2)
    assert effects_on_learning(config, more_envs)[0].startswith("n_envs changes what is learned")
    assert effects_on_learning(config, in_processes)[0].startswith("vec_env does not change what is learned")


def test_a_rollout_that_cannot_be_shortened_is_said_to_give_fewer_updates():
    config = config_of(algo="a2c")
    assert "16 times fewer updates" in effects_on_learning(config, env_series(config, 2)[0][-1])[0]


def test_her_still_sees_a_whole_episode_before_it_learns():
    config = config_of(algo="sac", replay_buffer_class="HerReplayBuffer")
    assert {each.hyperparams["learning_starts"] / each.n_envs for each in tried(config)} == {100}


@pytest.mark.parametrize(
    ("settings", "cores", "count"),
    [
        ({"algo": "sac"}, 16, 4),
        ({"algo": "sac"}, 4, 3),
        ({"algo": "td3"}, 2, 2),
        ({"algo": "sac"}, 1, None),
        ({"algo": "sac", "threads": 4}, 16, None),
        ({"algo": "sac", "device": "cuda"}, 16, None),
        ({"algo": "sac", "policy_kwargs": {"net_arch": [64, 64]}}, 16, None),
        ({"algo": "ppo"}, 16, None),
        ({"algo": "dqn"}, 16, None),
        ({"algo": "a2c"}, 16, None),
        ({"algo": "ppo", "batch_size": 512, "policy_kwargs": {"net_arch": {"pi": [64], "vf": [256, 256]}}}, 8, 4),
    ],
)
def test_threads_are_offered_only_for_large_networks(settings, cores, count):
    assert helpful_threads(config_of(**settings), cores) == count


@pytest.mark.parametrize("algo", ["ppo", "a2c", "sac", "ppo_lstm"])
def test_an_algorithm_is_timed_and_leaves_no_run(algo, brief, home):
    offer = search.find_faster(config_of(algo=algo, simulator={"single_instance": True}), lambda _: None)
    assert (offer.changes, len(offer.trials)) == ({}, 1)
    assert 0 < offer.speed < math.inf
    assert offer.conclusion.startswith("Nothing is clearly faster")
    assert not (home / "runs").exists()


def test_a_change_that_fails_is_listed_with_its_cause(brief, tmp_path):
    seen = []
    offer = search.find_faster(
        config_of(env=f"{SLOW}:OnePort", env_kwargs={"lock": str(tmp_path / "lock")}), seen.append
    )
    assert (offer.changes, seen) == ({}, offer.trials)
    assert ["FileExistsError" in each.problem for each in seen] == [False, True, True]


def test_settings_that_fail_themselves_are_an_error(brief, tmp_path):
    with pytest.raises(CommandFailed, match="training fails with these settings: FileExistsError"):
        search.find_faster(config_of(env=f"{SLOW}:OnePort", env_kwargs={"lock": str(tmp_path)}), lambda _: None)


def test_environments_that_would_not_fit_into_memory_are_not_made(brief, monkeypatch):
    readings = iter([1000])
    monkeypatch.setattr(search, "measure_memory", lambda: Memory(next(readings, 700), 1000))
    offer = search.find_faster(config_of(), lambda _: None)
    assert [each.problem for each in offer.trials] == ["", *["not tried: too little memory"] * 2]


def test_the_trials_can_be_cancelled(brief):
    seen = []
    with pytest.raises(CancelledError):
        search.find_faster(config_of(), seen.append, lambda: bool(seen))
    assert len(seen) == 1


def test_a_simulator_is_driven_only_after_a_confirmation():
    result = reins("check", f"{SLOW}:Waiting", "--speed", "--set", "simulator.single_instance=true")
    assert (result.returncode, "add --yes" in result.stderr) == (2, True)


@pytest.mark.long
def test_a_waiting_environment_is_offered_processes_from_a_runs_settings():
    folder = run(env=f"{SLOW}:Waiting", env_kwargs={"seconds": 0.02}, algo="a2c", steps=5).folder
    result = reins("check", folder.path, "--speed", "--json")
    offer = json.loads(result.stdout)["offer"]
    assert (offer["settings"]["vec_env"], offer["settings"]["hyperparams.n_envs"] >= 4) == ("subproc", True)
    assert "To train with it, add: --set vec_env=subproc --set n_envs=" in result.stderr


@pytest.mark.long
def test_workers_do_not_share_their_global_random_numbers(tmp_path):
    options = "--algo=a2c", "--steps=15", "--set=n_envs=3", "--set=vec_env=subproc", "--set=eval.every=0"
    assert reins("train", "--env", f"{SLOW}:GlobalNoise", *options, "--out", tmp_path / "run").returncode == 0
    positions = read_snapshot(find_checkpoint(RunFolder(tmp_path / "run"), "0"))["last_obs"]
    assert len(np.unique(positions)) == 3
